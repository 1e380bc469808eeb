#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace hsarr {

// For polling work that may take microseconds or minutes: each pause is a little longer than the last.
class Patience {
 public:
  bool has_lasted(std::chrono::milliseconds limit) const { return std::chrono::steady_clock::now() - started_ > limit; }

  void pause() {
    std::this_thread::sleep_for(pause_);
    pause_ = std::min(pause_ * 5 / 4, kLongestPause);
  }

 private:
  static constexpr std::chrono::microseconds kLongestPause{2000};

  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::chrono::microseconds pause_{10};
};

}  // namespace hsarr
