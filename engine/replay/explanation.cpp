#include "engine/replay/explanation.h"

#include <fmt/format.h>

#include "analysis/check/packet_rules.h"
#include "analysis/decode/operation_facts.h"
#include "analysis/wording.h"
#include "engine/checks/addresses.h"

namespace hsarr::engine {
namespace {

using analysis::OperationFacts;
using emulator::StopRecord;

constexpr size_t kMaxWaveGroups = 8;

// The buffer may have gone while the operation waited its turn.
std::optional<uint64_t> later_free(TraceReader& trace, const OperationFacts& facts, const Buffer& buffer) {
  uint64_t number = 0;
  for (const Event event : trace.events()) {
    if (number > facts.state().events() && event.isFree() && event.getFree() == buffer.range.begin) return number;
    ++number;
  }
  return std::nullopt;
}

const emulator::FlawRecord* find_flaw(const Flaws& flaws, auto condition) {
  const auto found = std::ranges::find_if(flaws.all(), condition, &emulator::FlawRecord::flaw);
  return found == flaws.all().end() ? nullptr : &*found;
}

void explain_address(TraceReader& trace, const OperationFacts& facts, const StopRecord& stop, const Flaws& flaws,
                     Finding& failure) {
  const auto* stray = find_flaw(flaws, [&](const isa::Flaw& flaw) {
    return stop.place && flaw.party.place.pc == stop.place->pc && flaw.pointer;
  });
  const std::optional<isa::Pointer> pointer = stray ? stray->flaw.pointer : std::nullopt;
  std::string text = relate_address(failure, facts, stop.address, pointer);
  std::optional<uint64_t> freed = freeing_event(facts.state(), stop.address, pointer);
  if (const Buffer* buffer = facts.state().buffer_at(stop.address); buffer && buffer->executable == 0) {
    freed = later_free(trace, facts, *buffer);
    text += freed ? fmt::format(", which event {} freed after this was submitted", *freed)
                  : ", which this GPU was not allowed to use that way";
  }
  failure.message = fmt::format("{} faulted {} {}", facts.subject(), stop.is_write ? "writing" : "reading", text);
  if (const auto overflow = overflow_in(facts, stop.address, pointer)) failure.message.add(*overflow);
  if (freed) failure.detail.freed_from = stacks_of_frees(trace, {*freed})[*freed];
}

std::string operand_text(const isa::OperandValue& operand) {
  if (operand.words.size() == 2)
    return fmt::format("{} = {:#x}", operand.name, operand.words[0] | uint64_t{operand.words[1]} << 32);
  if (operand.words.size() == 1) return fmt::format("{0} = {1:#x} ({1})", operand.name, operand.words[0]);
  return fmt::format("{} = {:#x}", operand.name, fmt::join(operand.words, " "));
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

void explain_stop(KernelCode& code, TraceReader& trace, const OperationFacts& facts, const FailureRecords& records,
                  Finding& failure) {
  const StopRecord& stop = *records.stop;
  if (stop.kind == StopRecord::Kind::malformed_packet) return;
  if (stop.kind == StopRecord::Kind::memory_fault) {
    explain_address(trace, facts, stop, records.flaws, failure);
    std::ranges::transform(stop.operands, std::back_inserter(failure.detail.operands), operand_text);
  } else {
    failure.message = facts.subject() + " " + wave_stop_text(stop);
  }
  if (!stop.place || stop.work.entry == 0) return;
  const Site& site = failure.detail.site.emplace(code.site_of(facts, stop.work, *stop.place));
  const bool has_jumped = stop.kind == StopRecord::Kind::memory_fault && stop.place->pc == stop.address;
  failure.message.add(has_jumped ? fmt::format("{} jumped there", thread_text(site)) : site_text(site));

  const auto* overflow = find_flaw(records.flaws, [&](const isa::Flaw& flaw) {
    return flaw.kind == isa::Flaw::Kind::stack_overflow && flaw.party.correlation == stop.work.correlation;
  });
  if (!overflow) return;
  failure.detail.other_site = code.site_of(facts, overflow->work, overflow->flaw.party.place);
  failure.detail.other_dispatch = failure.dispatch;
  failure.detail.other_event = failure.event;
  failure.message.add(fmt::format("that follows a stack overflow, past the {} that each thread has, {}",
                                  analysis::counted(overflow->flaw.limit, "byte"),
                                  site_text(*failure.detail.other_site)));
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

void explain_hang(KernelCode& code, const OperationFacts& facts, const emulator::ProgressRecord& progress,
                  Finding& failure) {
  std::vector<WaveGroup>& groups = failure.detail.waves;
  std::map<uint64_t, size_t> group_at;
  for (const auto& [place, at_barrier] : progress.waves) {
    if (!group_at.contains(place.pc)) {
      if (std::ranges::count(groups, at_barrier, &WaveGroup::at_barrier) == kMaxWaveGroups) continue;
      group_at[place.pc] = groups.size();
      groups.push_back({code.site_in_loop(facts, progress.work, place), 0, at_barrier});
    }
    ++groups[group_at[place.pc]].count;
  }
  // Those at a barrier only wait for the others.
  std::ranges::stable_sort(groups, {}, &WaveGroup::at_barrier);
  if (groups.empty()) return;
  const Site& site = failure.detail.site.emplace(groups.front().site);
  if (!progress.polls.empty()) return;  // explain_waits() says more.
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

  KernelCode code(request, result);
  if (stop) explain_stop(code, trace, facts, records, failure);
  if (result.outcome == replay::Outcome::fault) explain_packet(facts, stop, failure);
  if (failure.kind == FindingKind::trap) add_assertion(result.device_output, failure);
  if (records.progress && result.outcome == replay::Outcome::hang)
    explain_hang(code, facts, *records.progress, failure);
  if (stop && (stop->kind == StopRecord::Kind::unimplemented_instruction ||
               stop->kind == StopRecord::Kind::out_of_host_memory)) {
    result.outcome = replay::Outcome::unsupported;
    result.reproduced = false;
    failure.kind = FindingKind::unsupported;
  }
}

}  // namespace hsarr::engine
