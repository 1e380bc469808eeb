#include "emulator/queues/monitor.h"

#include <algorithm>

namespace hsarr::emulator {
namespace {

constexpr double kSecondsPerSignOfLife = 0.05;
constexpr uint64_t kNanosecondsPerLookAtTime = 10'000'000;  // Reading the processor time takes a system call.

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

}  // namespace

void Monitor::take(Order order) {
  using enum Order::Kind;
  question_ = order.kind == go_on || order.kind == run_freely ? std::nullopt : std::optional(order);
  hold_ = question_ ? Hold::all : order.kind == go_on ? Hold::polling : Hold::none;
  for (const auto& [id, queue] : queues_) {
    order.kind == describe ? queue->describe() : queue->look_again(order.kind == insist);
  }
}

bool Monitor::after_round(bool any_advanced) {
  if (question_ && (!any_advanced || question_->kind == Order::Kind::describe)) {
    if (question_->kind != Order::Kind::describe && renew_stale_rests()) return has_moved_ = true;
    Sighting answer = survey();
    answer.order = std::exchange(question_, std::nullopt)->number;
    answer.has_moved = std::exchange(has_moved_, false);
    send(answer);
  } else if (const uint64_t now = timestamp(); now >= next_look_at_time_) {
    next_look_at_time_ = now + kNanosecondsPerLookAtTime;
    if (thread_seconds() - reported_seconds_ >= kSecondsPerSignOfLife || faulted_page()) send({});
  }
  return false;
}

// A queue that came to rest before another changed memory may now be able to go on.
bool Monitor::renew_stale_rests() {
  std::vector<const Queue*> movers;
  for (const auto& [id, queue] : queues_) {
    if (queue->take_movement()) movers.push_back(queue.get());
  }
  for (const auto& [id, queue] : queues_) {
    if (std::ranges::count(movers, queue.get()) != std::ssize(movers)) queue->look_again(false);
  }
  return !movers.empty();
}

Sighting Monitor::survey() const {
  Sighting sighting{.motion = Motion::idle};
  std::vector<isa::AddressRange> polled;
  for (const auto& [id, queue] : queues_) {
    if (queue->waits_for_runtime()) return {.motion = Motion::idle};
    const std::optional<isa::Rest> rest = queue->rest();
    if (!rest) continue;
    if (sighting.motion != Motion::polling) sighting.motion = rest->is_stuck ? Motion::stuck : Motion::polling;
    sighting.stores |= rest->stores;
    polled.insert(polled.end(), rest->polled.begin(), rest->polled.end());
  }
  isa::normalise(polled);
  if (polled.size() > sighting.polled.size()) return sighting;
  for (const auto [address, size] : polled) sighting.polled[sighting.polled_count++] = {address, size};
  return sighting;
}

std::optional<uint64_t> Monitor::faulted_page() const {
  for (const auto& [id, queue] : queues_) {
    if (queue->faulted_page()) return queue->faulted_page();
  }
  return std::nullopt;
}

void Monitor::send(Sighting sighting) {
  const double seconds = thread_seconds();
  sighting.seconds = seconds - std::exchange(reported_seconds_, seconds);
  sighting.faulted_page = faulted_page();
  asker_.send(sighting, sighting.order != 0 ? Blocking::yes : Blocking::no);
}

}  // namespace hsarr::emulator
