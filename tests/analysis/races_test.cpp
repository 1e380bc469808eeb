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
    seen.kernels.add(dispatch(on, {.completion = completion}), accesses);
  }

  std::vector<std::string> races() {
    TraceReader trace(finish());
    std::vector<std::string> messages;
    const analysis::Races races = analysis::find_races(trace, seen);
    messages.reserve(races.found.size());
    for (const auto& [race, sides] : races.found) messages.push_back(race.message.text());
    notes = races.notes;
    return messages;
  }

  const uint64_t one = queue(), other = queue();
  const Range data = Range::of(allocate(256), 256), flag = Range::of(allocate(4), 4);
  const Range pinned = Range::of(allocate(256, schema::Allocation::Kind::HOST), 256);
  const Range host_flag = Range::of(allocate(4, schema::Allocation::Kind::HOST), 4);
  analysis::SeenAccesses seen;
  std::vector<std::string> notes;
};

TEST_F(Races, NeedCommonBytesAndAWriter) {
  launch(one, {.reads = {flag}, .writes = {Range::of(data.begin, 100)}});
  launch(other, {.reads = {flag}, .writes = {Range::of(data.begin + 100, 100)}});
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, AreFoundAcrossThousandsOfOtherLaunches) {
  launch(one, {.writes = {data}});
  for (int i = 0; i < 5000; ++i) launch(other, {.reads = {flag}, .writes = {flag}});
  launch(other, {.reads = {data}});
  EXPECT_THAT(races(), testing::ElementsAre(
                           testing::AllOf(testing::StartsWith("dispatch 0 "), testing::HasSubstr("dispatch 5001 "))));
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

TEST_F(Races, AreOrderedByAChainOfFlags) {
  const uint64_t third = queue();
  launch(third, {.atomic_reads = {host_flag}});
  launch(third, {.reads = {data}});
  launch(other, {.atomic_reads = {flag}});
  launch(other, {.reads = {pinned}, .writes = {host_flag}});
  launch(one, {.writes = {data}});
  launch(one, {.writes = {flag}});
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, AreOrderedByAFlagWhoseReaderTheHostWaitedFor) {
  const uint64_t done = signal();
  launch(one, {.reads = {pinned}});
  launch(one, {.writes = {flag}});
  launch(other, {.atomic_reads = {flag}}, done);
  wait(done);
  write(pinned.begin, Bytes(8, 1));
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, AreOrderedByAFlagHoweverLongAgo) {
  launch(one, {.writes = {data}});
  launch(one, {.writes = {flag}});
  launch(other, {.atomic_reads = {flag}});
  const uint64_t third = queue(), fourth = queue();
  for (int i = 0; i < 500; ++i) {
    const Range word = Range::of(allocate(4), 4);
    launch(third, {.writes = {word}});
    launch(fourth, {.atomic_reads = {word}});
  }
  launch(other, {.reads = {data}});
  EXPECT_THAT(races(), IsEmpty());
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(Races, AreOrderedByASignalThatTheHostSetsForAKernel) {
  const uint64_t gate = signal(0), place_in_replay = 0x1234'5008;
  seen.kernels.add(dispatch(one, {.kernargs = {gate + 8}}), {.atomic_reads = {Range::of(place_in_replay, 8)}});
  launch(one, {.reads = {pinned}});
  launch(other, {.reads = {pinned}});
  write(pinned.begin, Bytes(8, 1));
  change(gate, 1);
  EXPECT_THAT(races(), ElementsAre(testing::StartsWith("dispatch 2 ")));
}

TEST_F(Races, AreOrderedByAFlagThatTheHostPollsAndClears) {
  launch(one, {.reads = {pinned}});
  launch(one, {.writes = {host_flag}});
  write(host_flag.begin, Bytes(4));
  write(pinned.begin, Bytes(8, 1));
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, AreOrderedByAGateThatLaterWorkWaitsForAndCloses) {
  for (int round = 0; round < 2; ++round) {
    launch(one, {.atomic_reads = {host_flag}});
    launch(one, {.reads = {pinned}});
  }
  launch(one, {.reads = {data}, .writes = {host_flag}});
  write(pinned.begin, Bytes(256, 1));
  write(host_flag.begin, Bytes(4, 1));
  EXPECT_THAT(races(), IsEmpty());
}

TEST_F(Races, AreNotHiddenByAResultOfOneWord) {
  launch(one, {.reads = {pinned}, .writes = {host_flag}});
  write(pinned.begin, Bytes(8, 1));
  write(pinned.begin + 8, Bytes(8, 1));
  EXPECT_THAT(races(), ElementsAre(testing::ContainsRegex("the host .* the same 16 bytes")));
}

TEST_F(Races, AreNotMadeByASourceThatIsSavedAgain) {
  Bytes source(256, 1);
  write(pinned.begin, source);
  copy(data.begin, pinned.begin, 256, signal());
  write(pinned.begin + 16, Bytes(100, 1));
  source[200] = 2;
  write(pinned.begin, source);
  EXPECT_THAT(races(), ElementsAre(HasSubstr("the same 1 byte, from offset 200 ")));
}

TEST_F(Races, AreNotMadeByKernargsThatAreSavedAgain) {
  const auto in_pinned = [&](auto& packet) { packet.kernarg_address = reinterpret_cast<void*>(pinned.begin); };
  seen.kernels.add(dispatch(one, {.kernargs = {7}, .edit = in_pinned}), {.reads = {pinned}});
  Bytes ring(256);
  ring[0] = 7;
  ring[200] = 1;
  write(pinned.begin, ring);
  EXPECT_THAT(races(), ElementsAre(HasSubstr("the same 1 byte, from offset 200 ")));
}

TEST_F(Races, SayThatTheyForgotReaders) {
  for (int i = 0; i < 600; ++i) seen.kernels.add(dispatch(one, {.barrier_bit = false}), {.reads = {data}});
  launch(one, {.writes = {data}});
  EXPECT_THAT(races(), IsEmpty());
  EXPECT_THAT(notes, ElementsAre(HasSubstr("kept only the latest")));
}

TEST_F(Races, SayThatTheyTookGapsForOrder) {
  for (int i = 0; i < 600; ++i) {
    const uint64_t done = signal();
    dispatch(one, {.completion = done, .barrier_bit = false});
    if (i % 2 == 0) wait(done);
  }
  EXPECT_THAT(races(), IsEmpty());
  EXPECT_THAT(notes, ElementsAre(HasSubstr("took the gaps for order")));
}

// A handler sees the first dispatch end, the second is submitted, and only then does the program look at the signal.
class RacesAfterAHandler : public Races {
 protected:
  std::vector<std::string> races_if_handler(bool reads_time) {
    const uint64_t done = signal();
    launch(one, {.writes = {data}}, done);
    thread = 2;
    observe(done);
    if (reads_time) call(FunctionId::hsa_amd_profiling_get_dispatch_time, {kGpu, done});
    thread = 1;
    launch(other, {.reads = {data}});
    add([&](schema::Event::Builder event) {
      event.initCall().setFunction(static_cast<uint16_t>(FunctionId::hsa_signal_load_relaxed));
      event.initObserve().setSignal(done);
    });
    return races();
  }
};

TEST_F(RacesAfterAHandler, AreOrderedIfItIsTheProgramsOwn) { EXPECT_THAT(races_if_handler(true), IsEmpty()); }

TEST_F(RacesAfterAHandler, AreOrderedIfHipSetItToSynchronise) {
  load_hips_kernels();
  EXPECT_THAT(races_if_handler(false), IsEmpty());
}

TEST_F(RacesAfterAHandler, AreFoundIfHipSetItToTimeAnEvent) {
  load_hips_kernels();
  EXPECT_THAT(races_if_handler(true), testing::SizeIs(1));
}

}  // namespace
}  // namespace hsarr::test
