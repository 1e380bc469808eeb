#include "replay/job/shares.h"

namespace hsarr::replay {

Shares::Shares(const Playback& playback) : playback_(playback) {
  for (const Share& share : playback.survey.rank.shares) {
    by_beginning_.emplace(share.events.begin, &share);
    if (is_joined(share)) by_sharing_.emplace(share.event, &share);
  }
}

void Shares::advance_to(Event event) {
  if (!event.isWrite() || !event.getWrite().getSameLook()) look_start_ = now_;
  now_ = std::max(now_, playback_.job.start + std::min(event.getTime(), playback_.survey.rank.end_time));
  if (!event.isWrite() && !event.isCheck()) round_start_ = now_;

  if (event.isAllocate()) {
    for (RangeSet* memory : {&joined_, &outside_})
      memory->remove(Range::of(event.getAllocate().getAddress(), event.getAllocate().getSize()));
  }
  for (auto [entry, end] = by_beginning_.equal_range(playback_.state.events()); entry != end; ++entry) {
    const Share& share = *entry->second;
    // What is offered in a whole job, and that no rank takes, is not shared after all.
    if (!is_joined(share) && playback_.job.has_peers && playback_.job.outsiders.empty()) continue;
    (is_joined(share) ? joined_ : outside_).add(share.local);
    (is_joined(share) ? has_joined_signal_ : has_outside_signal_) |= share.kind == Share::Kind::SIGNAL;
    has_joined_ |= is_joined(share);
  }
}

const Share* Shares::joined_allocation() const {
  for (auto [entry, end] = by_beginning_.equal_range(playback_.state.events()); entry != end; ++entry) {
    const Share& share = *entry->second;
    if (is_joined(share) && !share.offers && share.kind != Share::Kind::VMEM) return &share;
  }
  return nullptr;
}

std::vector<const Share*> Shares::joined_by_event() const {
  std::vector<const Share*> shares;
  for (auto [entry, end] = by_sharing_.equal_range(playback_.state.events()); entry != end; ++entry)
    shares.push_back(entry->second);
  return shares;
}

// Any barrier may wait for a signal.
bool Shares::may_wait_on(const RangeSet& polled, const RangeSet& memory, bool has_signal) const {
  return has_signal || std::ranges::any_of(polled.within(), [&](Range range) { return memory.overlaps(range); });
}

bool Shares::is_decisive(schema::Check::Reader check) const {
  const Buffer* buffer = playback_.state.buffer_at(check.getAddress());
  if (!buffer || !is_joined(Range::of(check.getAddress(), check.getExpected().getSize()))) return true;
  const bool is_read_by_program = !check.getCheckpoint() && buffer->kind != schema::Allocation::Kind::LOCKED &&
                                  buffer->kind != schema::Allocation::Kind::MANAGED;
  return !check.getEarly() &&
         !playback_.job.peers_in_flight.overlaps({is_read_by_program ? now_ : round_start_, now_ + 1});
}

}  // namespace hsarr::replay
