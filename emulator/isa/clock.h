#pragma once

// Time as a kernel sees it. It follows from what the kernel did, so that clocks read the same in every run.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>

#include "emulator/isa/numbers.h"

namespace hsarr::isa {

// An instruction takes one tick of the real-time clock.
constexpr u64 kTicksPerSecond = 100'000'000;
constexpr u64 kCyclesPerTick = 17;
constexpr u64 kCyclesPerSecond = kCyclesPerTick * kTicksPerSecond;

// Each workgroup has its own.
class Clock {
 public:
  u64 ticks() const { return ticks_; }
  void advance(u64 ticks) { ticks_ += ticks; }

  // A loop that watches the clock is slower on the host than the time that its instructions count for. So a reading
  // takes longer, up to a few microseconds, the more there have been.
  u64 read() {
    constexpr u64 kReadingsPerExtraTick = 8, kMostExtraTicks = 256;
    advance(std::min(readings_++ / kReadingsPerExtraTick, kMostExtraTicks));
    return ticks_;
  }

 private:
  u64 ticks_ = 0;
  u64 readings_ = 0;
};

// Keeps a dispatch that waits for a time in step with the host's clock. It says when to run, never what to run.
class Pace {
 public:
  using HostClock = std::chrono::steady_clock;

  // For each turn that kept time, on any thread.
  void note_turn(u64 ticks) {
    for (u64 longest = longest_turn_; longest < ticks && !longest_turn_.compare_exchange_weak(longest, ticks);) {
    }
  }

  void end_round() {
    if (longest_turn_ == 0) return due_.reset();
    const auto now = HostClock::now();
    due_ = std::max(due_.value_or(now), now - kMostLag) + Ticks(longest_turn_.exchange(0));
  }

  bool is_early() const { return due_ && HostClock::now() + kMostLead < *due_; }
  bool is_late() const { return due_ && HostClock::now() > *due_; }

 private:
  using Ticks = std::chrono::duration<i64, std::ratio<1, kTicksPerSecond>>;
  static constexpr std::chrono::microseconds kMostLead{100};
  static constexpr std::chrono::milliseconds kMostLag{10};  // Enough to make up for a queue's longest nap.

  std::atomic<u64> longest_turn_ = 0;
  std::optional<HostClock::time_point> due_;  // Of the next round.
};

}  // namespace hsarr::isa
