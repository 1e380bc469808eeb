#pragma once

// The one way to look on while a kernel runs. Each workgroup gets an observer of its own, which one thread at a time
// calls. What several share needs a lock, or a turn that has waited for the earlier ones. With none, nothing is slower.

#include "emulator/isa/execute/gang.h"

namespace hsarr::isa {

enum class Space : u8 { global, lds, private_memory };

// One lane's access, or a wave's by a scalar instruction.
struct Access {
  u64 pc = 0;
  unsigned thread = 0;  // Flat index in the workgroup.
  unsigned lane = 0;    // In its wave.
  Space space = Space::global;
  u64 address = 0;  // Outside global memory, an offset.
  u64 size = 0;
  bool reads = false, writes = false;
  bool is_atomic = false;   // Or coherent, as the compiler makes atomic and volatile loads and stores.
  bool is_in_reach = true;  // If not, it is about to fault, or outside global memory to be ignored.
};

// One wave's part in a matrix step, whose inputs may have reached any lane.
struct MatrixProduct {
  unsigned first_lane = 0;            // In the gang.
  std::array<unsigned, 3> registers;  // How many hold A, B and the sums.
  bool had_nan = false;               // In any of those, before the step.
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
  virtual void before(const Instruction& /*step*/, const Gang& /*gang*/) {}
  virtual void after(const Instruction& /*step*/, const Gang& /*gang*/) {}
  virtual void wait(const Instruction& /*step*/, const Gang& /*gang*/) {
  }  // Between those two, for s_waitcnt and its kin.
  virtual void product(const MatrixProduct& /*product*/) {}
  virtual void barrier() {}  // All waves have come to it or ended, and are let go.
};

// Those of one workgroup.
class Observers {
 public:
  void start(const Launch& launch);

  bool empty() const { return observers_.empty(); }
  bool see_everything() const { return see_everything_; }

  template <typename Hook, typename... Arguments>
  void tell(Hook hook, const Arguments&... arguments) const {
    for (const auto& observer : observers_) (*observer.*hook)(arguments...);
  }

  // Completes `access`, which has the size and the kind, for an address as the kernel formed it.
  void show_access(const Gang& gang, unsigned lane, u64 address, bool has_apertures, Access access) const;

 private:
  std::vector<std::unique_ptr<Observer>> observers_;
  bool see_everything_ = false;
};

bool is_observed_in_full(const Launch& launch);

}  // namespace hsarr::isa
