#include "emulator/isa/registers/pattern.h"

namespace hsarr::isa {
namespace {

std::array<u32, kChunk> first_chunk_of(const Pattern& pattern) {
  std::array<u32, kChunk> values;
  const u32 first = pattern.first, one = pattern.step(0), two = pattern.step(1), four = pattern.step(2),
            eight = pattern.step(3), sixteen = pattern.step(4);
  HSARR_LANES_ARE_INDEPENDENT
  for (u32 lane = 0; lane < kChunk; ++lane) {
    const auto if_set = [&](unsigned bit, u32 step) { return -(lane >> bit & 1) & step; };
    values[lane] = first + if_set(0, one) + if_set(1, two) + if_set(2, four) + if_set(3, eight) + if_set(4, sixteen);
  }
  return values;
}

void write_lanes(const Pattern& pattern, u32* row, size_t lanes) {
  const auto values = first_chunk_of(pattern);
  pattern.for_each_chunk(lanes, [&](size_t first, u32 offset) {
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t lane = 0; lane < kChunk; ++lane) row[first + lane] = values[lane] + offset;
  });
}

bool lanes_follow(const Pattern& pattern, const u32* row, size_t lanes) {
  const auto values = first_chunk_of(pattern);
  std::array<u32, kChunk> differences{};
  pattern.for_each_chunk(lanes, [&](size_t first, u32 offset) {
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t lane = 0; lane < kChunk; ++lane) differences[lane] |= row[first + lane] ^ (values[lane] + offset);
  });
  u32 any = 0;
  for (const u32 difference : differences) any |= difference;
  return any == 0;
}

const auto kWriteLanes = widest<write_lanes>();
const auto kLanesFollow = widest<lanes_follow>();

}  // namespace

Pattern find_pattern(const u32* row, size_t lanes) {
  std::array<u32, Pattern::kLaneBits> steps{};
  u64 span = 0;
  for (unsigned bit = 0; 1U << bit < lanes; ++bit) span += steps[bit] = row[1U << bit] - row[0];
  if (span >= Pattern::kSignBit) return Pattern::none();
  const Pattern pattern{Pattern::Four{steps[0], steps[1], steps[2], steps[3]},
                        Pattern::Four{steps[4], steps[5], steps[6], steps[7]}, row[0], static_cast<u32>(span)};
  const bool is_likely = pattern.is_valid() && row[lanes - 1] == pattern.first + pattern.offset_of(lanes - 1);
  return is_likely && kLanesFollow(pattern, row, lanes) ? pattern : Pattern::none();
}

void write_pattern(const Pattern& pattern, u32* row, size_t lanes) { kWriteLanes(pattern, row, lanes); }

}  // namespace hsarr::isa
