#pragma once

// Finds the wait that a program was stuck in when it was ended, and that the replay does not meet either.

#include "model/hostcall_listeners.h"
#include "model/open_waits.h"
#include "replay/runtime/signals.h"
#include "replay/schedule/lanes.h"

namespace hsarr::replay {

class HostHang {
 public:
  HostHang(const OpenWaits& waits, const HostcallListeners& listeners, const Signals& signals)
      : waits_(waits), listeners_(listeners), signals_(signals) {}

  // Call when the trace has ended and all work has drained.
  std::optional<Finding> find(const Survey& survey, const Lanes& lanes) const;

  // A clause on a wait that is not met, for a hang that is the GPU's.
  std::optional<std::string> describe_first() const;

 private:
  std::vector<uint32_t> unmet() const;  // Threads.
  std::string describe(uint32_t thread) const;

  const OpenWaits& waits_;
  const HostcallListeners& listeners_;  // They wait for ever by design.
  const Signals& signals_;
};

}  // namespace hsarr::replay
