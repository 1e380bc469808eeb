#include "engine/replay/explanation.h"

#include <fmt/format.h>

#include "analysis/check/packet_rules.h"
#include "analysis/decode/disassembly.h"
#include "analysis/decode/operation_facts.h"
#include "analysis/wording.h"
#include "base/file.h"
#include "base/text.h"

namespace hsarr::engine {
namespace {

using analysis::OperationFacts;
using emulator::StopRecord;

constexpr size_t kMaxWaveGroups = 8;

// The code that a dispatch ran: the trace's, or else its replacement.
class KernelCode {
 public:
  KernelCode(const replay::Request& request, const replay::Result& result, const OperationFacts& facts,
             const emulator::Work& work)
      : work_(work) {
    if (Bytes elf = facts.code_at(work.kernel_object); !elf.empty()) {
      code_.emplace(std::move(elf), facts.isa_at(work.kernel_object));
    } else if (facts.kernel() && result.replacement) {
      load_replacement(request.code_object, *result.replacement, facts);
    }
  }

  Site site_of(const isa::Place& place) const {
    Site site{static_cast<int64_t>(place.pc - work_.entry), place.workgroup, place.thread, place.thread % wave_size(),
              printable(place.operation)};
    if (!code_) return site;
    const uint64_t address = place.pc - work_.load_base;
    const std::string text = code_->instruction_at(address).text;
    // Where the disassembler gives only a word, the emulator's name for the operation says more.
    if (!text.empty() && (site.instruction.empty() || !text.starts_with('.'))) site.instruction = text;
    site.source = code_->source_lines_at(address);
    return site;
  }

  void note_shortfall(std::vector<std::string>& notes) const {
    if (!code_ || code_->shortfall().empty()) return;
    const std::string note = fmt::format("Instructions lack their operands, since {}.", code_->shortfall());
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }

  // The compiler gives a loop's own bookkeeping no line. An instruction soon after will do to name the loop.
  Site site_in_loop(const isa::Place& place) const {
    constexpr uint64_t kReach = 32;
    Site site = site_of(place);
    for (uint64_t ahead = 4; code_ && site.source.empty() && ahead <= kReach; ahead += 4) {
      site.source = code_->source_lines_at(place.pc - work_.load_base + ahead);
    }
    return site;
  }

 private:
  void load_replacement(const std::string& path, const replay::ReplacementReport& report, const OperationFacts& facts) {
    const uint64_t kernel_object = facts.packet()->dispatch().kernel_object;
    const auto replaced = std::ranges::find_if(report.kernels, [&](const replay::KernelFate& kernel) {
      return kernel.code_object == facts.file_at(kernel_object)->number && kernel.kernel == facts.kernel()->name();
    });
    const Bytes file = read_file(path);
    const std::string isa = facts.isa_at(kernel_object);
    const std::vector<ByteView> modules = code_objects_in(file, isa);
    if (replaced == report.kernels.end() || replaced->module >= modules.size()) return;
    code_.emplace(Bytes(modules[replaced->module].begin(), modules[replaced->module].end()), isa);
  }

  const Kernel* kernel() const {
    return code_ ? code_->code().kernel_at(work_.kernel_object - work_.load_base) : nullptr;
  }

  uint32_t wave_size() const { return kernel() ? kernel()->wave_size : 64; }

  const emulator::Work& work_;
  std::optional<analysis::Disassembler> code_;
};

void place_address(Finding& failure, const OperationFacts& facts, uint64_t address) {
  const Buffer* buffer = facts.state().buffer_at(address);
  if (!buffer) buffer = facts.state().freed_buffer_at(address);
  failure.address = address;
  if (buffer) failure.buffer = buffer->range.begin;
}

// The buffer may have gone while the operation waited its turn.
std::string fault_address_text(TraceReader& trace, const OperationFacts& facts, uint64_t address) {
  std::string text = fmt::format("{:#x}, {}", address, facts.state().describe(address));
  const Buffer* buffer = facts.state().buffer_at(address);
  if (!buffer || buffer->executable != 0) return text;
  uint64_t number = 0;
  for (const Event event : trace.events()) {
    if (number > facts.state().events() && event.isFree() && event.getFree() == buffer->range.begin) {
      return text + fmt::format(", which event {} freed after this was submitted", number);
    }
    ++number;
  }
  return text + ", which this GPU was not allowed to use that way";
}

std::string wave_stop_text(const StopRecord& stop) {
  switch (stop.kind) {
    case StopRecord::Kind::trap:
      return "trapped";
    case StopRecord::Kind::unimplemented_instruction:
      return "needs a real GPU: it met an instruction that the emulator lacks";
    case StopRecord::Kind::out_of_host_memory:
      return "needs more memory than the emulator could get from the host; raise `ulimit -d`, or use a larger machine";
    default:
      return "met an illegal instruction";
  }
}

void explain_stop(const replay::Request& request, TraceReader& trace, const OperationFacts& facts,
                  const StopRecord& stop, replay::Result& result) {
  Finding& failure = *result.failure;
  if (stop.kind == StopRecord::Kind::malformed_packet) return;
  if (stop.kind == StopRecord::Kind::memory_fault) {
    failure.message = fmt::format("{} faulted {} {}", facts.subject(), stop.is_write ? "writing" : "reading",
                                  fault_address_text(trace, facts, stop.address));
    place_address(failure, facts, stop.address);
  } else {
    failure.message = facts.subject() + " " + wave_stop_text(stop);
  }
  if (!stop.place || stop.work.entry == 0) return;
  const KernelCode code(request, result, facts, stop.work);
  code.note_shortfall(result.notes);
  const Site& site = failure.detail.site.emplace(code.site_of(*stop.place));
  failure.message.add(fmt::format("in {}, by {}", thread_text(site), code_text(site)));
}

void explain_packet(const OperationFacts& facts, const std::optional<StopRecord>& stop, Finding& failure) {
  if (!facts.packet()) return;
  const std::vector<std::string> faults = analysis::packet_faults(*facts.packet(), facts.state(), 0);
  for (const std::string& fault : faults) failure.message.add(fault);
  if (faults.empty() && stop && stop->kind == StopRecord::Kind::malformed_packet) {
    failure.message.add(fmt::format("{} is {:#x}", stop->field, stop->value));
  }
  const uint32_t scratch = failure.dispatch ? facts.packet()->dispatch().private_segment_size : 0;
  if (failure.kind != FindingKind::queue_error || stop || !faults.empty() || scratch == 0) return;
  failure.message.add(fmt::format("its private_segment_size asks for {} bytes of scratch for each thread", scratch));
  if (const std::string exhaustion = facts.exhaustion(); !exhaustion.empty()) failure.message.add(exhaustion);
}

void explain_hang(const KernelCode& code, const emulator::ProgressRecord& progress, Finding& failure) {
  std::vector<WaveGroup>& groups = failure.detail.waves;
  std::map<uint64_t, size_t> group_at;
  for (const auto& [place, at_barrier] : progress.waves) {
    if (!group_at.contains(place.pc)) {
      if (std::ranges::count(groups, at_barrier, &WaveGroup::at_barrier) == kMaxWaveGroups) continue;
      group_at[place.pc] = groups.size();
      groups.push_back({code.site_in_loop(place), 0, at_barrier});
    }
    ++groups[group_at[place.pc]].count;
  }
  // Those at a barrier only wait for the others.
  std::ranges::stable_sort(groups, {}, &WaveGroup::at_barrier);
  if (groups.empty()) return;
  const Site& site = failure.detail.site.emplace(groups.front().site);
  const char* doing = groups.front().at_barrier ? "waits" : progress.polling ? "spins" : "is still running";
  const uint64_t waiting = std::ranges::count(progress.waves, true, &isa::WaveState::at_barrier);
  failure.message.add(
      fmt::format("{} {} at {}{}", thread_text(site), doing, code_text(site),
                  waiting == 0 ? "" : fmt::format(", with {} at a barrier", analysis::counted(waiting, "wave"))));
}

// A failed assert prints its text, and then traps.
void add_assertion(const std::vector<std::string>& device_output, Finding& failure) {
  const auto is_assertion = [](const std::string& line) { return line.find("ssertion") != std::string::npos; };
  const auto found = std::find_if(device_output.rbegin(), device_output.rend(), is_assertion);
  if (found != device_output.rend()) failure.message.add(*found);
}

// The innermost line in the kernel's own file. Those further in are in headers, such as HIP's.
const std::string& own_line(const std::vector<std::string>& innermost_first) {
  const std::string_view outermost = innermost_first.back();
  const std::string_view file = outermost.substr(0, outermost.rfind(':') + 1);
  return *std::ranges::find_if(innermost_first, [&](const std::string& line) { return line.starts_with(file); });
}

}  // namespace

void explain_failure(const replay::Request& request, const FailureRecords& records, replay::Result& result) {
  Finding& failure = *result.failure;
  const std::optional<StopRecord> stop = result.outcome == replay::Outcome::fault ? records.stop : std::nullopt;
  // With several dispatches running, the replayer can only guess which one it was.
  const uint64_t operation =
      stop && stop->work.correlation != 0 ? stop->work.correlation : failure.operation.value_or(0);
  if (operation == 0 && !stop) return;
  TraceReader trace(request.trace);
  const OperationFacts facts(trace, operation);
  facts.identify(failure);

  if (stop) explain_stop(request, trace, facts, *stop, result);
  if (result.outcome == replay::Outcome::fault) explain_packet(facts, stop, failure);
  if (failure.kind == FindingKind::trap) add_assertion(result.device_output, failure);
  if (records.progress && result.outcome == replay::Outcome::hang) {
    const KernelCode code(request, result, facts, records.progress->work);
    code.note_shortfall(result.notes);
    explain_hang(code, *records.progress, failure);
  }
  if (stop && (stop->kind == StopRecord::Kind::unimplemented_instruction ||
               stop->kind == StopRecord::Kind::out_of_host_memory)) {
    result.outcome = replay::Outcome::unsupported;
    result.reproduced = false;
    failure.kind = FindingKind::unsupported;
  }
}

void explain_nan(const replay::Request& request, const emulator::NanRecord& record, replay::Result& result) {
  TraceReader trace(request.trace);
  const OperationFacts facts(trace, record.work.correlation);
  Finding& finding = result.findings.emplace_back(FindingKind::nan);
  facts.identify(finding);
  place_address(finding, facts, record.birth.stored_at);
  const KernelCode code(request, result, facts, record.work);
  code.note_shortfall(result.notes);
  const Site& site = finding.detail.site.emplace(code.site_of(record.birth.place));
  finding.message = fmt::format("{} made a NaN in {}, by {}, and stored it at {}", facts.subject(), thread_text(site),
                                code_text(site), facts.state().describe(record.birth.stored_at));
}

std::string thread_text(const Site& site) {
  const auto [x, y, z] = site.workgroup;
  const std::string workgroup = y == 0 && z == 0 ? std::to_string(x) : fmt::format("({}, {}, {})", x, y, z);
  return fmt::format("workgroup {}, thread {} (lane {})", workgroup, site.thread, site.lane);
}

std::string code_text(const Site& site) {
  return fmt::format("`{}` at offset {:#x} {}{}", site.instruction, site.kernel_offset,
                     site.kernel_offset < 0 ? "from the kernel, in a function that it calls" : "of the kernel",
                     site.source.empty() ? "" : fmt::format(" ({})", own_line(site.source)));
}

}  // namespace hsarr::engine
