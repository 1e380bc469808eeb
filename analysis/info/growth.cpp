#include "analysis/info/growth.h"

#include <algorithm>

namespace hsarr::analysis {

void GrowthWatch::add_dispatch(MemoryUse use, bool is_new_kernel) {
  Step step{dispatches_++, is_new_kernel, use};
  for (; !steps_.empty() && steps_.back().use.bytes() >= use.bytes(); steps_.pop_back()) {
    step = {steps_.back().dispatch, steps_.back().for_new_kernel, use};
  }
  steps_.push_back(step);
}

std::optional<Growth> GrowthWatch::growth() const {
  constexpr ptrdiff_t kFewestLeaks = 2, kFewestSteps = 8;
  if (dispatches_ < 2) return std::nullopt;
  const uint64_t middle = dispatches_ / 2 - 1;
  const auto later = std::ranges::upper_bound(steps_, middle, {}, &Step::dispatch);
  ptrdiff_t leaks = 0;
  for (auto step = later; step != steps_.end(); ++step) {
    leaks += !step->for_new_kernel && step->use.buffers > std::prev(step)->use.buffers;
  }
  const MemoryUse from = std::prev(later)->use, to = steps_.back().use;
  // Without buffers that are left behind by work that was done before, it takes many steps that add up to something.
  const bool adds_up = to.buffers > from.buffers || to.bytes() - from.bytes() > from.bytes() / 4;
  if (leaks < kFewestLeaks && (steps_.end() - later < kFewestSteps || !adds_up)) return std::nullopt;
  return Growth{middle, from, to, (to.bytes() - from.bytes()) / (dispatches_ - 1 - middle)};
}

}  // namespace hsarr::analysis
