#pragma once

// What a replay must know of a whole trace before it starts.

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "format/trace_reader.h"
#include "model/rank.h"

namespace hsarr::replay {

inline bool reserves_addresses(const Function& function) {
  return function.id == FunctionId::hsa_amd_vmem_address_reserve ||
         function.id == FunctionId::hsa_amd_vmem_address_reserve_align;
}

struct RefusedAllocation {
  uint64_t pool = 0;
  uint64_t size = 0;
};
std::optional<RefusedAllocation> refused_allocation(Event event);

// A program that was killed sooner than this after its last action may just have been busy.
constexpr uint64_t kStuckMicroseconds = 250'000;

struct RecordedFailure {
  schema::Failure::Kind kind{};
  uint64_t address = 0;
  uint32_t code = 0;
};

struct Survey {
  explicit Survey(TraceReader& trace);  // Throws Error for an event that is wrong in itself.

  RangeSet addresses;  // All that the trace will need.
  RangeSet contested;  // Where it has bytes of unknown writer, or early checks.
  // The contested memory to look at after each operation, to tell the changes of those that were in flight when the
  // recorder looked there from the changes of the others.
  std::unordered_map<uint64_t, RangeSet> looks;
  std::unordered_set<uint64_t> cancelled;
  std::unordered_set<uint64_t> working_agents;
  std::unordered_set<uint64_t> awaited_signals;
  std::unordered_set<uint64_t> allocation_sizes;  // Also of those that failed.
  std::map<std::string, std::string> environment;
  bool starts_late = false;  // From a snapshot, as a trimmed or windowed trace does.
  bool has_xnack = false;    // Kernels could use any memory of the process.

  Rank rank;
  uint64_t dispatches = 0;

  std::optional<RecordedFailure> failure;
  schema::End::How ending = schema::End::How::LOST;
  uint32_t ending_code = 0;
  uint64_t end_time = 0;
  uint64_t events = 0;

  std::vector<std::string> remarks;
  std::string unseen;  // Why a failure that was not recorded would prove nothing.

  bool crashed_on_host() const;

  // Whether something outside cut the program short, as one does to a program that hangs.
  bool was_interrupted() const;

 private:
  void take(Event event);
  void need(uint64_t address, uint64_t size);
  void need_block_around(schema::Allocation::Reader shared);
  void follow_work(Event event);
  void tell_apart(const RangeSet& operations, Range memory);
  void contest(Range range);

  Progress progress_;
  RangeSet unfinished_, just_finished_;  // The numbers of operations.
  std::map<uint64_t, uint64_t> agent_by_pool_;
};

}  // namespace hsarr::replay
