#pragma once

// When each operation runs.
//
// An operation is parked until its gate is open, so it never blocks a ring, and one thread can replay many. By default
// whatever can run does, oldest first and one at a time, before the host's next step. That is deterministic, and names
// the operation at fault. Each gets a completion signal of the replayer's; the recorded one is decremented afterwards.
//
// A kernel may spin on the host or on a later kernel. One that had not finished at this point of the recording is
// overtaken when it is seen to wait: by the lookout, or else by taking long. One that had is due, and must finish.
// Work that ran beside that of other GPUs or ranks may wait for it, so where no lookout can tell, it is overtaken at
// once.
//
// A random schedule lets later work pass what is due, for as long as the program could not have known that it was over.

#include <random>

#include "replay/runtime/playback.h"
#include "replay/runtime/stop.h"
#include "replay/schedule/company.h"
#include "replay/schedule/lanes.h"
#include "replay/schedule/prospects.h"

namespace hsarr::replay {

class Scheduler {
 public:
  // Whoever carries operations out.
  struct Executor {
    virtual ~Executor() = default;
    virtual size_t capacity(uint64_t queue) = 0;               // How many packets may be in it at once.
    virtual void start(ScheduledOperation& operation) = 0;     // Leaves `done` null if it has already finished.
    virtual void finished(ScheduledOperation& operation) = 0;  // It may take `done` back.
    // Whether finished() must see the operation's effects before anything else starts.
    virtual bool wants_alone(const ScheduledOperation& operation) = 0;
    // Called while waiting. False if running work needs the replay to go on first.
    virtual bool serve() = 0;
    virtual const GpuError* error() = 0;
  };

  Scheduler(Playback& playback, Lookout& lookout, Executor& executor, Company& company);

  // For the trace's events, each once Playback::progress has it.
  void add(ScheduledOperation operation);
  void recorded_finish() { may_have_due_ = true; }
  void recorded_observation(const Signal& signal, int64_t value);
  // And this before it has: the queue is about to be destroyed.
  void abandon(uint64_t queue);

  // Call before a step of the host. Runs all that can run, or under the looser schedules, what is due.
  void catch_up() { run(goal_before_host()); }
  // The same before a step that touches no memory. A random schedule then runs only what the program could know of.
  void keep_order() { schedule_ == Schedule::random ? run(Goal::shown) : catch_up(); }
  void run_all() { run(Goal::all); }
  // These two are for a step that may be what a due operation waits for, since the recorder can see it late.
  void run_all_or_give_way() { run(Goal::all, IfStuck::give_way); }
  void catch_up_or_give_way() { run(goal_before_host(), IfStuck::give_way); }
  // For when another rank may have released the work.
  void look_again();
  // Waits for all that can run, due or not.
  void finish() { run(Goal::end); }
  // Takes up what has finished, without waiting.
  void poll();

  // Call when the host has made a step that running work may be waiting for.
  void note_host_step(uint64_t event);
  void signal_changed() {
    if (schedule_ == Schedule::concurrent) run(Goal::due);
  }

  const Lanes& lanes() const { return lanes_; }
  ScheduledOperation* oldest_running() { return lanes_.oldest_running(); }
  bool has_due() const { return may_have_due_ && first_due(Goal::due); }
  bool uses_signal(const Signal* signal) const { return signal_users_.contains(signal); }
  bool may_read_kernargs(Range range) const { return kernargs_.overlaps(range); }
  Motion motion() const { return lookout_.motion(); }
  // Whether running work waits for a store to memory that the host can change unseen.
  bool waits_for_host() const;

  // Throws Stop if the runtime has reported a fault or a queue error.
  void check_for_error();

  // With no operation left, this is all the state that matters: a random schedule goes on alike from one event.
  void reseed() { random_.seed(playback_.request.seed + playback_.state.events()); }

 private:
  // What run() is to get done. Each includes those before it.
  enum class Goal {
    shown,  // The due operations whose end the program could tell.
    due,    // Those that had finished at this point of the recording.
    all,    // All that can run, up to where it waits for the host.
    end,    // The same, but the host has nothing more to give.
  };
  enum class IfStuck { hang, give_way };

  // One call of run().
  struct Errand {
    Goal goal;
    IfStuck if_stuck;
    const ScheduledOperation* due = nullptr;  // The first that the goal covers.
    bool has_changed = true;                  // Something has started or finished since `due` was found.
    unsigned pauses = 0;                      // Since then.

    bool is_done() const { return goal <= Goal::due && !due; }
    bool may_leave_waiting_work() const { return goal != Goal::end && (!due || if_stuck == IfStuck::give_way); }
  };
  // Of the running work.
  struct Standing {
    bool is_served = true;  // Its calls to the host have been answered.
    bool waits = true;      // It needs the replay to go on, as far as can be told; or there is none.
  };
  struct Choice {
    uint64_t queue;
    size_t index;
    uint64_t number;
  };

  Goal goal_before_host() const { return schedule_ == Schedule::serial ? Goal::all : Goal::due; }
  void run(Goal goal, IfStuck if_stuck = IfStuck::hang);
  void take_stock(Errand& errand);
  Standing assess();
  bool start_another(Standing standing);
  bool leaves_work_behind(const Errand& errand, Standing standing);
  void wait(Errand& errand, Standing standing);

  bool can_follow(const ScheduledOperation& operation);
  bool has_idle_gpu(uint64_t queue) const;
  std::optional<Choice> choose(bool only_for_idle_gpus);
  void add_ready_packets(uint64_t queue, const Lane& lane, std::vector<Choice>& ready);
  void start(ScheduledOperation parked);
  bool reap();
  void count_signals(const ScheduledOperation& operation, int change);
  bool is_due(const ScheduledOperation& operation) const { return !playback_.progress.is_unfinished(operation.number); }
  const ScheduledOperation* first_due(Goal goal) const;

  void look_at_work();
  bool work_waits();
  bool may_be_released();
  void overtake();
  bool has_company(const ScheduledOperation& operation);
  bool awaits_peers();
  void keep_waiting();
  bool is_overdue();
  ScheduledOperation& blamed();
  Stop stuck();
  Stop timed_out();

  Playback& playback_;
  Lookout& lookout_;
  Executor& executor_;
  Company& company_;
  const Schedule schedule_ = playback_.request.schedule;
  Prospects prospects_{playback_};
  Lanes lanes_;
  uint64_t last_step_ = 0;  // The latest event that gave running work something new.
  bool may_have_due_ = false;
  unsigned fruitless_polls_ = 0;  // Reports in a row of work that only polls, and that the replay cannot help.
  bool last_wants_alone_ = false;
  bool is_looking_again_ = false;
  std::unordered_map<const Signal*, int> signal_users_;
  RangeSet kernargs_;                               // Of the operations since nothing was last left.
  std::vector<std::unique_ptr<Signal>> abandoned_;  // The GPU may yet write to them.
  std::mt19937_64 random_{playback_.request.seed};
  std::unordered_set<uint64_t> idle_sightings_;
};

}  // namespace hsarr::replay
