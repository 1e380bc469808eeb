#include "analysis/decode/disassembly.h"

#include <fmt/format.h>

#include "analysis/decode/source_lines.h"
#include "base/text.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

constexpr uint64_t kLongestInstruction = 32;

}  // namespace

Disassembler::Disassembler(Bytes elf, std::string_view isa)
    : elf_(std::move(elf)),
      code_(elf_),
      lines_(std::make_unique<SourceLines>(elf_memory(reinterpret_cast<char*>(elf_.data()), elf_.size()))) {
  try {
    decoder_.emplace(processor_of(isa.empty() ? code_.target() : isa));
  } catch (const Error& error) {
    shortfall_ = error.what();
  }
}

Disassembler::~Disassembler() = default;

std::pair<std::string, Range> Disassembler::function_at(uint64_t address) const {
  for (const auto& [descriptor, kernel] : code_.kernels()) {
    if (const Range range = Range::of(kernel.entry, kernel.code_size); range.contains(address))
      return {kernel.symbol, range};
  }
  for (const CodeSymbol& function : code_.functions()) {
    if (const Range range = Range::of(function.address, function.size); range.contains(address))
      return {function.name, range};
  }
  return {};
}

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
