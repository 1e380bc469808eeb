#pragma once

// Machine code for people. The text comes from ROCm's comgr library, and source
// lines from the code object's debug information. Addresses are offsets from where the code object is loaded.

#include <memory>
#include <set>
#include <string>

#include "analysis/decode/comgr.h"
#include "base/range.h"
#include "hsa/code_object.h"

namespace hsarr::analysis {

class SourceLines;

class Disassembler {
 public:
  // Throws Error if `elf` is no code object. `isa` is that of the GPU that loads it: a code object may name
  // none, or only a family.
  explicit Disassembler(Bytes elf, std::string_view isa = {});
  ~Disassembler();

  const CodeObject& code() const { return code_; }
  const SourceLines& lines() const { return *lines_; }
  std::pair<std::string, Range> function_at(uint64_t address) const;  // Its symbol and its code; or empty.

  // Why instructions come out as plain words; empty if they do not.
  const std::string& shortfall() const { return shortfall_; }

  // Of size 0 outside the code object. ".long 0x..." for a word that comgr does not know, or without comgr.
  Instruction instruction_at(uint64_t address) const;
  std::string source_line_at(uint64_t address) const;  // "path:line", printable; empty if unknown.
  // That line, and then each place where its function was inlined, outwards.
  std::vector<std::string> source_lines_at(uint64_t address) const;

  // With source lines.
  std::string listing() const;  // Of every function.
  std::string listing(const Kernel& kernel) const;
  std::string listing(const std::set<uint64_t>& kernels) const;  // Of these, by descriptor, and of what is no kernel.

 private:
  std::string listing_of(const std::string& symbol, Range function) const;
  std::string preface() const;

  Bytes elf_;
  CodeObject code_;
  std::string shortfall_;
  std::optional<InstructionDecoder> decoder_;
  std::unique_ptr<SourceLines> lines_;
};

}  // namespace hsarr::analysis
