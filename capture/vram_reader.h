#pragma once

// Reading VRAM with the GPU's copy engine, through a buffer in host memory.

#include <functional>

#include "capture/log.h"
#include "capture/machine.h"

namespace hsarr::capture {

class VramReader {
 public:
  static constexpr uint64_t kStagingSize = 2 * kMiB;

  VramReader(Log& log, Work& work, const Machine& machine, const bool& gpu_failed)
      : log_(log), work_(work), machine_(machine), gpu_failed_(gpu_failed) {}

  // Visits each block that can be read. The trace gets a note on any that cannot.
  void read(Range range, const std::function<void(uint64_t address, ByteView block)>& visit);

  // For memory that the CPU could read too, only slower. False unless the copy is sure to end, and succeeds.
  bool read_if_safe(Range range, Bytes& into);

  void forget_staging() { staging_ = 0; }  // It has gone with the runtime.

 private:
  uint32_t stage(Range piece);  // Returns a status.

  Log& log_;
  Work& work_;
  const Machine& machine_;
  const bool& gpu_failed_;
  uint64_t staging_ = 0;
};

}  // namespace hsarr::capture
