#pragma once

// When each operation runs.
//
// An operation is parked until its gate is open, so it never blocks a ring, and one thread can replay many. By default
// whatever can run does, oldest first and one at a time, before the host's next step. That is deterministic, and names
// the operation at fault. Each gets a completion signal of the replayer's; the recorded one is decremented afterwards.
//
// A kernel may spin on the host or on a later kernel. One that had not finished at this point of the recording is
// overtaken when it is seen to wait: by the lookout, or else by taking long. One that had is due, and must finish.
//
// A random schedule lets later work pass what is due, for as long as the program could not have known that it was over.

#include <deque>
#include <functional>
#include <random>

#include "format/recorded_progress.h"
#include "replay/engines.h"
#include "replay/prospects.h"

namespace hsarr::replay {

class Scheduler {
 public:
  struct Listener {
    virtual ~Listener() = default;
    virtual Packet packet_for(const Operation& operation) = 0;  // Just before it starts.
    virtual void finished(const Operation& operation) = 0;
    // Whether finished() must see the operation's effects before anything else starts.
    virtual bool wants_alone(const Operation& operation) = 0;
    // Called while waiting. False if running work needs the replay to go on first.
    virtual bool serve() = 0;
  };

  Scheduler(Context& context, Engines& engines, Signals& signals, Listener& listener);

  void add(Operation operation);
  void recorded_finish(schema::Finished::Reader finished);
  void recorded_observation(schema::Observation::Reader observation);
  void abandon(uint64_t queue);  // It is about to be destroyed.

  // Call before a step of the host. Runs all that can run, or under the looser schedules, what is due.
  void catch_up() { run(context_.request.schedule == Schedule::serial ? Goal::all : Goal::due); }
  // The same before a step that touches no memory. A random schedule then runs only what the program could know of.
  void keep_order() { context_.request.schedule == Schedule::random ? run(Goal::shown) : catch_up(); }
  void run_all() { run(Goal::all); }
  // These two are for a step that may be what a due operation waits for, since the recorder can see it late.
  void run_all_or_give_way() { run(Goal::all, IfStuck::give_way); }
  void catch_up_or_give_way() {
    run(context_.request.schedule == Schedule::serial ? Goal::all : Goal::due, IfStuck::give_way);
  }
  bool has_due() const { return may_have_due_ && first_due(Goal::due); }
  // Call when the host has made a step that running work may be waiting for.
  void note_host_step(uint64_t event);
  // Takes up what has finished, without waiting.
  void poll();
  void signal_changed() {
    if (context_.request.schedule == Schedule::concurrent) run(Goal::due);
  }
  // Waits for all that can run, due or not.
  void finish() { run(Goal::end); }

  bool uses_signal(const Signal* signal) const { return signal_users_.contains(signal); }
  bool may_read_kernargs(Range range) const { return kernargs_.overlaps(range); }
  bool has_parked_user(Range range) const;  // An operation that names it, and cannot start yet.
  Operation* oldest_running();
  Range pending() const;  // From the lowest number of what is parked or running, to the highest.
  // Whether running work waits for a store to memory that the host can change unseen.
  bool waits_for_host() const;
  uint64_t unreaped_dispatches() const;  // Finished, but not yet passed to the listener.
  const RecordedProgress& progress() const { return progress_; }

  // A sentence on a parked operation that would decrement this signal, and what that waits for in turn.
  std::string explain_wait(uint64_t signal, int depth = 0) const;

  // Throws Stop if the runtime has reported a fault or a queue error.
  void check_for_error();
  Stop stop_for(const GpuError& error);

 private:
  enum class Goal { shown, due, all, end };
  enum class IfStuck { hang, give_way };
  struct Lane {
    std::deque<Operation> parked, running;
  };
  struct Choice {
    Lane* lane;
    size_t index;
  };

  void run(Goal goal, IfStuck if_stuck = IfStuck::hang);
  bool can_follow(const Operation& operation);
  std::optional<Choice> choose();
  void start(Operation parked);
  bool reap();
  void retire(Operation& operation);
  void count_signals(const Operation& operation, int change);
  bool is_due(const Operation& operation) const { return !progress_.is_unfinished(operation.number); }
  const Operation* first_due(Goal goal) const;
  void look_at_work();
  template <typename Visit>
  void for_each_front(Visit visit);
  bool work_waits();
  bool may_be_released();
  void overtake();
  void keep_waiting();
  bool is_overdue();
  Operation& blamed();
  Stop stuck();
  Stop timed_out();
  std::string explain_gate(const Operation& operation, int depth) const;

  Context& context_;
  Engines& engines_;
  Signals& signals_;
  Listener& listener_;
  RecordedProgress progress_;
  Prospects prospects_{context_};
  std::map<uint64_t, Lane> lanes_;  // By queue. Copies share lane 0, and do not wait for one another.
  size_t parked_ = 0;
  size_t running_ = 0;
  uint64_t turns_ = 0;
  uint64_t last_step_ = 0;  // The latest event that gave running work something new.
  bool may_have_due_ = false;
  unsigned fruitless_polls_ = 0;  // Reports in a row of work that only polls, and that the replay cannot help.
  bool last_wants_alone_ = false;
  std::unordered_map<const Signal*, int> signal_users_;
  RangeSet kernargs_;                               // Of the operations since nothing was last left.
  std::vector<std::unique_ptr<Signal>> abandoned_;  // The GPU may yet write to them.
  std::mt19937_64 random_;
  std::unordered_set<uint64_t> idle_sightings_;
};

}  // namespace hsarr::replay
