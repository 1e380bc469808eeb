#pragma once

#include <emmintrin.h>

#include <functional>
#include <thread>

namespace hsarr::isa {

// Runs `work` on this thread and on up to `threads - 1` others, and returns when all are done. The others may join
// late or never, so each call of `work` should take whatever there is left to do.
void share_work(unsigned threads, const std::function<void()>& work);

template <typename Condition>
void spin_until(Condition condition) {
  constexpr unsigned kSpinsBeforeYielding = 200;
  for (unsigned spins = 0; !condition(); ++spins) {
    if (spins < kSpinsBeforeYielding) {
      _mm_pause();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace hsarr::isa
