#include "replay/verify/watch.h"

#include <fmt/format.h>

namespace hsarr::replay {
namespace {

constexpr size_t kMaxWatchFindings = 10'000;
constexpr size_t kWatchedBytesShown = 16;

}  // namespace

void Watch::look(const ScheduledOperation* operation) {
  if (!memory_.holds(Range::of(range_.begin, 1))) return;
  const Bytes before = std::exchange(watched_, memory_.read(range_));
  std::vector<Finding>& findings = playback_.result.findings;
  if (before.empty() || before == watched_ || findings.size() == kMaxWatchFindings) return;
  const size_t offset = std::ranges::mismatch(before, watched_).in1 - before.begin();
  const auto shown = [&](ByteView bytes) {
    return fmt::format("{:02x}",
                       fmt::join(bytes.subspan(offset, std::min(bytes.size() - offset, kWatchedBytesShown)), " "));
  };
  const uint64_t event = playback_.state.events();
  const std::string message = fmt::format(
      "{} changed {} from {} to {}", operation ? operation->describe() : fmt::format("the host (event {})", event),
      playback_.state.describe(range_.begin + offset), shown(before), shown(watched_));
  Finding& finding = findings.emplace_back(operation ? operation->failure(FindingKind::write, message)
                                                     : Finding{FindingKind::write, message});
  finding.address = range_.begin + offset;
  if (!operation) finding.event = event;
}

}  // namespace hsarr::replay
