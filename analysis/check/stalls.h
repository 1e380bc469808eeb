#pragma once

// Finds what a trace leaves waiting for ever: threads, barriers, copies, and packets beyond the last doorbell.

#include <map>
#include <unordered_set>

#include "analysis/check/findings.h"
#include "analysis/order/work_model.h"
#include "format/trace_state.h"

namespace hsarr::analysis {

class Stalls {
 public:
  // For the event that `state` is about to apply.
  void apply(Event event, const TraceState& state);

  // After the last event of an undamaged trace.
  void report(Findings& findings) const;

 private:
  struct Wait {
    uint64_t event = 0;
    std::vector<Dependency> alternatives;
  };
  struct Unrung {
    uint64_t event = 0;
    Range indices;
  };

  void apply_packet(Event event, const TraceState& state);
  void expose_signals_in(ByteView bytes, const TraceState& state);
  bool may_be_met(const Dependency& dependency) const;
  std::string describe(std::span<const Dependency> unmet) const;
  void report_wait(uint32_t thread, const Wait& wait, Findings& findings) const;
  void report_blocked(const WorkModel::Operation& operation, Findings& findings) const;

  WorkModel model_{Evidence::all};
  std::map<uint32_t, Wait> open_waits_;   // By thread.
  std::map<uint64_t, Unrung> unrung_;     // By queue.
  std::unordered_set<uint64_t> exposed_;  // Signals that a kernel, or a store through a pointer, could change.
  bool has_hostcalls_ = false;
  bool has_outsiders_ = false;
  bool succeeded_ = false;
};

}  // namespace hsarr::analysis
