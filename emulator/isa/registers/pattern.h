#pragma once

// Thread ids, and the indices and addresses that are made from them, follow a pattern: each bit of a lane's number adds
// its own step to the value of the first lane. Arithmetic on a pattern costs about as much as on one lane, and a load
// or store learns from it where all lanes go.

#include "emulator/isa/registers/rows.h"

namespace hsarr::isa {

struct Pattern {
  static constexpr unsigned kLaneBits = std::countr_zero(kRowLanes), kChunkBits = std::countr_zero(kChunk);
  static constexpr u32 kSignBit = 1U << 31;

  // Steps come in fours, which every host has vectors for.
  using Four = u32 __attribute__((vector_size(16)));
  Four low_steps{}, high_steps{};
  u32 first = 0;
  u32 span = 0;  // The sum of the steps, or kSignBit if there is no pattern.

  static Pattern uniform(u32 value) { return {.first = value}; }
  static Pattern none() { return {.span = kSignBit}; }
  // From zero, with each lane, or each wave, `step` above the one before.
  static Pattern by_lane(u32 step) {
    return Pattern{Four{1, 2, 4, 8}, Four{16, 32, 64, 128}, 0, kRowLanes - 1}.times(step);
  }
  static Pattern by_wave(unsigned wave_size, u32 step) {
    return (wave_size == 64 ? Pattern{{}, Four{0, 0, 1, 2}, 0, 3} : Pattern{{}, Four{0, 1, 2, 4}, 0, 7}).times(step);
  }

  // Registers keep only patterns that pass this. Their lanes then agree on the sign, and on any carry that led to them.
  bool is_valid() const { return first % kSignBit + span < kSignBit; }
  bool is_uniform() const { return span == 0; }
  bool repeats_each_chunk() const { return (step(kChunkBits) | step(kChunkBits + 1) | step(kChunkBits + 2)) == 0; }
  // No lane is above it, though with fewer than kRowLanes none may reach it.
  u32 last() const { return first + span; }
  u32 step(unsigned bit) const { return bit < 4 ? low_steps[bit] : high_steps[bit - 4]; }

  // How far a lane's value is above the first's.
  u32 offset_of(unsigned lane) const {
    u32 offset = 0;
#pragma GCC unroll 8
    for (unsigned bit = 0; bit < kLaneBits; ++bit) offset += field(lane, bit) ? step(bit) : 0;
    return offset;
  }

  // Calls `visit(first_lane, offset)` for each chunk.
  void for_each_chunk(size_t lanes, auto visit) const {
    const size_t one = step(kChunkBits), two = step(kChunkBits + 1), four = step(kChunkBits + 2);
    for (size_t lane = 0, offset = 0; lane < lanes; lane += kChunk) {
      visit(lane, offset);
      offset += (lane & kChunk) == 0 ? one : (lane & 2 * kChunk) == 0 ? two - one : four - two - one;
    }
  }

  // Each step has bits that neither `first` nor another step has, so operations on bits can treat them one by one.
  bool adds_without_carry() const {
    const Four both = low_steps | high_steps;
    return (both[0] | both[1] | both[2] | both[3]) == span && (first & span) == 0;
  }

  Pattern transformed(auto function, u64 new_span) const {
    return {function(low_steps), function(high_steps), function(first),
            static_cast<u32>(std::min<u64>(new_span, kSignBit))};
  }
  Pattern times(u32 factor) const {
    return {low_steps * factor, high_steps * factor, first * factor,
            static_cast<u32>(std::min<u64>(u64{span} * factor, kSignBit))};
  }
};

// Gives none() unless the lanes follow a valid pattern.
Pattern find_pattern(const u32* row, size_t lanes);
void write_pattern(const Pattern& pattern, u32* row, size_t lanes);

// These work as on u32, and give none() if the result has no pattern that they can tell.

inline Pattern operator+(const Pattern& a, const Pattern& b) {
  const u32 span = std::min<u64>(u64{a.span} + b.span, Pattern::kSignBit);
  return {a.low_steps + b.low_steps, a.high_steps + b.high_steps, a.first + b.first, span};
}

inline Pattern operator-(const Pattern& a, const Pattern& b) {
  return b.is_uniform() ? a + Pattern::uniform(-b.first) : Pattern::none();
}

inline Pattern operator*(const Pattern& a, const Pattern& b) {
  return b.is_uniform() ? a.times(b.first) : a.is_uniform() ? b.times(a.first) : Pattern::none();
}

inline Pattern operator<<(const Pattern& a, const Pattern& count) {
  if (!count.is_uniform() || count.first >= 32) return Pattern::none();
  return a.transformed([&](auto x) { return x << count.first; }, u64{a.span} << count.first);
}

// Also right for a shift that extends the sign, but for `first`.
inline Pattern operator>>(const Pattern& a, const Pattern& count) {
  if (!count.is_uniform() || count.first >= 32 || !a.is_valid()) return Pattern::none();
  if (a.first >> count.first == a.last() >> count.first) return Pattern::uniform(a.first >> count.first);
  if (!a.adds_without_carry()) return Pattern::none();
  return a.transformed([&](auto x) { return x >> count.first; }, a.span >> count.first);
}

inline Pattern operator&(const Pattern& a, const Pattern& b) {
  const auto masked = [](const Pattern& varying, u32 mask) {
    if (!varying.is_valid() || !varying.adds_without_carry()) return Pattern::none();
    return varying.transformed([=](auto x) { return x & mask; }, varying.span & mask);
  };
  return b.is_uniform() ? masked(a, b.first) : a.is_uniform() ? masked(b, a.first) : Pattern::none();
}

// Compilers write an addition like this when they know that it does not carry.
inline Pattern operator|(const Pattern& a, const Pattern& b) {
  const bool are_apart = ((a.first | a.span) & (b.first | b.span)) == 0;
  return are_apart && a.adds_without_carry() && b.adds_without_carry() ? a + b : Pattern::none();
}

}  // namespace hsarr::isa
