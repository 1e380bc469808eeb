#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "format/event.h"
#include "hsa/packet.h"

namespace hsarr::capture {

// One row, or all, of a copy's end in host-visible memory.
struct Transfer {
  Range range;
  uint64_t other_end = 0;
};

struct WatchedOperation {
  uint64_t number = 0;
  uint64_t queue = 0;  // 0 for a copy.
  uint64_t index = 0;
  bool barrier_bit = false;
  bool is_kernel = false;
  uint64_t completion = 0;
  Gate gate;  // Emptied once it has been seen open.

  uint64_t last_barrier = 0;  // The last packet of its queue, up to this one, with the barrier bit. Work sets it.
  uint32_t parts = 0;         // So many copies just before this one have no signal, and finish with it.

  uint64_t kernel_object = 0;
  Range kernargs;
  uint64_t kernarg_checksum = 0;
  std::vector<Range> uncompared;  // Of the pools that it was given.
  std::vector<Transfer> sources, destinations;
  bool discards = false;  // It leaves its destinations undefined.
};

struct Finished {
  std::vector<WatchedOperation> copies;
  std::vector<uint64_t> through, only;  // As in the trace.
  uint64_t kernels = 0;
  uint64_t first_kernel = UINT64_MAX;
};

// The operations that were submitted and are not known to have finished. It only watches: it reads completion signals
// and read indices, and never adds to the GPU's work.
class Work {
 public:
  uint64_t next_number() { return ++last_number_; }
  uint64_t last_number() const { return last_number_; }
  void add(WatchedOperation operation);
  void cancel(uint64_t copy);
  void clear();

  // These take finished operations out.
  Finished poll();
  Finished finish_copy(uint64_t number);
  Finished finish_queue(uint64_t queue);
  Finished finish_signal(uint64_t signal);

  void add_queue(uint64_t queue, const volatile uint64_t* read_index) { queues_[queue].read_index = read_index; }

  // Call before the host changes a signal, and after a poll.
  void signal_will_change(schema::SignalChange::Reader change);
  bool completes_on(uint64_t signal) const { return completions_.contains(signal); }
  bool waits_on(uint64_t signal) const { return signal != 0 && awaited_.contains(signal); }

  size_t size() const { return size_; }
  bool has_kernels() const { return kernels_ != 0; }
  uint64_t kernels_finished() const { return kernels_finished_; }
  bool is_unfinished(uint64_t queue, uint64_t number) const;  // Or an earlier one of that queue is.

  // Whether any kernel is past the barriers in front of it.
  bool kernel_may_be_running();
  bool has_closed_copy();
  // Whether the queue is stuck at a barrier that no submitted work will open.
  bool waits_for_host(uint64_t queue);
  // Whether all can finish without the host, and completion signals will then show it.
  bool will_be_seen_to_finish();

  // The copies to host-visible memory that can run before the host does anything more. The others' destinations are
  // still the host's to write.
  std::vector<const WatchedOperation*> copies_under_way();

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const auto& [handle, queue] : queues_) std::ranges::for_each(queue.operations, visit);
  }

  // Calls visit(operation) for each that cannot have started yet.
  template <typename Visit>
  void for_each_held_back(Visit visit) {
    for (auto& [handle, queue] : queues_) {
      for (WatchedOperation* closed = next_closed(queue, 0); closed; closed = next_closed(queue, closed->number)) {
        if (handle != 0) {  // A packet holds up all that follow it.
          std::for_each(place_of(queue, closed->number), queue.operations.end(), visit);
          break;
        }
        visit(*closed);
      }
    }
  }

 private:
  struct Queue {
    std::deque<WatchedOperation> operations;
    const volatile uint64_t* read_index = nullptr;
    uint64_t last_barrier = 0;
    std::set<uint64_t> gated;  // The operations whose gates have not been seen open.
  };
  struct Member {
    uint64_t queue, number;
    bool barrier_bit;
  };
  // The operations that count one signal down.
  struct Completion {
    int64_t value_if_none_finished = 0;
    std::map<uint64_t, Member> members;  // By number.
    uint64_t last_to_overtake = 0;       // The last member that may finish before the one in front of it.
  };

  std::unordered_set<uint64_t> stalled_operations();
  static std::deque<WatchedOperation>::iterator place_of(Queue& queue, uint64_t number);
  WatchedOperation* next_closed(Queue& queue, uint64_t after);  // Null if there is none.
  bool is_open(WatchedOperation& operation);
  void forget_gate(WatchedOperation& operation);
  void finish_front(Queue& queue, uint64_t end, std::span<const Member>& members, Finished& finished);
  void finish_each(Queue& queue, std::span<const Member> members, Finished& finished);
  void finish_one(uint64_t queue, uint64_t number, Finished& finished);
  void take(WatchedOperation& operation, Finished& finished);
  static void add_finished_members(uint64_t signal, const Completion& completion, std::vector<Member>& to);

  uint64_t last_number_ = 0;
  size_t size_ = 0;
  size_t kernels_ = 0;
  uint64_t kernels_finished_ = 0;
  std::map<uint64_t, Queue> queues_;
  std::unordered_map<uint64_t, Completion> completions_;
  std::set<uint64_t> deliveries_;                 // The copies that have destinations.
  std::unordered_map<uint64_t, size_t> awaited_;  // How many closed gates name each signal.
};

}  // namespace hsarr::capture
