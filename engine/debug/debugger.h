#pragma once

// A place in a history, a thread that is in focus there, and the ways to move. A move that throws has changed nothing.

#include "engine/debug/breakpoints.h"

namespace hsarr::engine {

enum class Stride : uint8_t {
  instruction,
  instruction_over_calls,
  line,
  line_over_calls,
  out_of_frame,
};

struct Arrival {
  enum class Reason : uint8_t { step, breakpoint, watch, finding, failure, start, end, interrupted };

  Reason reason = Reason::step;
  unsigned breakpoint = 0;
  std::vector<std::string> remarks;
  const Finding* finding = nullptr;
};

class Debugger {
 public:
  explicit Debugger(HistoryOptions options);  // Throws Error if no instruction ran.

  History& history() { return history_; }
  Breakpoints& breakpoints() { return breakpoints_; }
  const Whereabouts& whereabouts() const { return here_; }
  const Launched& dispatch() const { return history_.dispatches()[here_.position.dispatch]; }

  // It is good until the next move.
  ThreadView view();
  ThreadView view_of(Focus focus);
  void select_frame(size_t depth) { depth_ = depth; }

  Arrival run(Direction direction);
  Arrival step(Stride stride, Direction direction);

  void go_to_dispatch(size_t dispatch);
  // True if it had to move in time, since that thread was not running.
  bool focus_on(const std::optional<Coordinates>& workgroup, const std::optional<Coordinates>& thread);

 private:
  struct Stop {
    Whereabouts where;
    Arrival arrival;
    size_t depth = 0;
    bool is_fresh = false;  // What is about to run there has not been taken for a breakpoint yet.
  };
  class Stepper;

  Arrival arrive(Stop stop);
  Stop stop_for(const Hit& hit, Position position, Direction direction);
  Stop at_start_of(size_t dispatch, Arrival arrival = {});
  Stop at_end();
  std::optional<Stop> search(size_t dispatch, std::optional<isa::Moment> from, Direction direction);
  std::vector<Stop> marks_in(size_t dispatch, Direction direction);
  std::optional<Stop> change_before(size_t dispatch);
  size_t last_dispatch() const { return history_.failing_dispatch().value_or(history_.dispatches().size() - 1); }

  History history_;
  Breakpoints breakpoints_{history_};
  Whereabouts here_;
  Focus wanted_;      // Stepping into a dispatch takes this thread, if that has it.
  size_t depth_ = 0;  // Of the selected frame, or 0 for the user's innermost.
  bool is_fresh_ = true;
  std::map<const Finding*, std::optional<isa::Moment>> moments_of_findings_;
};

}  // namespace hsarr::engine
