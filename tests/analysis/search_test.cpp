#include "analysis/reduce/search.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>

#include "analysis/reduce/slice.h"

namespace hsarr::analysis {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

Subset first_numbers(size_t count) {
  Subset numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Fails whenever all of `needed` are there.
FirstFailing needs(const Subset& needed, size_t& trials) {
  return [needed, &trials](const std::vector<Subset>& subsets) -> std::optional<size_t> {
    trials += subsets.size();
    for (size_t i = 0; i < subsets.size(); ++i) {
      if (std::ranges::all_of(needed, [&](size_t one) { return std::ranges::count(subsets[i], one) != 0; })) return i;
    }
    return std::nullopt;
  };
}

TEST(Search, FindsExactlyTheNeededCandidatesInLogarithmicTrials) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const Subset all = first_numbers(1 + random() % 500);
    Subset needed;
    std::ranges::sample(all, std::back_inserter(needed), random() % 5, random);
    const size_t width = 1 + random() % 3;
    size_t trials = 0;
    const std::optional<Reduction> found = reduce({all}, needs(needed, trials), {width});
    ASSERT_TRUE(found && found->finished);
    EXPECT_THAT(found->needed, UnorderedElementsAreArray(needed));
    EXPECT_LE(trials, 2 + needed.size() * (2 + width * std::bit_width(all.size())));
  }
}

TEST(Search, TakesFewTrialsForEachCandidateWhenAllAreNeeded) {
  size_t trials = 0;
  EXPECT_EQ(reduce({first_numbers(200)}, needs(first_numbers(200), trials), {})->needed.size(), 200);
  EXPECT_LE(trials, 410);
}

TEST(Search, MayTrustARunAndThenKeepsAtMostTwiceItsLength) {
  size_t trials = 0;
  const Subset all = first_numbers(1000), needed(all.begin() + 600, all.begin() + 800);
  const Subset kept = reduce({all}, needs(needed, trials), {.trusts_runs = true})->needed;
  EXPECT_THAT(kept, testing::IsSupersetOf(needed));
  EXPECT_LE(kept.size(), 400);
  EXPECT_LE(trials, 50);
}

TEST(Search, NeverTriesALaterTierThanItMust) {
  size_t trials = 0;
  EXPECT_THAT(reduce({{1000, 1001}, first_numbers(1000)}, needs({1001}, trials), {})->needed, ElementsAre(1001));
  EXPECT_LE(trials, 4);
}

TEST(Search, GivesNothingIfTheWholeDoesNotFail) {
  size_t trials = 0;
  EXPECT_FALSE(reduce({first_numbers(10)}, needs({10}, trials), {}));
}

TEST(Search, KeepsTheFailureWhenTheRoundsRunOut) {
  size_t trials = 0;
  const std::optional<Reduction> found = reduce({first_numbers(1000)}, needs({3, 400}, trials), {.rounds = 5});
  EXPECT_FALSE(found->finished);
  EXPECT_THAT(found->needed, testing::IsSupersetOf({3, 400}));
  EXPECT_EQ(trials, 5);
}

TEST(Slice, FollowsLastWritersThroughCopies) {
  const Range a{0, 8}, b{8, 16}, c{16, 24}, d{24, 32};
  const auto step = [](Step::Kind kind, Range reads, Range writes) {
    return Step{.kind = kind, .footprint = {{reads}, {writes}, true}};
  };
  using enum Step::Kind;
  const std::vector<Step> steps{
      step(dispatch, {}, a),  // Overwritten by the next.
      step(dispatch, {}, a), step(dispatch, a, b), step(transfer, b, c), step(dispatch, a, d), step(dispatch, c, {}),
  };
  EXPECT_THAT(slice_backwards(steps, std::vector(steps.size(), true), 5),
              ElementsAre(ElementsAre(3, 2), ElementsAre(1), IsEmpty(), ElementsAre(4, 0)));
}

}  // namespace
}  // namespace hsarr::analysis
