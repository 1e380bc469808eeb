#pragma once

#include "base/range.h"

namespace hsarr::replay {

// The other ranks of a job, as the scheduler sees them. This one stands for none. `polled` is empty if it is not known.
class Company {
 public:
  virtual ~Company() = default;

  virtual bool may_change(const RangeSet& /*polled*/) const { return false; }
  // Lets their work see what this rank's has done so far.
  virtual void let_look() {}
  // Lets them go on, even past this rank's time. False if they cannot, and have changed nothing.
  virtual bool await() { return false; }
  // Whether those that could have changed it have failed, or are not here.
  virtual bool has_forsaken(const RangeSet& /*polled*/) const { return false; }
};

}  // namespace hsarr::replay
