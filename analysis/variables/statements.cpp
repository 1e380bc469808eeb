#include "analysis/variables/statements.h"

#include <ranges>

#include "analysis/decode/source_lines.h"
#include "base/text.h"

namespace hsarr::analysis {

bool is_same_file(std::string_view path, std::string_view ending) {
  if (ending.starts_with("./")) ending.remove_prefix(2);
  const auto ends_in = [](std::string_view whole, std::string_view part) {
    return whole == part || (whole.ends_with(part) && whole[whole.size() - part.size() - 1] == '/');
  };
  if (path.starts_with("./")) path.remove_prefix(2);
  return ends_in(path, ending) || (!path.starts_with('/') && ends_in(ending, path));
}

Statements::Statements(const Disassembler& code) : code_(code) {
  for (const Dwarf_Die& unit : code.lines().units()) {
    add_rows(unit);
    add_inlined_calls(unit);
  }
}

void Statements::add_rows(Dwarf_Die unit) {
  Dwarf_Lines* lines = nullptr;
  size_t count = 0;
  if (dwarf_getsrclines(&unit, &lines, &count) != 0) return;
  std::map<const char*, std::multimap<uint64_t, Start>*> files;
  for (size_t i = 0; i < count; ++i) {
    Dwarf_Line* row = dwarf_onesrcline(lines, i);
    Dwarf_Addr address = 0;
    int line = 0, column = 0;
    bool is_statement = false, is_end = false, ends_prologue = false;
    dwarf_lineaddr(row, &address);
    dwarf_lineno(row, &line);
    dwarf_linecol(row, &column);
    dwarf_linebeginstatement(row, &is_statement);
    dwarf_lineendsequence(row, &is_end);
    dwarf_lineprologueend(row, &ends_prologue);
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    if (ends_prologue) prologue_ends_.insert(address);
    if (!is_statement || is_end || line <= 0 || !file) continue;
    starts_.insert(address);
    if (!files[file]) files[file] = &by_file_[printable(file)];
    files[file]->emplace(line, Start{address, static_cast<unsigned>(column)});
  }
}

// A line may have no instruction but those of a function that it calls.
void Statements::add_inlined_calls(Dwarf_Die unit) {
  for (std::vector<Dwarf_Die> left{unit}; !left.empty();) {
    Dwarf_Die entry = left.back();
    left.pop_back();
    for (const Dwarf_Die& child : children_of(entry)) left.push_back(child);
    Dwarf_Addr base = 0, begin = 0, end = 0;
    if (dwarf_tag(&entry) != DW_TAG_inlined_subroutine || dwarf_ranges(&entry, 0, &base, &begin, &end) <= 0) continue;
    starts_.insert(begin);
    by_file_[calling_file(entry)].emplace(number_in(entry, DW_AT_call_line),
                                          Start{begin, number_in(entry, DW_AT_call_column)});
    const std::string name = name_of(entry);
    inlined_.emplace(name.substr(0, name.find('<')), begin);
  }
}

bool Statements::has_any_in(Range range) const {
  const auto first = starts_.lower_bound(range.begin);
  return first != starts_.end() && range.contains(*first);
}

uint64_t Statements::end_of_prologue(Range function) const {
  const auto first = prologue_ends_.lower_bound(function.begin);
  return first != prologue_ends_.end() && function.contains(*first) ? *first : function.begin;
}

std::vector<std::string> Statements::files() const {
  const auto paths = std::views::keys(by_file_);
  return {paths.begin(), paths.end()};
}

std::optional<uint64_t> Statements::first_line_from(std::string_view file, uint64_t line) const {
  std::optional<uint64_t> first;
  for (const auto& [path, starts] : by_file_) {
    const auto found = starts.lower_bound(line);
    if (found != starts.end() && is_same_file(path, file)) first = std::min(first.value_or(UINT64_MAX), found->first);
  }
  return first;
}

bool Statements::has_branch_in(Range range) const {
  for (uint64_t address = range.begin; address < range.end;) {
    const Instruction instruction = code_.instruction_at(address);
    if (instruction.text.find("branch") != std::string::npos) return true;
    if (instruction.size == 0) break;
    address += instruction.size;
  }
  return false;
}

// The first in each function and each inlined call. Also the first in each copy that the optimiser has made of it, as
// for the rounds that an unrolled loop leaves over.
std::set<uint64_t> Statements::starts_of_line(std::string_view file, uint64_t line) const {
  std::map<uint64_t, uint64_t> columns;  // By address.
  for (const auto& [path, starts] : by_file_) {
    for (auto [start, end] = starts.equal_range(line); start != end && is_same_file(path, file); ++start)
      columns.emplace(start->second.address, start->second.column);
  }
  std::map<std::pair<uint64_t, const void*>, Start> latest;  // By function and inlined call.
  std::set<uint64_t> chosen;
  for (const auto& [address, column] : columns) {
    const std::vector<SourceFrame> frames = code_.lines().frames_at(address);
    const auto frame = std::ranges::find_if(
        frames, [&](const SourceFrame& one) { return one.line == line && is_same_file(one.file, file); });
    const Range function = code_.function_at(address).second;
    const void* call = frame == frames.end() || frame->scopes.empty() ? nullptr : frame->scopes[0].addr;
    const auto [previous, is_new] = latest.try_emplace({function.begin, call}, Start{address, column});
    if (!is_new && (column != previous->second.column || !has_branch_in({previous->second.address, address}))) continue;
    previous->second.address = address;
    chosen.insert(address == function.begin ? end_of_prologue(function) : address);
  }
  return chosen;
}

std::set<uint64_t> Statements::starts_of_inlined(std::string_view function) const {
  std::set<uint64_t> addresses;
  for (auto [call, end] = inlined_.equal_range(function); call != end; ++call) addresses.insert(call->second);
  return addresses;
}

}  // namespace hsarr::analysis
