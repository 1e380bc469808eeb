#pragma once

// How far two blocks of results are apart, when they are read as floating-point numbers.

#include "base/bytes.h"
#include "replay/request.h"

namespace hsarr::replay {

struct Deviation {
  size_t offset = 0;
  std::string text;  // "expected ..., got ..."
};

// The blocks are of one size, and `address` says how their elements are aligned. An element's error is the difference,
// relative to the larger magnitude. It is infinite for an infinity, a NaN, part of an element, or what is more likely
// an integer.
std::optional<Deviation> first_beyond(Tolerance tolerance, uint64_t address, ByteView expected, ByteView actual);
double largest_error(FloatType type, uint64_t address, ByteView expected, ByteView actual);

// The whole elements of a block.
std::vector<double> values_of(FloatType type, uint64_t address, ByteView block);

}  // namespace hsarr::replay
