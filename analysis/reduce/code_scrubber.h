#pragma once

// Making a code object that loads to the same addresses as another, and holds only what is chosen of it.
//
// The result starts as zeros, so whatever this file does not know of is left out: debug information, comments, hash
// tables and notes. The metadata is written anew, for the dispatched kernels and with no names of arguments or types.

#include <elf.h>

#include <set>

#include "hsa/code_object.h"

namespace hsarr::analysis {

class CodeScrubber {
 public:
  using Names = std::set<std::string>;
  static constexpr uint64_t kWholeSymbols = UINT64_MAX;

  // `dispatched` has the addresses of the descriptors of the kernels that must stay. Throws Error.
  CodeScrubber(Bytes elf, std::set<uint64_t> dispatched);

  // What else it holds, by address. Each function and each variable is a piece. A smaller `size` gives pieces of the
  // variables and constants alone.
  std::vector<Range> pieces(uint64_t size) const;

  // Without these pieces, and without the symbols of what is then blank, unless they are `imported`. Data becomes
  // zeros, and code an illegal instruction.
  Bytes without(const RangeSet& removed, const Names& imported) const;

  Names imports() const;  // The symbols that it takes from elsewhere.

  // For a person: a line for each kind of thing that it holds beside its kernels.
  std::vector<std::string> describe_rest() const;

 private:
  class Copy;

  template <typename Entry>
  std::vector<Entry> entries_of(const Elf64_Shdr& section) const;
  ByteView bytes_in(const Elf64_Shdr& section) const;
  ByteView bytes_in(const Elf64_Shdr& section, Range addresses) const;
  std::string_view name_at(uint32_t table, uint32_t offset) const;
  std::vector<std::pair<Elf64_Sym, std::string_view>> named_symbols() const;

  Bytes elf_;
  CodeObject code_;
  std::set<uint64_t> dispatched_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
  RangeSet kernel_bytes_;  // Of the dispatched kernels and their descriptors.
  Names kernel_symbols_;
  RangeSet relocated_;  // The first byte of each place that the loader fills in.
};

// "12 bytes <what>, with the text "abcd"". Zeros do not count.
std::string describe_data(ByteView data, std::string_view what);

}  // namespace hsarr::analysis
