#pragma once

#include <deque>

#include "format/event.h"
#include "hsa/packet.h"
#include "model/order/place_set.h"
#include "model/submission.h"

namespace hsarr {

// The values that a signal takes, and which operations must have finished for it to hold each of them. Operations
// that share a signal are taken to finish in the order in which they were able to start.
class SignalModel {
 public:
  explicit SignalModel(int64_t value = 0) : value_(value) {}

  // What it holds once every operation that can finish has.
  int64_t final_value() const { return value_after_decrements(decrements_.size()); }

  // `known` is what had finished, for whoever made the change.
  void change(schema::SignalChange::Reader change, const PlaceSet& known);
  void decrement(uint64_t operation, PlaceSet known);
  void take_back(uint64_t operation);

  // What has finished when the dependency is first met; null if it never is.
  const PlaceSet* known_when(const Dependency& dependency) const;

  // What had finished when the host saw this value; null if nothing recorded explains it.
  const PlaceSet* observe(int64_t value);

 private:
  struct Decrement {
    uint64_t operation;
    PlaceSet known;  // With all that the earlier ones knew.
  };

  int64_t value_after_decrements(uint64_t count) const { return static_cast<int64_t>(value_ - count); }
  uint64_t decrements_to(int64_t value) const { return static_cast<uint64_t>(value_) - value; }
  void settle(size_t count);

  int64_t value_;  // Before the decrements.
  PlaceSet known_;
  std::deque<Decrement> decrements_;  // That the host has yet to see.
};

}  // namespace hsarr
