#include "analysis/decode/source_lines.h"

#include <fmt/core.h>

#include "base/text.h"

namespace hsarr::analysis {
namespace {

// Namespaces and classes have no addresses, but hold functions that do.
std::optional<Dwarf_Die> scope_within(Dwarf_Die outer, uint64_t address, unsigned depth = 0) {
  constexpr unsigned kDeepestNamespace = 32;
  for (Dwarf_Die& child : children_of(outer)) {
    if (dwarf_haspc(&child, address) == 1) return child;
    const int tag = dwarf_tag(&child);
    if ((tag != DW_TAG_namespace && tag != DW_TAG_module) || depth == kDeepestNamespace) continue;
    if (const auto found = scope_within(child, address, depth + 1)) return found;
  }
  return std::nullopt;
}

}  // namespace

std::string SourceFrame::place() const { return file.empty() || line == 0 ? "" : fmt::format("{}:{}", file, line); }

SourceLines::SourceLines(Elf* elf)
    : elf_(elf, &elf_end), dwarf_(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), &dwarf_end) {}

std::vector<Dwarf_Die> SourceLines::units() const {
  std::vector<Dwarf_Die> all;
  Dwarf_Die entry;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    if (entry.addr) all.push_back(entry);
  }
  return all;
}

// Each unit in turn, since clang writes no table of their address ranges.
std::optional<std::pair<Dwarf_Die, SourceFrame>> SourceLines::unit_and_line_at(uint64_t address) const {
  for (Dwarf_Die& unit : units()) {
    if (dwarf_haspc(&unit, address) == 0 && dwarf_hasattr(&unit, DW_AT_low_pc) != 0) continue;
    Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
    int number = 0;
    if (dwarf_lineno(line, &number) != 0) continue;
    const char* file = dwarf_linesrc(line, nullptr, nullptr);
    return std::pair(unit, SourceFrame{printable(file ? file : ""), static_cast<unsigned>(number)});
  }
  return std::nullopt;
}

std::vector<SourceFrame> SourceLines::frames_at(uint64_t address) const {
  const auto innermost = unit_and_line_at(address);
  if (!innermost) return {};
  std::vector<SourceFrame> frames(1);
  for (auto scope = scope_within(innermost->first, address); scope; scope = scope_within(*scope, address)) {
    if (dwarf_tag(&*scope) == DW_TAG_inlined_subroutine) {
      frames.back().file = calling_file(*scope);
      frames.back().line = number_in(*scope, DW_AT_call_line);
      frames.emplace_back();
    }
    frames.back().scopes.push_back(*scope);
  }
  frames.back().file = innermost->second.file;
  frames.back().line = innermost->second.line;
  return frames;
}

std::vector<std::string> SourceLines::at(uint64_t address, bool with_callers) const {
  std::vector<SourceFrame> frames;
  if (with_callers) {
    frames = frames_at(address);
  } else if (const auto innermost = unit_and_line_at(address)) {
    frames = {innermost->second};
  }
  std::vector<std::string> lines;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    // OpenMP puts several functions of its own on the line of one directive.
    if (std::string line = frame->place(); !line.empty() && (lines.empty() || lines.back() != line))
      lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace hsarr::analysis
