#pragma once

#include <string_view>

namespace hsarr::self_test {

// Starts the runtime, tests one of kAssumptions on each GPU, and prints what it found. Throws Error if it is false.
void test_assumption(std::string_view name);

}  // namespace hsarr::self_test
