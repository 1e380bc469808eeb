#pragma once

// The one way to look on while a kernel runs. Each workgroup gets an observer of its own, which one thread at a time
// calls. What several share needs a lock, or a turn that has waited for the earlier ones. With none, nothing is slower.

#include "emulator/isa/decode/dataflow.h"
#include "emulator/isa/execute/kernel.h"
#include "emulator/isa/execute/workgroup_image.h"

namespace hsarr::isa {

struct AccessKind {
  u64 size = 0;                        // For each lane.
  bool reads = false, writes = false;  // Both, for an atomic.
  bool is_coherent = false;            // It passes the nearest caches by, as atomic and volatile loads do.
  std::optional<u16> first_register;   // Of the data, if that goes straight between registers and memory.
};

using WaveAddresses = std::array<u64, 64>;

// What one wave does to one kind of memory. A scalar instruction counts as lane 0, and an atomic comes lane by lane.
struct Access : AccessKind {
  const Gang& gang;
  const WaveView& wave;
  Space space;
  u64 lanes;
  const WaveAddresses& addresses;  // Outside global memory, offsets.

  bool is_atomic() const { return reads && writes; }
  unsigned first_lane() const { return std::countr_zero(lanes); }
  AddressRange extent() const;
  // Null if they are out of reach: then the lane is about to fault, or outside global memory to be ignored.
  const std::byte* bytes_of(unsigned lane) const;
};

// An instruction, or part of one, in the gang that runs it.
struct Step {
  const Instruction& in;
  const Dataflow& flow;
  const Gang& gang;

  Place place(unsigned thread) const;
  // Tells apart the uses of an instruction in a function that is called from several places.
  u64 site(const WaveView& wave) const;
};

struct SpecialValues {
  bool has_nan = false, has_infinity = false;
};

// One wave's part in a matrix step, whose inputs may have reached any lane.
struct MatrixProduct {
  unsigned first_lane = 0;  // In the gang.
  SpecialValues inputs;
};

class Observer {
 public:
  virtual ~Observer() = default;

  // Under any Observation::Detail. An access is shown before it is made.
  virtual void access(const Access& /*access*/) {}
  virtual void fence() {}
  virtual void inexact(const Instruction& /*step*/, Inexact::Cause /*cause*/) {}
  virtual void end_turn() {}  // The workgroup may never get another.

  // Only under Detail::everything, where the gang's registers can be read as they are. A packed or dual-issue
  // instruction is several steps with one pc. A step that faults has no after().
  virtual void before(const Step& /*step*/) {}
  virtual void after(const Step& /*step*/) {}
  virtual void product(const MatrixProduct& /*product*/) {}
  virtual void barrier(Turn& /*turn*/) {}  // All waves have come to it or ended, and are let go.
};

// Those of one workgroup.
class Observers {
 public:
  void start(const Workgroup& group);
  void replace_with(Observer* guest);  // Which sees everything, and may be null.

  bool empty() const { return observers_.empty(); }
  bool see_everything() const { return see_everything_; }

  template <typename Hook, typename... Arguments>
  void tell(Hook hook, Arguments&&... arguments) const {
    for (Observer* observer : observers_) (*observer.*hook)(arguments...);
  }

  // Empty unless they are followed.
  std::span<const u64> calls_of(unsigned wave) const { return calls_[wave].pcs; }
  const CallStack& call_stack(unsigned wave) const { return calls_[wave]; }
  CallStack& call_stack(unsigned wave) { return calls_[wave]; }
  bool follow_calls() const { return follow_calls_; }
  void note_jump(const Gang& gang, Dataflow::Unit jump, u64 from);

  // These take addresses as the kernel formed them. The first is for one lane of the gang.
  void show_access(const Gang& gang, unsigned lane, u64 address, bool has_apertures, const AccessKind& kind) const;
  void show_access(const Gang& gang, const WaveView& wave, u64 lanes, WaveAddresses& addresses, bool has_apertures,
                   const AccessKind& kind) const;

 private:
  std::vector<std::unique_ptr<Observer>> owned_;
  std::vector<Observer*> observers_;
  bool see_everything_ = false, follow_calls_ = false;
  std::array<CallStack, kMostThreads / kChunk> calls_;
};

bool is_observed_in_full(const Launch& launch);

}  // namespace hsarr::isa
