#pragma once

#include "base/range.h"

namespace hsarr::replay {

// The bytes at the recorded addresses. Where there is no allocation, they are the recorded process's plain host memory.
class Contents {
 public:
  virtual ~Contents() = default;

  virtual Bytes read(Range range) = 0;
  virtual Bytes read_live(Range range) = 0;  // With this process's handles, as the GPU sees it.
  virtual void write(uint64_t address, ByteView bytes, ByteView mask = {}) = 0;
  virtual bool holds(Range range) const = 0;  // Whether one allocation holds all of it.
};

}  // namespace hsarr::replay
