#pragma once

// Running hsarr's own small HSA program, to see whether a device works.

#include "engine/launch/device.h"

namespace hsarr::engine {

// With no assumption, the program fills, changes and copies a buffer.
Command self_test_command(const Device& device, Seconds timeout, std::string_view assumption = {});

// Runs that plain test, under the ROCr that came with hsarr if the machine's does not see the GPU.
Exit run_self_test(const Device& device, Seconds timeout);

struct Fact {
  std::string label;
  std::string text;
};

// What the program printed, made printable.
std::vector<Fact> facts_of(const Exit& exit);
// The text of the first fact with this label, or nothing.
std::string fact_of(const Exit& exit, std::string_view label);

// Why the program failed, in its own last words if it had any. Empty if it did not.
std::string trouble_of(const Exit& exit);

}  // namespace hsarr::engine
