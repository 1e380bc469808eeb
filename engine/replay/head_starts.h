#pragma once

// Traces that begin with the same events share a saved session, so that slow work at their start runs only once.

#include <list>
#include <mutex>
#include <unordered_set>

#include "engine/replay/session.h"

namespace hsarr::engine {

class HeadStarts {
 public:
  explicit HeadStarts(Seconds worth_saving) : worth_saving_(worth_saving) {}

  // Any number of threads may call it at once, with setups that differ only in their trace.
  ReplayOutput replay(const ReplaySetup& setup);

  uint64_t taken() const { return taken_; }

 private:
  // The place before an operation, and a digest of all events before that.
  struct Milestone {
    uint64_t event, operation, digest;
  };
  struct Kept {
    uint64_t digest;
    std::shared_ptr<const Snapshot> snapshot;
  };
  struct Plan {
    std::shared_ptr<const Snapshot> start;
    uint64_t parting = 0;  // The last operation up to which an earlier trace was the same, if that is after the start.
  };

  static std::vector<Milestone> milestones_of(const std::string& path);
  Plan plan_for(const std::vector<Milestone>& milestones);
  void save(ReplaySession& session, const std::vector<Milestone>& milestones);

  std::mutex mutex_;
  std::unordered_set<uint64_t> seen_;
  std::list<Kept> kept_;  // The latest to be used comes first.
  std::atomic<Seconds> worth_saving_;
  std::atomic<uint64_t> taken_ = 0;
};

}  // namespace hsarr::engine
