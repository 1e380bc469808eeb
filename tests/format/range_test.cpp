#include "base/range.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

namespace hsarr::test {
namespace {

constexpr uint64_t kSpace = 64;

std::vector<Range> runs_of(const std::bitset<kSpace>& bits, Range within) {
  std::vector<Range> runs;
  for (uint64_t at = within.begin; at < within.end; ++at) {
    if (!bits[at]) continue;
    if (runs.empty() || runs.back().end != at) runs.push_back({at, at});
    ++runs.back().end;
  }
  return runs;
}

TEST(RangeSet, AgreesWithABitmap) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto random_range = [&] { return Range::of(random() % kSpace, random() % 12) & Range{0, kSpace}; };
    RangeSet set;
    std::bitset<kSpace> bits;
    for (int step = 0; step < 60; ++step) {
      const Range range = random_range();
      const bool adds = random() % 2 == 0;
      adds ? set.add(range) : set.remove(range);
      for (uint64_t at = range.begin; at < range.end; ++at) bits[at] = adds;

      const Range query = random_range();
      ASSERT_EQ(set.within(), runs_of(bits, {0, kSpace})) << seed;
      ASSERT_EQ(set.within(query), runs_of(bits, query)) << seed;
      ASSERT_EQ(set.overlaps(query), !runs_of(bits, query).empty()) << seed;
      ASSERT_EQ(set.empty(), bits.none()) << seed;
    }
  }
}

TEST(Range, StopsAtTheTopOfTheAddressSpace) {
  EXPECT_EQ(Range::of(UINT64_MAX - 3, 100).size(), 3);
  EXPECT_TRUE(Range::of(UINT64_MAX - 3, 100).widened(kPageSize).contains(UINT64_MAX - 3));
}

TEST(Range, IsCutAtEachStepFromThePhase) {
  for (const uint64_t phase : {3, 19, 1003}) {
    std::vector<Range> pieces;
    for_each_piece({5, 25}, 8, phase, [&](Range piece) { pieces.push_back(piece); });
    EXPECT_EQ(pieces, (std::vector<Range>{{5, 11}, {11, 19}, {19, 25}}));
  }
}

}  // namespace
}  // namespace hsarr::test
