#include "replay/writers/audit.h"

namespace hsarr::replay {

void Audit::submitted(const ScheduledOperation& operation) {
  const bool may_have_doubts = !playback_.survey.contested.empty() || playback_.request.mendings.resets;
  if (may_have_doubts && operation.dispatch) {
    in_flight_[operation.number] = {operation.event, operation.kernargs, operation.named};
  }
  // Any dispatch may have owed what was found late.
  if (operation.dispatch && !playback_.request.mendings.late_finds.empty())
    suspects_[operation.number].kernargs = operation.kernargs;
}

void Audit::recorded_finish() {
  const Progress& progress = playback_.progress;
  std::erase_if(in_flight_, [&](const auto& entry) {
    return !progress.is_unfinished(entry.first) && !progress.just_finished(entry.first);
  });
}

bool Audit::is_named_by_unfinished(Range range) const {
  return std::ranges::any_of(in_flight_, [&](const auto& entry) {
    return playback_.progress.is_unfinished(entry.first) &&
           std::ranges::any_of(entry.second.named, [&](Range named) { return named.overlaps(range); });
  });
}

bool Audit::allows(uint64_t address) {
  if (!playback_.request.allowed_supplies) return true;
  if (!allowed_) {
    allowed_.emplace();
    for (const auto [event, first, size] : *playback_.request.allowed_supplies)
      (*allowed_)[event].add(Range::of(first, size));
  }
  const auto found = allowed_->find(playback_.state.events());
  return found != allowed_->end() && found->second.overlaps(Range::of(address, 1));
}

void Audit::supplied(const RangeSet& words, uint64_t bytes, Reach reach) {
  ++steps_;
  playback_.result.supplied_bytes += bytes;
  for (const Range range : playback_.request.list_supplies ? words.within() : std::vector<Range>()) {
    playback_.result.supplies.push_back({playback_.state.events(), range.begin, range.size()});
  }
  doubt(words, bytes, reach);
}

void Audit::differs(const RangeSet& words) {
  uint64_t bytes = 0;
  for (const Range range : words.within()) bytes += range.size();
  if (!playback_.request.allowed_supplies) playback_.result.doubts.differing_bytes += bytes;
  doubt(words, bytes, Reach::known);
}

void Audit::suspect(uint64_t operation, uint64_t address) {
  const Buffer* buffer = playback_.state.buffer_at(address);
  if (buffer) suspects_[operation].memory.add(Range::of(address, 1).widened(kPageSize) & buffer->range);
}

void Audit::doubt(const RangeSet& words, uint64_t bytes, Reach reach) {
  if (playback_.request.allowed_supplies) return;  // Another replay has settled them.
  const std::vector<Range> ranges = words.within();
  Doubts& doubts = playback_.result.doubts;
  if (doubts.bytes == 0 && (reach == Reach::known || doubts.unreached_bytes == 0)) {
    doubts.address = ranges.front().begin;
    doubts.place = playback_.state.describe(doubts.address);
  }
  (reach == Reach::known ? doubts.bytes : doubts.unreached_bytes) += bytes;
  doubts.timed |= scheduler_.oldest_running() != nullptr;

  suspect_all({ranges.front().begin, ranges.back().end});
}

void Audit::unconfirmed(Range range) {
  if (playback_.request.allowed_supplies || playback_.request.schedule != Schedule::serial) return;
  Doubts& doubts = playback_.result.doubts;
  if (doubts.place.empty()) {
    doubts.address = range.begin;
    doubts.place = playback_.state.describe(doubts.address);
  }
  doubts.timed |= scheduler_.oldest_running() != nullptr;
  suspect_all(range);
}

void Audit::suspect_all(Range range) {
  const Buffer* buffer = playback_.state.buffer_at(range.begin);
  const Range pages = range.widened(kPageSize);
  for (const auto& [operation, dispatch] : in_flight_) {
    Suspect& suspect = suspects_[operation];
    suspect.kernargs = dispatch.kernargs;
    if (buffer && dispatch.event > buffer->created) suspect.memory.add(pages & buffer->range);
  }
}

const Probe& Audit::probe_for(const ScheduledOperation& operation) const {
  static const Probe none;
  const auto found = playback_.request.probes->find(operation.number);
  return found == playback_.request.probes->end() ? none : found->second;
}

bool Audit::wants_alone(const ScheduledOperation& operation) const {
  return playback_.request.probes && playback_.request.probes->contains(operation.number);
}

uint64_t Audit::fingerprint_at(Probe::Span span) {
  const Range range = Range::of(span.address, span.size);
  if (!memory_.holds(range)) return 0;
  const Bytes bytes = memory_.read_live(range);
  return fingerprint_of(bytes.data(), bytes.size());
}

std::vector<uint64_t> Audit::fingerprints_at(const Probe& probe) {
  std::vector<uint64_t> fingerprints;
  fingerprints.reserve(probe.memory.size());
  for (const Probe::Span span : probe.memory) fingerprints.push_back(fingerprint_at(span));
  return fingerprints;
}

void Audit::starts(const ScheduledOperation& operation, const Packet& packet) {
  if (!playback_.request.probes || !operation.dispatch) return;
  ++steps_;
  const Probe& probe = probe_for(operation);
  const bool alone = started_.empty() && scheduler_.oldest_running() == &operation;
  started_[operation.number] = {
      {operation.number, fingerprint_of(packet.dispatch()), fingerprint_at(probe.arguments), fingerprints_at(probe)},
      alone ? std::optional(steps_) : std::nullopt};
}

void Audit::finished(const ScheduledOperation& operation) {
  const uint64_t step = steps_++;
  auto started = started_.extract(operation.number);
  if (!started) return;
  Receipt& receipt = started.mapped().receipt;
  // The two sides look at memory at different times, so they agree only if nothing else changed it in between.
  if (started.mapped().step == step && !scheduler_.oldest_running()) {
    receipt.after = fingerprints_at(probe_for(operation));
  } else {
    receipt.before.clear();
  }
  playback_.result.receipts.push_back(std::move(receipt));
}

void Audit::conclude() {
  for (const auto& [operation, suspect] : suspects_) {
    Probe& probe = playback_.result.doubts.probes[operation];
    probe = {{suspect.kernargs.begin, suspect.kernargs.size()}};
    for (const Range range : suspect.memory.within()) probe.memory.push_back({range.begin, range.size()});
  }
}

}  // namespace hsarr::replay
