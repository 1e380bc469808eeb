#include "tests/programs/scenario.h"

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
