#pragma once

// Can the running work go on by itself? This is all that the scheduler knows of the device, and of time.

#include <chrono>

#include "base/motion.h"
#include "base/range.h"

namespace hsarr::replay {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

class Lookout {
 public:
  virtual ~Lookout() = default;

  // Call again and again while waiting; it does not block. Gives the time that the work has had since the last call:
  // the device's own if it is working, and never time for which this process stood still.
  virtual Seconds look() = 0;
  // Lets a little time pass between two looks: more, the longer ago the pause was that had 0 `earlier` ones.
  virtual void pause(unsigned earlier) = 0;

  // Something has changed that the work may be waiting for, so what was seen no longer holds.
  virtual void stir() = 0;
  // Lets work that polls run for a while longer.
  virtual void insist() = 0;
  // For when the runtime may be doing part of the work itself, so that a device at rest proves nothing.
  virtual void distrust_rest() = 0;
  // Has the device report where unfinished work stands.
  virtual void request_description() = 0;

  virtual Motion motion() const = 0;
  virtual bool only_polls() const = 0;  // And stores nothing.
  virtual RangeSet polled() const = 0;  // Empty if it is not known.
};

}  // namespace hsarr::replay
