#include "analysis/check/stalls.h"

#include <fmt/format.h>

#include "analysis/wording.h"
#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

std::string condition_text(const Dependency& dependency) {
  constexpr std::string_view kComparisons[] = {"to be", "to differ from", "to fall below", "to reach"};
  return fmt::format("signal {:#x}{} {} {}", dependency.signal,
                     dependency.mask == -1 ? "" : fmt::format(", masked with {:#x},", uint64_t(dependency.mask)),
                     kComparisons[dependency.condition % 4], dependency.value);
}

}  // namespace

void Stalls::apply(Event event, const TraceState& state) {
  model_.apply(event);
  waits_.apply(event);
  listeners_.apply(event);

  using E = schema::Event;
  switch (event.which()) {
    case E::PACKET:
      return expose_signals_in(view(event.getPacket().getKernargs()), state);
    case E::WRITE:
      return expose_signals_in(view(event.getWrite().getData().getBytes()), state);
    case E::CREATE_SIGNAL:
      exposed_.erase(event.getCreateSignal().getHandle());
      break;
    case E::NOTE:
      has_outsiders_ |= event.getNote().getKind() != schema::Note::Kind::REMARK;
      break;
    case E::SHARING:
      has_outsiders_ |= event.getSharing().getKind() == schema::Sharing::Kind::SIGNAL;
      break;
    case E::END:
      succeeded_ = ended_well(event.getEnd());
      break;
    default:
      break;
  }
}

void Stalls::expose_signals_in(ByteView bytes, const TraceState& state) {
  for (const uint64_t signal : signals_named_in(bytes, state)) exposed_.insert(signal);
}

bool Stalls::may_be_met(const Dependency& dependency) const {
  const SignalModel* signal = model_.signal(dependency.signal);
  return !signal || signal->known_when(dependency) || exposed_.contains(dependency.signal) ||
         listeners_.is_doorbell(dependency.signal) || has_outsiders_;
}

std::string Stalls::describe(std::span<const Dependency> unmet) const {
  std::vector<std::string> conditions;
  for (const Dependency& dependency : unmet.first(std::min<size_t>(unmet.size(), 8))) {
    conditions.push_back(fmt::format("{} (it stays at {})", condition_text(dependency),
                                     model_.signal(dependency.signal)->final_value()));
  }
  return fmt::format("waits for {}, and no pending work can change that", fmt::join(conditions, " or "));
}

void Stalls::report(Findings& findings) const {
  for (const auto& [queue, unrung] : waits_.unrung_by_queue()) {
    findings.add({.kind = FindingKind::unrung_packets,
                  .message = fmt::format("queue {:#x} holds {} beyond its last doorbell, from index {}; ring it with "
                                         "the index of the last packet, {}",
                                         queue, counted(unrung.indices.size(), "packet"), unrung.indices.begin,
                                         unrung.indices.end - 1),
                  .event = unrung.event});
  }
  for (const WorkModel::Node* operation : model_.blocked()) report_blocked(*operation, findings);
  if (succeeded_) return;  // Helper threads are often left waiting.
  for (const auto& [thread, wait] : waits_.by_thread()) report_wait(thread, wait, findings);
}

void Stalls::report_blocked(const WorkModel::Node& operation, Findings& findings) const {
  const std::span dependencies(operation.gate.dependencies);
  const auto unmet = operation.gate.any ? dependencies : dependencies.last(1);
  if (std::ranges::any_of(unmet, [&](const Dependency& dependency) { return may_be_met(dependency); })) return;
  const std::string who = operation.queue == 0 ? "a copy" : fmt::format("a barrier on queue {:#x}", operation.queue);
  findings.add(
      {.kind = FindingKind::unsatisfiable_wait, .message = who + " " + describe(unmet), .event = operation.event});
}

void Stalls::report_wait(uint32_t thread, const OpenWaits::Wait& wait, Findings& findings) const {
  if (wait.alternatives.empty() || wait.way == OpenWaits::Wait::Way::loading) return;
  if (std::ranges::any_of(wait.alternatives, [&](const Dependency& dependency) { return may_be_met(dependency); })) {
    if (findings.notes.size() >= Findings::kMaxListed) return;
    findings.notes.push_back(fmt::format("thread {} was still waiting for {}, which work could yet bring about", thread,
                                         condition_text(wait.alternatives[0])));
    return;
  }
  findings.add({.kind = FindingKind::unsatisfiable_wait,
                .message = fmt::format("thread {} {}", thread, describe(wait.alternatives)),
                .event = wait.last_event});
}

}  // namespace hsarr::analysis
