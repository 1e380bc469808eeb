#pragma once

// The expressions that a user types: C's, without side effects, and gdb's `ARRAY@COUNT` and `local#ADDRESS`.

#include "analysis/variables/value.h"

namespace hsarr::analysis {

class Scope : public Machine {
 public:
  virtual Value look_up(const std::string& name) = 0;  // Which may start with $. Throws Error if there is none.
};

// Throws Error if it has no value there.
using Expression = std::function<Value(Scope&)>;

constexpr size_t kLongestExpression = 1000;

Expression parse_expression(std::string_view text);  // Throws Error.

bool is_true(const Value& value, Machine& machine);

}  // namespace hsarr::analysis
