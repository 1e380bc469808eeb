#pragma once

// The worked examples in cases/, whose notation cases/README.md explains.

#include <string>
#include <vector>

#include "tests/isa/machine.h"

namespace hsarr::test {

struct Example {
  std::string text;
  std::vector<std::string> origins;  // The file and line of its pattern and of each table row.
};

std::vector<Example> read_examples();

// An example with registers chosen for its values.
class Case {
 public:
  Case(const Example& example, const Target& target);

  // Empty if the example is marked as being for other targets.
  const std::string& assembly() const { return assembly_; }

  // Runs it, and says what came out wrong, if anything.
  std::string check(const Code& code) const;

 private:
  using Words = std::vector<uint32_t>;
  struct Value {
    std::string kind;
    unsigned first_register = 0;
    Words before, after;
  };

  std::string place(const std::string& kind, const std::string& values);
  std::string check(const Code& code, uint64_t exec, bool one_wave) const;

  Target target_;
  std::string assembly_;
  std::vector<Value> values_;
  unsigned next_vector_ = Snapshot::kFirstVector, next_scalar_ = Snapshot::kFirstScalar;
};

}  // namespace hsarr::test
