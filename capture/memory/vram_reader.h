#pragma once

// Reading VRAM with the GPU's copy engine, through a buffer in host memory.
//
// The recorder's lock is held meanwhile, and a GPU that has faulted finishes no copy. So each copy is asynchronous, and
// the wait for it ends at a failure or a deadline.

#include <atomic>
#include <functional>
#include <optional>

#include "capture/hooks/machine.h"
#include "capture/log/log.h"

namespace hsarr::capture {

// In bytes of host memory compared, which take as long.
constexpr uint64_t kCostOfVramByte = 2, kCostOfVramRead = 512 * kKiB;
constexpr uint64_t kCostOfEstimate = 64 * kMiB;  // Of adding up what a search of VRAM would cost.

class VramReader {
 public:
  VramReader(Log& log, Work& work, const Machine& machine, const std::atomic<bool>& gpu_failed)
      : log_(log), work_(work), machine_(machine), gpu_failed_(gpu_failed) {}

  // Visits each block that can be read. The trace gets a note on any that cannot, unless the GPU has failed.
  // False if there is one.
  bool read(Range range, const std::function<void(uint64_t address, ByteView block)>& visit);

  // For memory that the CPU could read too, only slower. False unless the GPU is idle, and the copy succeeds.
  bool read_if_safe(Range range, Bytes& into);

  void forget_staging() { staging_ = copied_ = 0; }  // They have gone with the runtime.

 private:
  using Obstacle = std::optional<std::string>;  // Why something could not be read.

  Obstacle stage(Range piece);
  uint32_t prepare_staging();  // Returns a status.
  uint64_t gpu_that_reaches(uint64_t address) const;
  bool await_copy() const;

  Log& log_;
  Work& work_;
  const Machine& machine_;
  const std::atomic<bool>& gpu_failed_;
  // The runtime spins at the start of each wait, so much reading is cheaper in large pieces.
  const uint64_t staging_size_ = log_.settings().checkpoints ? 8 * kMiB : 2 * kMiB;
  uint64_t staging_ = 0;
  uint64_t copied_ = 0;  // A signal, which is 0 unless a copy is under way.
};

}  // namespace hsarr::capture
