#include "analysis/races/races.h"

#include <gmock/gmock.h>

#include "tests/analysis/trace_script.h"

namespace hsarr::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Races : public testing::Test, protected TraceScript {
 protected:
  void launch(uint64_t on, const analysis::KernelAccesses& accesses, uint64_t completion = 0) {
    seen.kernels[dispatch(on, {.completion = completion})] = accesses;
  }

  std::vector<std::string> races() {
    TraceReader trace(finish());
    std::vector<std::string> messages;
    for (const replay::Failure& race : analysis::find_races(trace, seen)) messages.push_back(race.message);
    return messages;
  }

  const uint64_t one = queue(), other = queue();
  const Range data = Range::of(allocate(256), 256), flag = Range::of(allocate(4), 4);
  analysis::SeenAccesses seen;
};

TEST_F(Races, NeedCommonBytesAndAWriter) {
  launch(one, {.reads = {flag}, .writes = {Range::of(data.begin, 100)}});
  launch(other, {.reads = {flag}, .writes = {Range::of(data.begin + 100, 100)}});
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, NameTheCommonBytes) {
  launch(one, {.reads = {Range::of(data.begin, 100)}});
  launch(other, {.writes = {Range::of(data.begin + 92, 100)}});
  EXPECT_THAT(races(), ElementsAre(HasSubstr("writes the same 8 bytes, from offset 92 ")));
}

TEST_F(Races, TakeInCopies) {
  launch(one, {.writes = {data}});
  copy(allocate(256), data.begin, 256);
  EXPECT_THAT(races(), ElementsAre(HasSubstr("the copy of event")));
}

TEST_F(Races, TakeInTheHostUntilItHasWaited) {
  const uint64_t done = signal();
  launch(one, {.reads = {data}}, done);
  write(data.begin, Bytes(8, 1));
  wait(done);
  write(data.begin + 8, Bytes(16, 1));
  EXPECT_THAT(races(), ElementsAre(testing::ContainsRegex("the host .* the same 8 bytes")));
}

TEST_F(Races, AreOrderedByAFlagThatOtherDispatchesPass) {
  launch(other, {.atomic_reads = {flag}});
  launch(other, {.reads = {data}});
  launch(one, {.writes = {data}});
  launch(one, {.writes = {flag}});
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, AreNotOrderedByAFlagThatIsSetTooEarly) {
  launch(one, {.atomic_writes = {flag}});
  launch(one, {.writes = {data}});
  launch(other, {.reads = {data}, .atomic_reads = {flag}});
  EXPECT_THAT(races(), testing::SizeIs(1));
}

TEST_F(Races, AreNotHiddenByASharedCounter) {
  launch(one, {.writes = {data}, .atomic_reads = {flag}, .atomic_writes = {flag}});
  launch(other, {.reads = {data}, .atomic_reads = {flag}, .atomic_writes = {flag}});
  EXPECT_THAT(races(), ElementsAre(HasSubstr("reads the same 256 bytes")));
}

TEST_F(Races, AreOrderedByACounterWithAFence) {
  launch(one, {.writes = {data}, .atomic_reads = {flag}, .atomic_writes = {flag}, .fenced = true});
  launch(other, {.reads = {data}, .atomic_reads = {flag}, .atomic_writes = {flag}});
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, AreNotFoundBetweenLoopsOfCompareAndSwap) {
  for (const uint64_t on : {one, other}) launch(on, {.reads = {flag}, .atomic_reads = {flag}, .atomic_writes = {flag}});
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, TakeInClearingOrReadingACounterThatIsInUse) {
  launch(other, {.writes = {flag}});
  launch(one, {.atomic_reads = {flag}, .atomic_writes = {flag}});
  launch(other, {.reads = {flag}});
  EXPECT_THAT(races(), ElementsAre(testing::ContainsRegex("dispatch 0 .* writes and dispatch 1 .* atomically changes"),
                                   testing::ContainsRegex("dispatch 1 .* atomically changes and dispatch 2 .* reads")));
}

}  // namespace
}  // namespace hsarr::test
