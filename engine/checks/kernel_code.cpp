#include "engine/checks/kernel_code.h"

#include <fmt/format.h>

#include "analysis/decode/own_line.h"
#include "base/file.h"
#include "base/text.h"

namespace hsarr::engine {

using analysis::OperationFacts;

Bytes KernelCode::replacement_for(const OperationFacts& facts) const {
  if (!facts.kernel() || !result_.replacement) return {};
  const uint64_t kernel_object = facts.packet()->dispatch().kernel_object;
  const auto& kernels = result_.replacement->kernels;
  const auto replaced = std::ranges::find_if(kernels, [&](const replay::KernelFate& kernel) {
    return kernel.code_object == facts.file_at(kernel_object)->number && kernel.kernel == facts.kernel()->name();
  });
  const Bytes file = read_file(request_.code_object);
  const std::vector<ByteView> modules = code_objects_in(file, facts.isa_at(kernel_object));
  if (replaced == kernels.end() || replaced->module >= modules.size()) return {};
  return {modules[replaced->module].begin(), modules[replaced->module].end()};
}

const analysis::Disassembler* KernelCode::code_of(const OperationFacts& facts, const emulator::Work& work) {
  const uint64_t recorded = facts.packet() ? facts.packet()->dispatch().kernel_object : 0;
  const Buffer* block = facts.state().buffer_at(recorded);
  const auto [entry, is_new] = loaded_.try_emplace({block ? block->created : 0, work.load_base});
  std::optional<analysis::Disassembler>& code = entry->second;
  if (is_new) {
    Bytes elf = facts.code_at(work.kernel_object);
    if (elf.empty()) elf = replacement_for(facts);
    if (!elf.empty()) code.emplace(std::move(elf), facts.isa_at(recorded));
  }
  if (is_new && code && !code->shortfall().empty()) {
    const std::string note = fmt::format("Instructions lack their operands, since {}.", code->shortfall());
    if (std::ranges::count(result_.notes, note) == 0) result_.notes.push_back(note);
  }
  return code ? &*code : nullptr;
}

Site KernelCode::site_of(const OperationFacts& facts, emulator::Work work, const isa::Place& place) {
  // The emulator cannot tell where code was that has since been unloaded.
  if (const Kernel* recorded = facts.state().kernel_at(work.kernel_object)) {
    work.load_base = work.kernel_object - recorded->descriptor;
    work.entry = work.load_base + recorded->entry;
  }
  const analysis::Disassembler* code = code_of(facts, work);
  const Kernel* kernel = code ? code->code().kernel_at(work.kernel_object - work.load_base) : nullptr;
  Site site{static_cast<int64_t>(place.pc - work.entry),
            place.workgroup,
            place.thread,
            place.thread % (kernel ? kernel->wave_size : 64),
            printable(place.operation),
            {},
            place.ticks};
  if (!code) return site;
  const uint64_t address = place.pc - work.load_base;
  const std::string text = code->instruction_at(address).text;
  // Where the disassembler gives only a word, the emulator's name for the operation says more.
  if (!text.empty() && (site.instruction.empty() || !text.starts_with('.'))) site.instruction = text;
  site.source = code->source_lines_at(address);
  for (const uint64_t call : place.callers)
    std::ranges::move(code->source_lines_at(call - work.load_base), std::back_inserter(site.source));
  site.source.erase(std::unique(site.source.begin(), site.source.end()), site.source.end());
  return site;
}

Site KernelCode::site_in_loop(const OperationFacts& facts, const emulator::Work& work, const isa::Place& place) {
  constexpr uint64_t kReach = 32;
  Site site = site_of(facts, work, place);
  for (uint64_t ahead = 4; site.source.empty() && ahead <= kReach; ahead += 4) {
    site.source = site_of(facts, work, {place.pc + ahead}).source;
  }
  return site;
}

std::string thread_text(const Site& site) {
  const auto [x, y, z] = site.workgroup;
  const std::string workgroup = y == 0 && z == 0 ? std::to_string(x) : fmt::format("({}, {}, {})", x, y, z);
  return fmt::format("workgroup {}, thread {} (lane {})", workgroup, site.thread, site.lane);
}

std::string code_text(const Site& site) {
  return fmt::format("`{}` at offset {:#x} {}{}", site.instruction, site.kernel_offset,
                     site.kernel_offset < 0 ? "from the kernel, in a function that it calls" : "of the kernel",
                     site.source.empty() ? "" : fmt::format(" ({})", analysis::own_line(site.source)));
}

std::string site_text(const Site& site) { return fmt::format("in {}, by {}", thread_text(site), code_text(site)); }

}  // namespace hsarr::engine
