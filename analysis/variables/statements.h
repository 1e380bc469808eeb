#pragma once

// Where the statements of a code object start: the places at which a debugger stops.

#include <map>
#include <set>

#include "analysis/decode/disassembly.h"
#include "base/range.h"

namespace hsarr::analysis {

class Statements {
 public:
  explicit Statements(const Disassembler& code);

  bool starts_at(uint64_t address) const { return starts_.contains(address); }
  bool has_any_in(Range range) const;
  uint64_t end_of_prologue(Range function) const;  // Its start, if the file does not say.

  std::vector<std::string> files() const;
  // `file` may be any ending of the path that starts a name.
  std::optional<uint64_t> first_line_from(std::string_view file, uint64_t line) const;  // That has code.
  std::set<uint64_t> starts_of_line(std::string_view file, uint64_t line) const;
  std::set<uint64_t> starts_of_inlined(std::string_view function) const;

 private:
  struct Start {
    uint64_t address = 0, column = 0;
  };

  void add_rows(Dwarf_Die unit);
  void add_inlined_calls(Dwarf_Die unit);
  bool has_branch_in(Range range) const;

  const Disassembler& code_;
  std::set<uint64_t> starts_, prologue_ends_;
  std::map<std::string, std::multimap<uint64_t, Start>> by_file_;  // And by line.
  std::multimap<std::string, uint64_t, std::less<>> inlined_;      // By name.
};

bool is_same_file(std::string_view path, std::string_view ending);

}  // namespace hsarr::analysis
