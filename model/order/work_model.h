#pragma once

// Runs a trace's operations in the abstract, each as soon as its queue and its signals allow, and notes what each
// one had to wait for. It holds only live objects and operations that cannot start yet.

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "model/order/signal_model.h"
#include "model/progress.h"

namespace hsarr {

enum class Evidence {
  // Also whatever any thread had seen finish before an operation was submitted. The program's own locks are not in a
  // trace, so this is the order that the program may have relied on.
  all,
  // Only what would hold with any timing: barrier bits among one thread's packets, dependencies, and the waits and
  // blocking copies of the submitting thread.
  enforced,
};

class WorkModel {
 public:
  struct Node {
    uint64_t number = 0;
    uint64_t event = 0;
    uint64_t queue = 0;  // 0 for a copy.
    uint64_t completion = 0;
    Gate gate;
    bool has_barrier_bit = false;
    bool is_barrier = false;
    PlaceSet earlier;  // What has finished before it starts.
    uint64_t place = 0;
  };
  using StartListener = std::function<void(const Node&)>;

  explicit WorkModel(Evidence evidence, StartListener on_start = {})
      : evidence_(evidence), on_start_(std::move(on_start)) {}

  void apply(Event event);

  const Progress& progress() const { return progress_; }
  const SignalModel* signal(uint64_t handle) const;
  PlaceSet& known_to(uint32_t thread);  // What has finished before the thread's next step.

  // The operations that wait for a signal that nothing so far will set, in trace order. Others may be queued behind.
  std::vector<const Node*> blocked() const;
  bool is_waiting(uint64_t operation) const { return line_of_waiting_.contains(operation); }

 private:
  // Operations that start in order: a queue's packets, or one copy.
  struct Line {
    std::deque<Node> waiting;
    PlaceSet before_next;
    PlaceSet finished;
    std::optional<size_t> lane;
  };
  // A queue and, where threads count apart, the thread; or 0 and a copy's number.
  using LineKey = std::pair<uint64_t, uint64_t>;

  struct Thread {
    PlaceSet known;
    bool waiting = false;
    PlaceSet blocking_copy;  // Finished by the thread's next event.
    uint64_t last_copy_signal = 0;
  };

  void submit_packet(Event event);
  void submit_copy(Event event);
  void cancel(uint32_t thread, uint64_t operation);
  void observe(uint32_t thread, schema::Observation::Reader observation);
  void destroy_queue(uint64_t handle);
  void force(uint64_t operation);

  void enqueue(LineKey key, Node operation);
  void wake(uint64_t signal);
  void run_ready();
  bool pass_gate(Node& operation, LineKey key);
  std::optional<PlaceSet> known_when_any(std::span<const Dependency> alternatives) const;
  void run_first(Line& line);
  uint64_t next_place(Line& line, const Node& operation);
  size_t copy_lane(const PlaceSet& earlier);
  size_t new_lane();

  Evidence evidence_;
  StartListener on_start_;
  uint64_t events_ = 0;
  Progress progress_;
  std::unordered_map<uint32_t, Thread> threads_;
  std::unordered_map<uint64_t, SignalModel> signals_;
  std::unordered_set<uint64_t> soft_queues_;
  std::map<LineKey, Line> lines_;
  std::unordered_map<uint64_t, LineKey> line_of_waiting_;     // By operation.
  std::unordered_map<uint64_t, std::set<LineKey>> sleepers_;  // By signal.
  std::vector<LineKey> ready_;

  // A lane is a run of places, kept as the next to give out.
  std::vector<uint64_t> lanes_;
  std::vector<size_t> copy_lanes_;
  std::vector<size_t> spare_lanes_;
};

}  // namespace hsarr
