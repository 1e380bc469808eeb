#include "replay/schedule/lanes.h"

namespace hsarr::replay {

void Lanes::park(ScheduledOperation operation) {
  Lane& lane = lanes_[operation.queue];
  lane.parked.push_back(std::move(operation));
  ++parked_;
}

ScheduledOperation Lanes::unpark(uint64_t queue, size_t index) {
  auto& parked = lanes_.at(queue).parked;
  ScheduledOperation operation = std::move(parked[index]);
  parked.erase(parked.begin() + index);
  --parked_;
  return operation;
}

ScheduledOperation& Lanes::add_running(ScheduledOperation operation) {
  Lane& lane = lanes_[operation.queue];
  operation.turn = ++turns_;
  ++running_;
  return lane.running.emplace_back(std::move(operation));
}

bool Lanes::reap(const std::function<void(ScheduledOperation&)>& retire) {
  const size_t before = running_;
  for (auto& [queue, lane] : lanes_) {
    for (auto next = lane.running.begin(); next != lane.running.end();) {
      if (!next->done || next->done->value() <= 0) {
        ScheduledOperation operation = std::move(*next);
        next = lane.running.erase(next);
        --running_;
        if (queue != 0 && !lane.running.empty()) lane.running.front().turn = ++turns_;
        retire(operation);
      } else if (++next != lane.running.end() && queue != 0 && next->packet.has_barrier_bit()) {
        break;
      }
    }
  }
  return running_ != before;
}

Lane Lanes::remove(uint64_t queue) {
  Lane lane = std::move(lanes_.extract(queue).mapped());
  parked_ -= lane.parked.size();
  running_ -= lane.running.size();
  return lane;
}

ScheduledOperation* Lanes::oldest_running() {
  ScheduledOperation* oldest = nullptr;
  for (auto& [queue, lane] : lanes_) {
    if (lane.running.empty()) continue;
    if (!oldest || lane.running.front().number < oldest->number) oldest = &lane.running.front();
  }
  return oldest;
}

bool Lanes::has_parked_user(Range range) const {
  for (const auto& [queue, lane] : lanes_) {
    for (const ScheduledOperation& operation : lane.parked) {
      if (std::ranges::any_of(operation.named, [&](Range named) { return named.overlaps(range); })) return true;
    }
  }
  return false;
}

Range Lanes::pending() const {
  Range numbers{UINT64_MAX, 0};
  for (const auto& [queue, lane] : lanes_) {
    for (const auto* operations : {&lane.running, &lane.parked}) {
      if (operations->empty()) continue;
      numbers = {std::min(numbers.begin, operations->front().number),
                 std::max(numbers.end, operations->back().number + 1)};
    }
  }
  return numbers;
}

uint64_t Lanes::unreaped_dispatches() const {
  uint64_t count = 0;
  for (const auto& [queue, lane] : lanes_) {
    count += std::ranges::count_if(lane.running, [](const ScheduledOperation& operation) {
      return operation.dispatch && operation.done && operation.done->peek() <= 0;
    });
  }
  return count;
}

}  // namespace hsarr::replay
