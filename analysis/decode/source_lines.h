#pragma once

// The source lines of an ELF file's code, from its debug information.

#include <elfutils/libdw.h>

#include <memory>
#include <string>
#include <vector>

namespace hsarr::analysis {

class SourceLines {
 public:
  explicit SourceLines(Elf* elf);  // Which it then owns. It may be null.

  Elf* elf() const { return elf_.get(); }

  // "path:line", printable; and then, if they are wanted, the places where that was inlined, outwards.
  std::vector<std::string> at(uint64_t address, bool with_callers) const;

 private:
  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_;
};

}  // namespace hsarr::analysis
