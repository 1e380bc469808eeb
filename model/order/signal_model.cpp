#include "model/order/signal_model.h"

namespace hsarr {

void SignalModel::change(schema::SignalChange::Reader change, const PlaceSet& known) {
  using How = schema::SignalChange::How;
  // Sums come out the same whenever the decrements arrive. Any other change makes sense only after them.
  if (change.getHow() != How::ADD && change.getHow() != How::SUBTRACT) settle(decrements_.size());
  if (change.getHow() == How::STORE) known_ = {};
  value_ = value_after(change, value_);
  known_.add(known);
  if (!decrements_.empty()) decrements_.back().known.add(known);
}

void SignalModel::decrement(uint64_t operation, PlaceSet known) {
  known.add(decrements_.empty() ? known_ : decrements_.back().known);
  decrements_.push_back({operation, std::move(known)});
}

void SignalModel::take_back(uint64_t operation) {
  if (!decrements_.empty() && decrements_.back().operation == operation) decrements_.pop_back();
}

const PlaceSet* SignalModel::known_when(const Dependency& dependency) const {
  // While a value falls, a comparison changes its answer only at these steps. A masked one is also tried at the end.
  const uint64_t to_operand = decrements_to(dependency.value);
  for (const uint64_t count : {uint64_t{0}, uint64_t{1}, to_operand, to_operand + 1, decrements_.size()}) {
    if (count <= decrements_.size() && dependency.met_by(value_after_decrements(count))) {
      return count == 0 ? &known_ : &decrements_[count - 1].known;
    }
  }
  return nullptr;
}

const PlaceSet* SignalModel::observe(int64_t value) {
  if (decrements_to(value) > decrements_.size()) return nullptr;
  settle(decrements_to(value));
  return &known_;
}

void SignalModel::settle(size_t count) {
  if (count == 0) return;
  value_ = value_after_decrements(count);
  known_.add(decrements_[count - 1].known);
  decrements_.erase(decrements_.begin(), decrements_.begin() + count);
}

}  // namespace hsarr
