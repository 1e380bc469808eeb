#include "engine/regression/measurement.h"

#include <fmt/core.h>

#include "base/text.h"
#include "engine/replay/doubts.h"
#include "hsa/kernel_names.h"

namespace hsarr::engine {
namespace {

std::string kind_and_place(const Finding& failure) {
  if (failure.dispatch) return fmt::format("{} in dispatch {}", name(failure.kind), *failure.dispatch);
  return failure.event ? fmt::format("{} at event {}", name(failure.kind), *failure.event) : name(failure.kind);
}

}  // namespace

void Measurement::add(const replay::Result& result) {
  outcome = name(result.outcome);
  failure = result.failure ? kind_and_place(*result.failure) : "";
  digest = replays == 0 || digest == result.digest ? result.digest : "";
  supplied_bytes = std::max(supplied_bytes, uncomputed_bytes(result));
  tolerated_statuses.insert(result.tolerated_statuses.begin(), result.tolerated_statuses.end());
  ++replays;

  // Several code objects may each have a kernel of one name.
  std::map<std::string, replay::KernelTime> totals;
  for (const replay::KernelTime& time : result.kernel_times) {
    totals[time.kernel].dispatches += time.dispatches;
    totals[time.kernel].seconds += time.seconds;
  }
  for (const auto& [kernel, time] : totals) {
    TimeSpread& spread = kernels.emplace(kernel, TimeSpread{time.dispatches, time.seconds, time.seconds}).first->second;
    spread.fastest = std::min(spread.fastest, time.seconds);
    spread.slowest = std::max(spread.slowest, time.seconds);
  }
}

std::vector<std::string> changed_results(const Measurement& before, const Measurement& now, bool exact) {
  if (before.failure != now.failure) {
    return {
        fmt::format("it fails in another way: {}, where the baseline has {}", now.failure, printable(before.failure))};
  }
  // How far a replay gets beside a fault or a hang is a matter of timing.
  if (now.outcome == "fault" || now.outcome == "hang") return {};

  std::vector<std::string> changes;
  if (exact && !before.digest.empty() && before.digest != now.digest) {
    changes.push_back(now.digest.empty() ? "its results now vary from one replay to the next"
                                         : fmt::format("its results changed: digest {}, where the baseline has {}",
                                                       now.digest, printable(before.digest)));
  }
  for (const std::string& status : now.tolerated_statuses) {
    if (!before.tolerated_statuses.contains(status)) changes.push_back(status + ", which it did not in the baseline");
  }
  if (now.supplied_bytes > before.supplied_bytes) {
    changes.push_back(fmt::format("{} bytes came from the trace, up from {}: a kernel may no longer write them",
                                  now.supplied_bytes, before.supplied_bytes));
  }
  return changes;
}

std::vector<std::string> slowdowns(const Measurement& before, const Measurement& now, const Threshold& threshold) {
  std::vector<std::string> slower;
  for (const auto& [kernel, time] : now.kernels) {
    const auto found = before.kernels.find(kernel);
    if (found == before.kernels.end() || found->second.dispatches != time.dispatches) continue;
    const double was = found->second.slowest;
    const double noise = threshold.seconds + threshold.seconds_per_dispatch * time.dispatches;
    if (time.fastest - was <= std::max(noise, was * threshold.percent / 100)) continue;
    slower.push_back(
        fmt::format("slower: {} took {:.3f} ms at best in {} replays, and {:.3f} ms at worst in the baseline",
                    shown_name(kernel), time.fastest * 1e3, now.replays, was * 1e3));
  }
  return slower;
}

}  // namespace hsarr::engine
