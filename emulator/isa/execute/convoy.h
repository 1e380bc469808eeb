#pragma once

// Workgroups of one wave that share one set of rows, so that each instruction serves them all. This changes nothing but
// speed: a convoy leaves memory as its workgroups would one after the other, or else gives up and leaves no trace.

#include <atomic>

#include "emulator/isa/execute/code.h"
#include "emulator/isa/execute/ledger.h"
#include "emulator/isa/execute/thread_ids.h"

namespace hsarr::isa {

class Convoy {
 public:
  // How many of the kernel's workgroups make one, or 0 if they cannot.
  static unsigned size_for(const Kernel& kernel);

  // Runs the workgroups from `first` on to their end. Gives how many instructions that took, or 0 if it gave up.
  u64 run(const Kernel& kernel, u64 first, MemoryView& memory, CodeCache& code);
  bool has_stored() const { return ledger_.has_stores(); }

 private:
  void start(const Kernel& kernel, u64 first);
  u64 run_gang(Gang& gang, CodeCache& code);

  Squad squad_;
  ThreadIds thread_ids_;
  std::vector<std::byte> lds_;
  Ledger ledger_;
};

// Where convoys give up, ever fewer are tried. Any thread may ask.
class ConvoyBackoff {
 public:
  bool allows(u64 workgroup) const { return workgroup >= next_.load(std::memory_order_relaxed); }
  void note_failure(u64 workgroup) { next_ = workgroup + workgroup / 2 + kLeastPause; }

 private:
  static constexpr u64 kLeastPause = 64;
  std::atomic<u64> next_ = 0;
};

}  // namespace hsarr::isa
