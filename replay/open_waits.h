#pragma once

#include "replay/hostcalls.h"
#include "replay/scheduler.h"

namespace hsarr::replay {

// Follows what each thread waits for, to find the wait that a program was stuck in when it was ended.
class OpenWaits {
 public:
  explicit OpenWaits(const Hostcalls& hostcalls) : hostcalls_(hostcalls) {}

  void take(Event event, uint64_t number);

  // Call when the trace has ended and all work has drained.
  std::optional<Failure> find_hang(const Survey& survey, const Signals& signals, const Scheduler& scheduler) const;

  // A clause on a wait that is not met, for a hang that is the GPU's; or nothing.
  std::string describe_first(const Signals& signals) const;

 private:
  struct Wait {
    std::vector<Dependency> conditions;  // One is enough.
    uint64_t event = 0;
    uint64_t first_time = 0;
    uint64_t last_time = 0;
    bool blocked = false;  // Else the thread polls.
  };
  struct Unrung {
    uint64_t first_index = 0;
    uint64_t count = 0;
  };

  void wait(Event event, uint64_t number, std::vector<Dependency> conditions, bool blocked);
  std::vector<uint32_t> unmet(const Signals& signals) const;  // Threads.
  static std::string describe(uint32_t thread, const Wait& wait, const Signals& signals);

  const Hostcalls& hostcalls_;  // Its listener waits for ever by design.
  std::map<uint32_t, Wait> waits_;
  std::map<uint64_t, Unrung> unrung_;  // By queue.
  uint64_t last_action_time_ = 0;
};

}  // namespace hsarr::replay
