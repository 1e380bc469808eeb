#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include "base/fields.h"

namespace hsarr {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kPageSize = 4 * kKiB;
constexpr uint64_t kBlockSize = 64 * kKiB;  // The most that one Blob holds.

constexpr uint64_t align_down(uint64_t value, uint64_t alignment) { return value - value % alignment; }
constexpr uint64_t align_up(uint64_t value, uint64_t alignment) { return align_down(value + alignment - 1, alignment); }

template <typename T>
ByteView bytes_of(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

template <typename T>
std::span<uint8_t> room_of(T& value) {
  return {reinterpret_cast<uint8_t*>(&value), sizeof value};
}

// The value at `offset`, with zeros for whatever lies past the end.
template <typename T>
T value_at(ByteView bytes, size_t offset = 0) {
  T value{};
  if (offset >= bytes.size()) return value;
  if (bytes.size() - offset >= sizeof value) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);  // A plain load, as its size is a constant.
  } else {
    std::memcpy(&value, bytes.data() + offset, bytes.size() - offset);
  }
  return value;
}

// Returns the end of the copy. GCC 12's std::ranges::copy would move constant bytes one at a time.
inline uint8_t* copy_bytes(ByteView from, uint8_t* to) { return std::copy_n(from.data(), from.size(), to); }

inline void append(Bytes& to, ByteView more) { to.insert(to.end(), more.begin(), more.end()); }

inline bool all_zero(ByteView bytes) {
  return bytes.empty() || (bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

// Calls visit(word, offset) for the 64-bit word at each multiple of `step`.
template <typename Visit>
void for_each_word(ByteView bytes, size_t step, Visit visit) {
  for (size_t offset = 0; offset + sizeof(uint64_t) <= bytes.size(); offset += step) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + offset, sizeof word);
    visit(word, offset);
  }
}

struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
};
HSARR_FIELDS(Hash, low, high);

// XXH3-128, except that zeros of any length hash to 0, which needs no stored bytes.
Hash hash_of(ByteView bytes);

// XXH3-64.
uint64_t checksum_of(ByteView bytes, uint64_t seed = 0);

}  // namespace hsarr

template <>
struct std::hash<hsarr::Hash> {
  size_t operator()(const hsarr::Hash& hash) const noexcept { return hash.low ^ hash.high; }
};
