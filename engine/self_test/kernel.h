#pragma once

// The self-test's kernel, which has to exist for any GPU on a machine with no compiler.

#include <string_view>

#include "base/bytes.h"

namespace hsarr::self_test {

constexpr const char* kKernelSymbol = "self_test.kd";

// A code object whose kernel, given `uint32_t* words`, does words[i] ^= i for each work-item i of one workgroup.
// Empty for a processor that is not known here.
Bytes code_object_for(std::string_view processor);

}  // namespace hsarr::self_test
