#pragma once

// A code object, with all that a debugger asks of it again and again. Addresses are offsets from where it is loaded.

#include <unordered_map>

#include "analysis/decode/source_lines.h"
#include "analysis/variables/statements.h"

namespace hsarr::engine {

// A function that a thread is in.
struct Frame {
  std::string function;
  std::string file;  // Empty if the code has no line there.
  uint64_t line = 0;
  uint64_t pc = 0;        // Where it is loaded.
  size_t call = 0;        // How many calls lead to it.
  size_t inlining = 0;    // How many inlined calls then do.
  uint64_t identity = 0;  // Of the function, or of this place where it is inlined.
  bool is_users = false;  // It has a file, which is no library's header.

  std::string place() const;  // "path:line"
};

class LoadedCode {
 public:
  LoadedCode(Bytes elf, std::string_view isa) : disassembler_(std::move(elf), isa) {}

  const analysis::Disassembler& disassembler() const { return disassembler_; }
  const analysis::Statements& statements();

  struct Point {
    std::vector<analysis::SourceFrame> source;  // At least one, the outermost first.
    std::vector<Frame> frames;                  // The same.
    Range function;
  };
  const Point& at(uint64_t address);
  bool is_in_prologue(uint64_t address) { return address < statements().end_of_prologue(at(address).function); }

  std::vector<Frame> frames(uint64_t load_base, uint64_t pc, std::span<const uint64_t> calls);  // The outermost first.

 private:
  analysis::Disassembler disassembler_;
  std::optional<analysis::Statements> statements_;
  std::unordered_map<uint64_t, Point> points_;
};

// How many of the frames it takes to reach the user's innermost, or else the innermost that has a line.
size_t own_depth(const std::vector<Frame>& frames);
// The same, for the innermost that is on this line. It is 0 if none is.
size_t depth_of_line(const std::vector<Frame>& frames, uint64_t line);

}  // namespace hsarr::engine
