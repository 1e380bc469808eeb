#include "analysis/decode/source_lines.h"

#include <dwarf.h>
#include <fmt/core.h>

#include "base/text.h"

namespace hsarr::analysis {
namespace {

void add_line(const char* file, uint64_t number, std::vector<std::string>& lines) {
  if (!file || number == 0) return;
  // OpenMP puts several functions of its own on the line of one directive.
  std::string line = fmt::format("{}:{}", printable(file), number);
  if (lines.empty() || lines.back() != line) lines.push_back(std::move(line));
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

// Descends through the scopes that hold the address.
void add_calls(Dwarf_Die scope, uint64_t address, std::vector<std::string>& lines) {
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&scope, &files, nullptr);
  for (bool more = dwarf_child(&scope, &scope) == 0; more;) {
    const bool holds = dwarf_haspc(&scope, address) == 1;
    if (holds)
      add_line(dwarf_filesrc(files, number_of(scope, DW_AT_call_file), nullptr, nullptr),
               number_of(scope, DW_AT_call_line), lines);
    more = (holds ? dwarf_child(&scope, &scope) : dwarf_siblingof(&scope, &scope)) == 0;
  }
}

}  // namespace

SourceLines::SourceLines(Elf* elf)
    : elf_(elf, &elf_end), dwarf_(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), &dwarf_end) {}

std::vector<std::string> SourceLines::at(uint64_t address, bool with_callers) const {
  // Each unit in turn, since clang writes no table of their address ranges.
  Dwarf_Die unit_die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &unit_die, nullptr) == 0;) {
    if (dwarf_haspc(&unit_die, address) == 0 && dwarf_hasattr(&unit_die, DW_AT_low_pc) != 0) continue;
    Dwarf_Line* line = dwarf_getsrc_die(&unit_die, address);
    int number = 0;
    if (dwarf_lineno(line, &number) != 0) continue;
    std::vector<std::string> lines;
    if (with_callers) add_calls(unit_die, address, lines);
    add_line(dwarf_linesrc(line, nullptr, nullptr), number, lines);
    return {lines.rbegin(), lines.rend()};
  }
  return {};
}

}  // namespace hsarr::analysis
