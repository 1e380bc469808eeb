#include "engine/replay/head_starts.h"

#include <capnp/message.h>

#include <ranges>

#include "base/debug_log.h"
#include "format/trace_reader.h"
#include "model/submission.h"

namespace hsarr::engine {
namespace {

constexpr size_t kMostMilestones = 4096, kMostSeen = 64 * kMostMilestones;
constexpr size_t kMostKept = 4;  // Each holds all of a replay's memory, in a temporary file.

template <typename Work>
Seconds time_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

}  // namespace

std::vector<HeadStarts::Milestone> HeadStarts::milestones_of(const std::string& path) {
  std::vector<Milestone> milestones;
  TraceReader trace(path);
  for (uint64_t number = 0, digest = 0; const Event event : trace.events()) {
    if (is_submission(event)) milestones.push_back({number, operation_of(event), digest});
    if (milestones.size() == kMostMilestones) break;
    const kj::Array<capnp::word> words = capnp::canonicalize(event);
    digest = checksum_of(view(words.asBytes()), digest);
    ++number;
  }
  return milestones;
}

HeadStarts::Plan HeadStarts::plan_for(const std::vector<Milestone>& milestones) {
  const std::lock_guard lock(mutex_);
  if (seen_.size() > kMostSeen) seen_.clear();
  Plan plan;
  for (const Milestone& milestone : milestones | std::views::reverse) {
    if (const auto kept = std::ranges::find(kept_, milestone.digest, &Kept::digest); kept != kept_.end()) {
      kept_.splice(kept_.begin(), kept_, kept);
      plan.start = kept->snapshot;
      break;
    }
    if (!seen_.insert(milestone.digest).second && plan.parting == 0) plan.parting = milestone.operation;
  }
  return plan;
}

void HeadStarts::save(ReplaySession& session, const std::vector<Milestone>& milestones) {
  std::optional<Snapshot> snapshot;
  const Seconds cost = time_of([&] { snapshot = session.save(); });
  worth_saving_ = std::max(worth_saving_.load(), 4 * cost);
  const auto place = std::ranges::find(milestones, session.position().event, &Milestone::event);
  if (!snapshot || place == milestones.end()) return;
  const std::lock_guard lock(mutex_);
  kept_.push_front({place->digest, std::make_shared<const Snapshot>(std::move(*snapshot))});
  if (kept_.size() > kMostKept) kept_.pop_back();
}

ReplayOutput HeadStarts::replay(const ReplaySetup& setup) {
  const std::vector<Milestone> milestones = milestones_of(setup.request.trace);
  const auto [start, parting] = plan_for(milestones);
  ReplaySession session(setup, start.get());
  if (start) {
    debug_log("minimize: a trial starts from the session that was saved at event {}", start->saved.position.event);
    ++taken_;
  }
  if (parting != 0 && time_of([&, parting = parting] { session.step_to(parting); }) >= worth_saving_.load())
    save(session, milestones);
  return session.finish();
}

}  // namespace hsarr::engine
