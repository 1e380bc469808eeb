#pragma once

// Machine code for people. The text comes from ROCm's comgr library, which is loaded when first needed, and source
// lines from the code object's debug information. Addresses are offsets from where the code object is loaded.

#include <memory>
#include <string>

#include "format/code_object.h"
#include "format/range.h"

namespace hsarr::analysis {

class Disassembler {
 public:
  struct Instruction {
    std::string text;  // ".long 0x..." for a word that comgr does not know, or without comgr.
    uint64_t size = 0;
  };

  // Throws Error if `elf` is no code object. `isa` serves for one that does not name its own.
  explicit Disassembler(Bytes elf, std::string_view isa = {});
  ~Disassembler();

  const CodeObject& code() const { return code_; }

  // Why instructions come out as plain words; empty if they do not.
  const std::string& shortfall() const { return shortfall_; }

  Instruction instruction_at(uint64_t address) const;  // Of size 0 outside the code object.
  std::string source_line_at(uint64_t address) const;  // "path:line", printable; empty if unknown.
  // That line, and then each place where its function was inlined, outwards.
  std::vector<std::string> source_lines_at(uint64_t address) const;

  std::string listing() const;  // Every function, with source lines.

 private:
  class Decoder;
  class SourceLines;

  std::string listing_of(Range function) const;

  Bytes elf_;
  CodeObject code_;
  std::string shortfall_;
  std::unique_ptr<Decoder> decoder_;
  std::unique_ptr<SourceLines> lines_;
};

}  // namespace hsarr::analysis
