#pragma once

// Finds what a trace leaves waiting for ever: threads, barriers, copies, and packets beyond the last doorbell.

#include <unordered_set>

#include "analysis/check/findings.h"
#include "model/hostcall_listeners.h"
#include "model/open_waits.h"
#include "model/order/work_model.h"
#include "model/trace_state.h"

namespace hsarr::analysis {

class Stalls {
 public:
  explicit Stalls(TraceReader& trace) : listeners_(trace) {}

  // For the event that `state` is about to apply.
  void apply(Event event, const TraceState& state);

  // After the last event of an undamaged trace.
  void report(Findings& findings) const;

 private:
  void expose_signals_in(ByteView bytes, const TraceState& state);
  bool may_be_met(const Dependency& dependency) const;
  std::string describe(std::span<const Dependency> unmet) const;
  void report_wait(uint32_t thread, const OpenWaits::Wait& wait, Findings& findings) const;
  void report_blocked(const WorkModel::Node& operation, Findings& findings) const;

  WorkModel model_{Evidence::all};
  OpenWaits waits_;
  HostcallListeners listeners_;
  std::unordered_set<uint64_t> exposed_;  // Signals that a kernel, or a store through a pointer, could change.
  bool has_outsiders_ = false;
  bool succeeded_ = false;
};

}  // namespace hsarr::analysis
