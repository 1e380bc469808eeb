#pragma once

// The source lines of an ELF file's code, from its debug information.

#include <memory>

#include "analysis/decode/dwarf_entries.h"

namespace hsarr::analysis {

// A function that some address is in, by a call of its own or inlined.
struct SourceFrame {
  std::string file;  // Printable.
  uint64_t line = 0;
  std::vector<Dwarf_Die> scopes;  // The function, and then the blocks within it. Empty if the file has only lines.

  std::string place() const;  // "path:line", or empty.
};

class SourceLines {
 public:
  explicit SourceLines(Elf* elf);  // Which it then owns. It may be null.

  Elf* elf() const { return elf_.get(); }
  std::vector<Dwarf_Die> units() const;

  std::vector<SourceFrame> frames_at(uint64_t address) const;  // The outermost first.
  // "path:line", printable; and then, if they are wanted, the places where that was inlined, outwards.
  std::vector<std::string> at(uint64_t address, bool with_callers) const;

 private:
  std::optional<std::pair<Dwarf_Die, SourceFrame>> unit_and_line_at(uint64_t address) const;

  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_;
};

}  // namespace hsarr::analysis
