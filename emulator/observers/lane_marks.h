#pragma once

#include <memory>

#include "emulator/isa/execute/gang.h"

namespace hsarr::isa {

// Something that an observer knows of some lanes of one wave's vector registers. Most have none, which costs little.
template <typename Mark>
class LaneMarks {
 public:
  u64 lanes(unsigned index) const { return lanes_[index]; }

  // A lane that only mark_all() has marked has the default mark. Null if the lane has none.
  const Mark* find(unsigned index, unsigned lane) const {
    static const Mark kDefault{};
    if (!field(lanes_[index], lane)) return nullptr;
    return index < rows_.size() && rows_[index] ? &(*rows_[index])[lane] : &kDefault;
  }

  void set(unsigned index, unsigned lane, const Mark& mark) {
    if (rows_.size() <= index) rows_.resize(index + 1);
    if (!rows_[index]) rows_[index] = std::make_unique<Row>();
    (*rows_[index])[lane] = mark;
    lanes_[index] |= u64{1} << lane;
  }

  void clear(unsigned index, u64 lanes) { lanes_[index] &= ~lanes; }
  void mark_all(u64 lanes) { lanes_.fill(lanes); }

 private:
  using Row = std::array<Mark, 64>;
  std::array<u64, kVectorRegisters> lanes_{};
  std::vector<std::unique_ptr<Row>> rows_;
};

}  // namespace hsarr::isa
