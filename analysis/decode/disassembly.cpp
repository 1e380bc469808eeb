#include "analysis/decode/disassembly.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/format.h>

#include "base/text.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

constexpr uint64_t kLongestInstruction = 32;

}  // namespace

class Disassembler::SourceLines {
 public:
  explicit SourceLines(Bytes& image)
      : elf_(elf_memory(reinterpret_cast<char*>(image.data()), image.size()), &elf_end),
        dwarf_(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), &dwarf_end) {}

  std::vector<std::string> at(uint64_t address, bool with_callers) const {
    // Each unit in turn, since clang writes no table of their address ranges.
    Dwarf_Die unit_die;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &unit_die, nullptr) == 0;) {
      Dwarf_Line* line = dwarf_getsrc_die(&unit_die, address);
      int number = 0;
      if (dwarf_lineno(line, &number) != 0) continue;
      std::vector<std::string> lines;
      if (with_callers) add_calls(unit_die, address, lines);
      add(dwarf_linesrc(line, nullptr, nullptr), number, lines);
      return {lines.rbegin(), lines.rend()};
    }
    return {};
  }

 private:
  static void add(const char* file, uint64_t number, std::vector<std::string>& lines) {
    if (!file || number == 0) return;
    // OpenMP puts several functions of its own on the line of one directive.
    std::string line = fmt::format("{}:{}", printable(file), number);
    if (lines.empty() || lines.back() != line) lines.push_back(std::move(line));
  }

  static Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
    return number;
  }

  // Descends through the scopes that hold the address.
  static void add_calls(Dwarf_Die scope, uint64_t address, std::vector<std::string>& lines) {
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&scope, &files, nullptr);
    for (bool more = dwarf_child(&scope, &scope) == 0; more;) {
      const bool holds = dwarf_haspc(&scope, address) == 1;
      if (holds)
        add(dwarf_filesrc(files, number_of(scope, DW_AT_call_file), nullptr, nullptr),
            number_of(scope, DW_AT_call_line), lines);
      more = (holds ? dwarf_child(&scope, &scope) : dwarf_siblingof(&scope, &scope)) == 0;
    }
  }

  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_;
};

Disassembler::Disassembler(Bytes elf, std::string_view isa)
    : elf_(std::move(elf)), code_(elf_), lines_(std::make_unique<SourceLines>(elf_)) {
  try {
    decoder_.emplace(processor_of(isa.empty() ? code_.target() : isa));
  } catch (const Error& error) {
    shortfall_ = error.what();
  }
}

Disassembler::~Disassembler() = default;

Instruction Disassembler::instruction_at(uint64_t address) const {
  const ByteView code = code_.loaded_bytes(elf_, address, kLongestInstruction);
  if (code.empty()) return {};
  const auto decoded = decoder_ ? decoder_->decode(code, address) : std::nullopt;
  return decoded.value_or(Instruction{fmt::format(".long {:#010x}", value_at<uint32_t>(code)), 4});
}

std::string Disassembler::source_line_at(uint64_t address) const {
  const std::vector<std::string> lines = lines_->at(address, false);
  return lines.empty() ? "" : lines.front();
}

std::vector<std::string> Disassembler::source_lines_at(uint64_t address) const { return lines_->at(address, true); }

std::string Disassembler::listing() const {
  std::set<uint64_t> all;
  for (const auto& [descriptor, kernel] : code_.kernels()) all.insert(descriptor);
  return listing(all);
}

std::string Disassembler::listing(const Kernel& kernel) const {
  return preface() + listing_of(kernel.symbol, Range::of(kernel.entry, kernel.code_size));
}

std::string Disassembler::listing(const std::set<uint64_t>& kernels) const {
  std::map<uint64_t, CodeSymbol> functions;
  for (const CodeSymbol& function : code_.functions()) functions[function.address] = function;
  for (const auto& [descriptor, kernel] : code_.kernels()) functions.erase(kernel.entry);
  for (const auto& [descriptor, kernel] : code_.kernels()) {
    if (kernels.contains(descriptor)) functions[kernel.entry] = {kernel.symbol, kernel.entry, kernel.code_size};
  }
  std::string text = preface();
  uint64_t listed = 0;
  for (const auto& [address, function] : functions) {
    const Range range = Range::of(address, function.size) & Range{listed, UINT64_MAX};
    text += listing_of(function.name, range) + "\n";
    listed = std::max(listed, range.end);
  }
  return text;
}

std::string Disassembler::preface() const { return shortfall_.empty() ? "" : fmt::format("; {}\n\n", shortfall_); }

std::string Disassembler::listing_of(const std::string& symbol, Range function) const {
  const std::string name = printable(demangle(symbol));
  std::string text = name.size() > kLongestShortName ? fmt::format("; {}\n", short_name(name)) : "";
  text += fmt::format("; {}\n{}:\n", name, printable(symbol));
  std::string last_line;
  for (uint64_t address = function.begin; address < function.end;) {
    const Instruction instruction = instruction_at(address);
    if (instruction.size == 0) break;
    if (std::string line = source_line_at(address); !line.empty() && line != last_line) {
      text += fmt::format("; {}\n", line);
      last_line = std::move(line);
    }
    text += fmt::format("  {:8x}  {}\n", address, instruction.text);
    address += instruction.size;
  }
  return text;
}

}  // namespace hsarr::analysis
