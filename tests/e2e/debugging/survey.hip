// Runs the kernel of variables.hip, from the file that CODE_OBJECT names.

#include "tests/e2e/kernel_checks/arrays.h"

using namespace hsarr::programs;

SCENARIO(launch) {
  hipModule_t module;
  hipFunction_t kernel;
  REQUIRE(hipModuleLoad(&module, std::getenv("CODE_OBJECT")) == hipSuccess);
  REQUIRE(hipModuleGetFunction(&kernel, module, "survey") == hipSuccess);
  std::vector<int> table(384);
  for (size_t i = 0; i < table.size(); ++i) table[i] = 1000 + i;
  int* out = filled<int>(table.size());
  double scale = 0.25;
  struct {
    short x;
    bool is_set;
    float weight;
    const int* table;
    int colour;
    unsigned mode : 3;
    int bias : 5;
  } job{-3, false, 1.5, uploaded(table), 2, 5, -9};
  char letter = 'd';
  void* arguments[] = {&out, &scale, &job, &letter};
  REQUIRE(hipModuleLaunchKernel(kernel, 3, 1, 1, 128, 1, 1, 0, nullptr, arguments, nullptr) == hipSuccess);
  downloaded(out, table.size());
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
