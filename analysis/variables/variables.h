#pragma once

// The variables of a code object's functions, from its debug information.

#include "analysis/decode/source_lines.h"
#include "analysis/variables/value.h"

namespace hsarr::analysis {

struct Variable {
  std::string name;
  Type type;
  bool is_parameter = false;
  bool has_location = false;  // At any address.
  bool is_in_lds = false;     // As the file says.
  bool is_static = false;     // Clang lists those of a function before its parameters.
  // What the compiler has optimised out is not among its pieces. Throws Error if its location cannot be read.
  std::function<Value(Machine&)> value;
};

// Those in scope in one of the frames at `address`, the innermost block's first.
std::vector<Variable> variables_in(const SourceLines& file, const std::vector<SourceFrame>& frames, size_t frame,
                                   uint64_t address);

std::optional<Variable> global_variable(const SourceLines& file, const std::string& name);

}  // namespace hsarr::analysis
