#pragma once

// A program is a function of three inputs that gives a list of results. It is compiled twice: for the GPU, where it
// becomes kernels, and for the host, where it works out what they must give.

namespace hsarr::differential {

// The GPU's side has no standard library.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

constexpr u32 kMostResults = 128;

// One run of a program. Each value is in the low bits of its word.
struct Trial {
  u64 is_active;
  u64 inputs[3];
  u64 results[kMostResults];
};

template <typename T>
constexpr T from_word(u64 word) {
  T value;
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

template <typename T>
constexpr u64 to_word(T value) {
  u64 word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

}  // namespace hsarr::differential

#ifdef __HIP_DEVICE_COMPILE__
#include "tests/differential/on_gpu.h"
#else
#include "tests/differential/on_host.h"
#endif
