#pragma once

// How far two blocks of results are apart, when they are read as floating-point numbers.

#include "format/bytes.h"
#include "replay/request.h"

namespace hsarr::replay {

// One element that differs. No tolerance accepts an infinite error: that of an infinity, of a NaN, of part of an
// element, or of what is more likely an integer.
struct Deviation {
  size_t offset = 0;
  double error = 0;  // The difference, relative to the larger of the two magnitudes.
  std::string text;  // "expected ..., got ..."
};

// The blocks are of one size, and `address` says how their elements are aligned.
std::optional<Deviation> first_beyond(Tolerance tolerance, uint64_t address, ByteView expected, ByteView actual);
double largest_error(FloatType type, uint64_t address, ByteView expected, ByteView actual);

}  // namespace hsarr::replay
