#include "replay/schedule/prospects.h"

#include "model/progress.h"

namespace hsarr::replay {

void Prospects::read_trace() {
  using enum Step::Kind;
  if (std::exchange(has_read_, true)) return;
  Progress progress;
  std::unordered_map<uint64_t, uint64_t> agents;  // By queue.
  uint64_t number = 0;
  for (const Event event : playback_.trace.events()) {
    if (event.isWrite() && event.getWrite().getWriter() != schema::Write::Writer::DEVICE) {
      const auto write = event.getWrite();
      steps_.push_back({number, has_unknown_writer(write) ? late_store : store,
                        Range::of(write.getAddress(), write.getData().getSize())});
    } else if (event.isChangeSignal()) {
      steps_.push_back({number, signal});
    } else if (event.isCopy()) {
      steps_.push_back({number, copy, span_of(event.getCopy(), event.getCopy().getDestination())});
    } else if (event.isPacket()) {
      steps_.push_back({number, packet, {}, event.getPacket().getQueue(), agents[event.getPacket().getQueue()]});
    } else if (event.isCreateQueue()) {
      agents[event.getCreateQueue().getHandle()] = event.getCreateQueue().getAgent();
    }
    if (progress.apply(event)) {
      for (const uint64_t operation : progress.just_finished()) ends_.emplace(operation, number);
    }
    ++number;
  }
}

bool Prospects::finishes(uint64_t operation) {
  read_trace();
  return ends_.contains(operation);
}

bool Prospects::meets_other_gpu(uint64_t operation, uint64_t queue) {
  if (last_meeting_.first == operation) return last_meeting_.second;
  const uint64_t end = finishes(operation) ? ends_[operation] : UINT64_MAX, agent = playback_.state.agent_of(queue);
  const auto first = std::ranges::lower_bound(steps_, playback_.state.events(), {}, &Step::event);
  const bool meets =
      std::any_of(first, std::ranges::upper_bound(first, steps_.end(), end, {}, &Step::event),
                  [&](const Step& step) { return step.kind == Step::Kind::packet && step.agent != agent; });
  last_meeting_ = {operation, meets};
  return meets;
}

bool Prospects::may_release(uint64_t operation, const RangeSet& polled, const std::set<uint64_t>& busy_queues) {
  using enum Step::Kind;
  const uint64_t now = playback_.state.events();
  if (last_release_.first == operation && now <= last_release_.second) return true;
  const uint64_t end = finishes(operation) ? ends_[operation] : UINT64_MAX;
  // Signals lie outside the trace's buffers.
  const bool polls_signal =
      std::ranges::any_of(polled.within(), [&](Range range) { return !playback_.state.buffer_at(range.begin); });
  for (auto step = std::ranges::lower_bound(steps_, now, {}, &Step::event); step != steps_.end(); ++step) {
    if (step->event > end && step->kind != late_store && step->kind != signal) return false;
    const bool releases = step->kind == packet   ? !busy_queues.contains(step->queue)
                          : step->kind == signal ? polls_signal || polled.empty()
                                                 : polled.overlaps(step->stored) || polled.empty();
    if (!releases) continue;
    last_release_ = {operation, step->event};
    return true;
  }
  return false;
}

}  // namespace hsarr::replay
