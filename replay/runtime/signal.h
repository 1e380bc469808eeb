#pragma once

#include "replay/runtime/handles.h"

namespace hsarr::replay {

// A live signal. Operations share it, so it outlives the recorded destruction if they still name it.
class Signal {
 public:
  virtual ~Signal() = default;

  virtual Live handle() const = 0;
  virtual int64_t value() const = 0;
  virtual int64_t peek() const = 0;  // With no call to the runtime.
  virtual void store(int64_t value) = 0;
  virtual void decrement() = 0;
};

}  // namespace hsarr::replay
