#include <gmock/gmock.h>

#include <csignal>

#include "hsarr/error.h"
#include "model/open_job.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using How = schema::End::How;

constexpr uint64_t kSecond = 1'000'000, kObject = 7;

// One of three that a launcher started, each under a recorder of its own. Rank 0 offers a page to the others.
Rank launched_rank(uint32_t number) {
  Rank rank;
  rank.run = std::to_string(number);
  rank.pid = 100 - number;
  rank.boot = rank.job = 1;
  rank.clock = 10 * kSecond + number;
  rank.wall_clock = 1000 * kSecond + number;
  rank.launchers_number = number;
  rank.launched = 3;
  rank.is_idle = false;
  rank.ending = How::EXITED;
  rank.end_time = 5 * kSecond;
  rank.shares = {{.offers = number == 0,
                  .object = kObject,
                  .local = Range::of((number + 1) * kMiB, kPageSize),
                  .memory = schema::Allocation::Kind::DEVICE}};
  return rank;
}

std::vector<Rank> whole_job() { return {launched_rank(2), launched_rank(0), launched_rank(1)}; }

TEST(Job, GivesSharedBytesOnePlaceAndTheRanksOneClock) {
  const Job job(whole_job());
  EXPECT_EQ(job.missing(), "");
  ASSERT_EQ(job.views().size(), 3);
  for (uint32_t number = 0; const Job::View& view : job.views()) {
    EXPECT_EQ(view.rank->number, number);
    EXPECT_EQ(view.rank->start, number);
    EXPECT_EQ(view.place_of(++number * kMiB + 8), job.views()[0].place.begin + 8);
  }
}

TEST(Job, NamesTheRankWhoseMemoryIsMissing) {
  EXPECT_THAT(Job({launched_rank(1), launched_rank(2)}).missing(), HasSubstr("rank 0 of 3"));
}

TEST(Job, IsNotOneWithALaterRunOfTheSameCommand) {
  std::vector<Rank> ranks = whole_job();
  ranks[0].clock += 60 * kSecond;
  EXPECT_THAT(runs_among(ranks), testing::ElementsAre(std::vector<size_t>{0}, std::vector<size_t>{1, 2}));
  EXPECT_THROW(Job{ranks}, Error);
}

TEST(Job, SaysThatWhatAnotherMachineSentIsInput) {
  std::vector<Rank> ranks = whole_job();
  ranks[0].boot = 2;
  ranks[0].clock = 99 * kSecond;
  ranks[0].shares.clear();
  const Job job(ranks);
  EXPECT_EQ(job.ranks()[2].start, 2);
  EXPECT_THAT(job.notes(), testing::ElementsAre(HasSubstr("over the network is input")));
  EXPECT_THAT(Job({launched_rank(0), launched_rank(1)}).notes(),
              testing::ElementsAre(HasSubstr("rank 2 of the job is input")));
}

TEST(Job, BlamesARankThatWasKilledBeforeTheOthersButNotOneKilledWithThem) {
  std::vector<Rank> ranks = whole_job();
  for (Rank& rank : ranks) {
    rank.ending = How::SIGNALLED;
    rank.ending_code = SIGKILL;
  }
  EXPECT_EQ(Job(ranks).first_to_go(), nullptr);
  ranks[0].end_time -= kSecond;
  const Job job(ranks);
  EXPECT_EQ(job.first_to_go(), &job.ranks()[2]);
}

TEST(Job, NamesAnOutputForEachRank) {
  EXPECT_EQ(path_of_rank("a.b/small.hsarr", 3), "a.b/small.3.hsarr");
  EXPECT_EQ(path_of_rank("%r/rank%r", 3), "%r/rank3");
  EXPECT_EQ(path_of_rank("small.hsarr", std::nullopt), "small.hsarr");
}

}  // namespace
}  // namespace hsarr::test
