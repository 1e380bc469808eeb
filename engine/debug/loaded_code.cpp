#include "engine/debug/loaded_code.h"

#include <fmt/core.h>

#include "analysis/decode/own_line.h"
#include "base/text.h"
#include "hsa/kernel_names.h"

namespace hsarr::engine {

std::string Frame::place() const { return fmt::format("{}:{}", file, line); }

const analysis::Statements& LoadedCode::statements() {
  return statements_ ? *statements_ : statements_.emplace(disassembler_);
}

const LoadedCode::Point& LoadedCode::at(uint64_t address) {
  const auto [entry, is_new] = points_.try_emplace(address);
  Point& point = entry->second;
  if (!is_new) return point;
  const auto [symbol, function] = disassembler_.function_at(address);
  point = {disassembler_.lines().frames_at(address), {}, function};
  if (point.source.empty()) point.source.emplace_back();
  for (const analysis::SourceFrame& source : point.source) {
    const bool has_entry = !source.scopes.empty(), is_inlined = !point.frames.empty();
    const std::string name = has_entry ? analysis::name_of(source.scopes[0]) : bare_name(printable(demangle(symbol)));
    point.frames.push_back({.function = name.empty() ? "??" : shown_name(name),
                            .file = source.line == 0 ? "" : source.file,
                            .line = source.line,
                            .inlining = point.frames.size(),
                            .identity = is_inlined ? reinterpret_cast<uint64_t>(source.scopes[0].addr) : function.begin,
                            .is_users = !source.file.empty() && !analysis::is_in_library(source.file)});
  }
  return point;
}

std::vector<Frame> LoadedCode::frames(uint64_t load_base, uint64_t pc, std::span<const uint64_t> calls) {
  std::vector<Frame> all;
  for (size_t call = 0; call <= calls.size(); ++call) {
    const uint64_t own_pc = call < calls.size() ? calls[call] : pc;
    for (Frame frame : at(own_pc - load_base).frames) {
      frame.pc = own_pc;
      frame.call = call;
      all.push_back(std::move(frame));
    }
  }
  return all;
}

size_t own_depth(const std::vector<Frame>& frames) {
  auto last = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) { return frame.is_users; });
  if (last == frames.rend())
    last = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) { return frame.line != 0; });
  return last == frames.rend() ? frames.size() : frames.rend() - last;
}

size_t depth_of_line(const std::vector<Frame>& frames, uint64_t line) {
  return frames.rend() - std::ranges::find(frames.rbegin(), frames.rend(), line, &Frame::line);
}

}  // namespace hsarr::engine
