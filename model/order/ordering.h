#pragma once

// Which operations of a trace are ordered before which, whatever order they happened to run in.

#include "format/trace_reader.h"
#include "model/operation_table.h"
#include "model/order/work_model.h"

namespace hsarr {

class Ordering {
 public:
  // Reads the trace once.
  explicit Ordering(TraceReader& trace, Evidence evidence = Evidence::all);

  // Whether `first` must have finished before `second` started. Both are the operation numbers of copies or of
  // packets other than barriers. False if either could never start.
  bool before(uint64_t first, uint64_t second) const;

  bool ordered(uint64_t one, uint64_t other) const { return before(one, other) || before(other, one); }

 private:
  struct Start {
    uint64_t place;
    SpilledVector<Range>::Slice earlier;
  };

  OperationTable<Start> starts_;
  SpilledVector<Range> places_;
};

}  // namespace hsarr
