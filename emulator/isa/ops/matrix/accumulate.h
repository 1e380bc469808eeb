#pragma once

// The sums of products in one block of a matrix instruction, once it is known where each value is.

#include "emulator/isa/decode/instruction.h"

namespace hsarr::isa {

constexpr unsigned kMostRows = 32, kMostDepth = 128;
// A factor's nominal_power is this far behind it.
constexpr unsigned kPowerDistance = 64;

// Each pointer leads to the values of all rows of A, or all columns of B or of the sums.
template <typename T>
struct MatrixBlock {
  unsigned size = 0, terms = 0;
  std::array<const T*, kMostDepth> a;
  std::array<const T*, kMostRows * kMostDepth / 4> b;  // For each row in turn, if A is sparse.
  unsigned b_row_stride = 0;
  std::array<T*, kMostRows> sums;
  bool saturates_halves = false;
};

template <typename T>
using Accumulate = void (*)(const MatrixBlock<T>&);

// Whether the sums are worked out in floats. All others take doubles.
bool sums_in_floats(const Target& target, const MatrixShape& shape);

// `clamps`: integers saturate.
Accumulate<f32> accumulation_in_floats(const MatrixShape& shape);
Accumulate<f64> accumulation_in_doubles(const Target& target, const MatrixShape& shape, bool clamps);

}  // namespace hsarr::isa
