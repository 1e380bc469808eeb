#include "analysis/diff/diff.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "tests/analysis/trace_script.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint64_t kOtherBase = 0x7e12'3456'7000;

// Writes the same program twice, at different addresses. `second` tells the two apart.
using Program = std::function<void(TraceScript&, bool second)>;

analysis::Comparison compare_runs(const Program& program, std::string_view second_code = "analysis_kernels") {
  TraceScript one;
  TraceScript other(kOtherBase, second_code);
  program(one, false);
  program(other, true);
  TraceReader a(one.finish());
  TraceReader b(other.finish());
  return analysis::compare(a, b);
}

// Each as "kind at dispatch: message".
std::vector<std::string> differences(const Program& program, std::string_view second_code = "analysis_kernels") {
  std::vector<std::string> lines;
  for (const auto& found : compare_runs(program, second_code).differences) {
    lines.push_back(std::string(name(found.kind)) + " at " +
                    (found.dispatch ? std::to_string(*found.dispatch) : "none") + ": " + found.message);
  }
  return lines;
}

enum class Link { barrier, wait, poll, nothing };

void produce_and_consume(TraceScript& script, Link link) {
  const uint64_t buffer = script.allocate(256);
  const uint64_t done = script.signal();
  const uint64_t reader = script.queue();
  script.dispatch(script.queue(), {.kernargs = {buffer}, .completion = done});
  if (link == Link::barrier) script.barrier(reader, {done});
  if (link == Link::wait) script.wait(done);
  if (link == Link::poll) script.observe(done);
  script.dispatch(reader, {.kernel = "look_up", .kernargs = {buffer}});
}

Program linked_by(Link in_a, Link in_b) {
  return [=](TraceScript& script, bool second) { produce_and_consume(script, second ? in_b : in_a); };
}

TEST(Diff, AnyMeansOfOrderingEqualsAnyOther) {
  for (const Link link : {Link::barrier, Link::wait, Link::poll}) {
    const auto comparison = compare_runs(linked_by(Link::barrier, link));
    EXPECT_THAT(comparison.differences, IsEmpty());
    EXPECT_THAT(comparison.notes, IsEmpty());
    EXPECT_EQ(comparison.operations, 2);
  }
}

TEST(Diff, FindsAMissingBarrierOrWaitOnEitherSide) {
  EXPECT_THAT(differences(linked_by(Link::barrier, Link::nothing)),
              ElementsAre(HasSubstr(
                  "order at 1: dispatch 1 (look_up) is ordered after dispatch 0 (reverse) in A, but not in B")));
  EXPECT_THAT(differences(linked_by(Link::nothing, Link::wait)), ElementsAre(HasSubstr("in B, but not in A")));
}

TEST(Diff, OrderThatOnlyTimingGaveIsANote) {
  const auto comparison = compare_runs(linked_by(Link::poll, Link::nothing));
  EXPECT_THAT(comparison.differences, IsEmpty());
  EXPECT_THAT(comparison.notes, ElementsAre(HasSubstr("by timing alone")));
}

TEST(Diff, NamesTheChangedKernelAndNotThoseThatOnlyMoved) {
  const Program program = [](TraceScript& script, bool) {
    const uint64_t queue = script.queue();
    for (const char* kernel : {"scale", "look_up", "reverse"}) script.dispatch(queue, {.kernel = kernel});
  };
  EXPECT_THAT(differences(program, "analysis_kernels_changed"),
              ElementsAre(HasSubstr("work at 2: dispatch 2 (reverse): the kernel's code is")));
}

TEST(Diff, NamesTheArgumentOrFieldThatDiffers) {
  const auto launching = [](const std::function<Launch(uint64_t buffer, uint64_t other, bool second)>& launch) {
    return differences([&](TraceScript& script, bool second) {
      const uint64_t queue = script.queue();
      const uint64_t buffer = script.allocate(256);
      const uint64_t other = script.allocate(256);
      script.dispatch(queue, {.kernel = "scale", .kernargs = {buffer, other}});
      script.dispatch(queue, launch(buffer, other, second));
    });
  };
  EXPECT_THAT(
      launching([](uint64_t buffer, uint64_t, bool second) { return Launch{.kernargs = {buffer + 4 * second}}; }),
      ElementsAre(HasSubstr("argument arg0 is offset 0 of a 256-byte device buffer in A, and offset 4 of")));
  EXPECT_THAT(launching([](uint64_t buffer, uint64_t other, bool second) {
                return Launch{.kernargs = {second ? other : buffer}};
              }),
              ElementsAre(HasSubstr("and another buffer in B")));
  EXPECT_THAT(launching([](uint64_t, uint64_t, bool second) { return Launch{"scale", {0, 0, (7UL + second) << 32}}; }),
              ElementsAre(HasSubstr("argument arg3 is 7 in A, and 8 in B")));
  EXPECT_THAT(launching([](uint64_t, uint64_t, bool second) { return Launch{"run_job", {(7UL + second) << 32, 0}}; }),
              ElementsAre(HasSubstr("argument arg0 at byte 4 is 7 in A, and 8 in B")));
  EXPECT_THAT(launching([](uint64_t, uint64_t, bool second) {
                return Launch{.edit = [=](auto& packet) { packet.grid_size_x += second; }};
              }),
              ElementsAre(HasSubstr("grid_size_x is 256 in A, and 257 in B")));
  EXPECT_THAT(launching([](uint64_t, uint64_t, bool second) { return Launch{second ? "look_up" : "reverse"}; }),
              ElementsAre("work at 1: where A has dispatch 1 (reverse), B has dispatch 1 (look_up)"));
}

TEST(Diff, AStructureThatChangesNoResultMayDifferInItsPadding) {
  const auto with_results = [](bool equal) {
    return compare_runs([=](TraceScript& script, bool second) {
      const uint64_t buffer = script.allocate(256);
      const uint64_t operation = script.dispatch(script.queue(), {"run_job", {7UL + second, buffer}});
      script.check(buffer, Bytes(8, equal ? 1 : 1 + second), operation);
    });
  };
  EXPECT_THAT(with_results(true).differences, IsEmpty());
  EXPECT_THAT(with_results(true).notes,
              ElementsAre(HasSubstr("padding, dispatch 0 (run_job): argument arg0 at byte 0")));
  EXPECT_EQ(with_results(false).differences.at(0).kind, analysis::DifferenceKind::work);
}

TEST(Diff, APartThatDifferedHarmlesslyIsNotBlamedLater) {
  const auto with_factor_changed = [](bool changed) {
    return differences([=](TraceScript& script, bool second) {
      const uint64_t queue = script.queue();
      const uint64_t buffer = script.allocate(256);
      for (int i = 0; i < 4; ++i) {
        const bool goes_wrong = second && i == 3;
        const uint64_t factor = goes_wrong && changed ? 6 : 5;
        const uint64_t operation = script.dispatch(queue, {"run_job", {(7UL + second) | factor << 32, buffer}});
        script.check(buffer, Bytes(8, goes_wrong), operation, true);
      }
    });
  };
  EXPECT_THAT(with_factor_changed(false), ElementsAre(HasSubstr("result at 3")));
  EXPECT_THAT(with_factor_changed(true),
              ElementsAre("work at 3: dispatch 3 (run_job): argument arg0 at byte 4 is 5 in A, and 6 in B",
                          HasSubstr("result at 3")));
}

TEST(Diff, AStructureIsBlamedThoughOtherResultsAgreeMeanwhile) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                const uint64_t queue = script.queue();
                const uint64_t buffer = script.allocate(256), other = script.allocate(256);
                script.dispatch(queue, {"run_job", {7UL + second, buffer}});
                script.check(other, Bytes(8, 1), script.dispatch(queue, {.kernargs = {other}}));
                script.check(buffer, Bytes(8, second), script.dispatch(queue, {.kernargs = {buffer}}));
              }),
              ElementsAre(HasSubstr("work at 0"), HasSubstr("result at 2")));
}

TEST(Diff, HalfAnAddressInAStructureIsPaddingEvenWithNoResults) {
  const auto comparison = compare_runs([](TraceScript& script, bool second) {
    script.dispatch(script.queue(), {"run_job", {second ? 0x6d0a'0000'0001UL : 0x6f01'0000'0001UL, 0}});
  });
  EXPECT_THAT(comparison.differences, IsEmpty());
  EXPECT_THAT(comparison.notes, ElementsAre(HasSubstr("only in padding")));
}

TEST(Diff, WhatNoKernelChangedInTheProgramsOwnMemoryIsNoResult) {
  const auto writing = [](uint8_t in_a, uint8_t in_b) {
    return differences([=](TraceScript& script, bool second) {
      const uint64_t buffer = script.allocate(1000, schema::Allocation::Kind::LOCKED);
      Bytes bytes(1000, second ? 0xaa : 0xbb);
      script.write(buffer, bytes);
      bytes[600] = second ? in_b : in_a;
      script.check(buffer, bytes, script.dispatch(script.queue(), {.kernargs = {buffer}}));
    });
  };
  EXPECT_THAT(writing(1, 1), IsEmpty());
  EXPECT_THAT(writing(1, 2), ElementsAre(HasSubstr("what the host wrote"), HasSubstr("at offset 600")));
}

TEST(Diff, AnEmptyClassIsPaddingButABoolIsNot) {
  const auto differing_in = [](uint64_t bit) {
    TraceScript one(kOtherBase, "functor_kernel"), other(kOtherBase, "functor_kernel");
    one.dispatch(one.queue(), {"_Z5apply4Plusb", {0}});
    other.dispatch(other.queue(), {"_Z5apply4Plusb", {bit}});
    return run_hsarr({"diff", one.finish(), other.finish()});
  };
  EXPECT_EQ(differing_in(1).status, 0);
  EXPECT_THAT(differing_in(1 << 8).out, HasSubstr("argument arg1 is 0 in A, and 1 in B"));
}

// As when HIP copies results to pinned memory with a kernel, while the program waits.
TEST(Diff, BytesOfUnknownWriterAreResultsUntilTheHostHasSeenTheirDispatchFinish) {
  const auto having_seen = [](bool own_signal) {
    return differences([=](TraceScript& script, bool second) {
      const uint64_t queue = script.queue();
      const uint64_t buffer = script.allocate(4, schema::Allocation::Kind::HOST);
      const uint64_t earlier = script.signal(), own = script.signal();
      script.dispatch(queue, {.completion = earlier});
      const uint64_t operation = script.dispatch(queue, {.kernargs = {buffer}, .completion = own});
      if (own_signal) script.add([&](auto event) { event.initFinished().setThrough({operation}); });
      script.observe(own_signal ? own : earlier);
      script.add([&](auto event) {
        event.initWrite().setAddress(buffer);
        event.getWrite().setWriter(schema::Write::Writer::HOST_OR_FINISHED);
        event.getWrite().initData().setSize(4);
      });
      script.check(buffer, bytes_of(second ? 2 : 1), operation);
    });
  };
  EXPECT_THAT(having_seen(false), ElementsAre(HasSubstr("result at 1")));
  EXPECT_THAT(having_seen(true), IsEmpty());
}

TEST(Diff, FindsWorkThatOnlyOneHas) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                const uint64_t queue = script.queue();
                for (int i = 0; i < 2 + second; ++i) script.dispatch(queue);
              }),
              ElementsAre("work at 2: where A has nothing more, B has dispatch 2 (reverse)"));
}

TEST(Diff, FindsTheFirstCheckpointThatDiffersHoweverItsBlocksAreCut) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                const uint64_t queue = script.queue();
                const uint64_t buffer = script.allocate(2000);
                for (int i = 0; i < 4; ++i) {
                  Bytes bytes(2000, 1);
                  std::ranges::copy(bytes_of(buffer + 24), bytes.begin());
                  bytes[1500] += second && i >= 2;
                  const uint64_t operation = script.dispatch(queue, {.kernargs = {buffer}});
                  const size_t cut = second ? 400 : 1600;
                  script.check(buffer, ByteView(bytes).first(cut), operation, true);
                  script.check(buffer + cut, ByteView(bytes).subspan(cut), operation, true);
                }
              }),
              ElementsAre(testing::AllOf(HasSubstr("result at 2: after dispatch 2"), HasSubstr("at offset 1500"))));
}

TEST(Diff, ACopysResultIsLaidAtTheLastDispatchOnItsSource) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                const uint64_t queue = script.queue();
                const uint64_t buffer = script.allocate(4);
                script.dispatch(queue, {.kernargs = {buffer}});
                script.dispatch(queue);
                const uint64_t host = second ? 0x5000 : 0x6004;
                script.check(host, bytes_of(second ? 1.5F : 1.0F), script.copy(host, buffer, 4));
              }),
              ElementsAre(testing::AllOf(HasSubstr("result at 0"),
                                         HasSubstr("0x3f800000 (1.0) in A and 0x3fc00000 (1.5) in B"))));
}

TEST(Diff, AlignsLikeThreadsByTheirData) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                const uint64_t queue = script.queue();
                for (uint32_t turn = 0; turn < 3; ++turn) {
                  script.thread = turn + 1;
                  const uint32_t job = second ? 2 - turn : turn;
                  const uint64_t buffer = script.allocate(4);
                  script.check(buffer, bytes_of(job), script.dispatch(queue, {.kernargs = {buffer}}), true);
                }
              }),
              IsEmpty());
}

// Four threads do the same work on their own data, and which results a run checks is chance. They start in another
// order in the second run, and differ only far into their buffers.
void like_threads(TraceScript& script, bool second, unsigned seed, bool last_result_changes) {
  std::mt19937 random(2 * seed + second);
  const uint64_t queue = script.queue();
  for (uint32_t turn = 0; turn < 4; ++turn) {
    script.thread = turn + 1;
    const uint64_t job = second ? (turn + seed) % 4 : turn, buffer = script.allocate(256);
    for (uint64_t round = 0; round < 6; ++round) {
      const uint64_t operation = script.dispatch(queue, {.kernargs = {buffer}});
      Bytes result(256);
      result[200] = job * round + (second && last_result_changes && job == 2 && round == 5);
      if (random() % 2 == 0 || (last_result_changes && round == 5)) script.check(buffer, result, operation, true);
    }
  }
}

TEST(Diff, AlignsLikeThreadsWhicheverResultsWereChecked) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    EXPECT_THAT(differences([&](TraceScript& script, bool second) { like_threads(script, second, seed, false); }),
                IsEmpty())
        << seed;
    EXPECT_THAT(differences([&](TraceScript& script, bool second) { like_threads(script, second, seed, true); }),
                ElementsAre(HasSubstr("is 10 in A and 11 in B")))
        << seed;
  }
}

TEST(Diff, AcceptsLikeJobsThatOtherThreadsTook) {
  const auto comparison = compare_runs([](TraceScript& script, bool second) {
    const uint64_t queue = script.queue();
    const uint64_t buffers[] = {script.allocate(4), script.allocate(4)};
    for (uint32_t job = 0; job < 6; ++job) {
      script.thread = second ? job % 2 : job / 3;
      const uint64_t buffer = buffers[script.thread++];
      script.check(buffer, bytes_of(job), script.dispatch(queue, {.kernargs = {buffer}}), true);
    }
  });
  EXPECT_THAT(comparison.differences, IsEmpty());
  EXPECT_THAT(comparison.notes, testing::Contains(HasSubstr("shared out differently")));
}

TEST(Diff, SaysThatItLeftOrderOut) {
  const auto comparison = compare_runs([](TraceScript& script, bool) {
    const uint64_t from = script.allocate(4);
    for (int i = 0; i < 100; ++i) script.copy(script.allocate(4), from, 4, script.signal());
  });
  EXPECT_THAT(comparison.notes, ElementsAre(HasSubstr("only the order of the latest")));
}

TEST(Diff, AcceptsAThreadPoolsOtherSharing) {
  const auto comparison = compare_runs([](TraceScript& script, bool second) {
    const uint64_t queue = script.queue();
    for (uint64_t job = 0; job < 6; ++job) {
      script.thread = 1 + (second ? job % 2 : job / 3);
      script.dispatch(queue, {"scale", {0, 0, job}});
    }
  });
  EXPECT_THAT(comparison.differences, IsEmpty());
  EXPECT_THAT(comparison.notes, ElementsAre(HasSubstr("shared out differently")));
}

TEST(Diff, TheTurnsOfThreadsAtOneBufferAreNoDifference) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                const uint64_t queue = script.queue();
                const uint64_t total = script.allocate(4);
                const uint64_t done = script.signal(2);
                script.dispatch(queue, {.kernargs = {total}});
                uint32_t sum = 0;
                for (uint32_t turn = 0; turn < 2; ++turn) {
                  script.thread = 2 + (turn ^ second);
                  if (turn == 1) script.wait(done);
                  sum += script.thread;
                  script.check(total, bytes_of(sum), script.dispatch(queue, {"scale", {total, 0, script.thread}, done}),
                               true);
                  if (turn == 0) script.change(done, 1, schema::SignalChange::How::SUBTRACT);
                }
              }),
              IsEmpty());
}

TEST(Diff, ACheckThatCameAfterTheHostWentOnIsNoResult) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                const uint64_t buffer = script.allocate(4, schema::Allocation::Kind::HOST);
                const uint64_t operation = script.dispatch(script.queue(), {.kernargs = {buffer}});
                script.observe(script.signal(0));
                if (second) script.write(buffer, bytes_of(2));
                script.check(buffer, bytes_of(second ? 2 : 1), operation);
              }),
              IsEmpty());
}

TEST(Diff, AResultStillCountsAfterAWaitForAnotherQueue) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                const uint64_t buffer = script.allocate(4, schema::Allocation::Kind::HOST), done = script.signal();
                const uint64_t operation = script.dispatch(script.queue(), {.kernargs = {buffer}});
                script.barrier(script.queue(), {}, done);
                script.wait(done);
                script.add([&](auto event) { event.initFinished().setThrough({operation}); });
                script.add([&](auto event) {
                  event.initWrite().setAddress(buffer);
                  event.getWrite().setWriter(schema::Write::Writer::HOST_OR_FINISHED);
                  describe_blob(event.getWrite().initData(), bytes_of(second ? 2 : 1));
                });
                script.check(buffer, bytes_of(second ? 2 : 1), operation);
              }),
              ElementsAre(testing::StartsWith("result at 0")));
}

TEST(Diff, AFaultInOneIsADifference) {
  EXPECT_THAT(differences([](TraceScript& script, bool second) {
                if (second) script.add([](auto event) { event.initFailure(); });
              }),
              ElementsAre(HasSubstr("A meets no GPU failure, and B a GPU memory fault")));
}

TEST(Diff, ExitsByWhatItFinds) {
  TraceScript one;
  TraceScript other;
  produce_and_consume(one, Link::barrier);
  produce_and_consume(other, Link::nothing);
  const std::string a = one.finish();
  const std::string b = other.finish();
  const RunResult same = run_hsarr({"diff", a, a, "--json"});
  EXPECT_EQ(same.status, 0);
  EXPECT_EQ(same.json().at("equal"), true);
  const RunResult different = run_hsarr({"diff", a, b, "--json"});
  EXPECT_EQ(different.status, 1);
  EXPECT_EQ(different.json().at("first").at("kernel"), "look_up");
  std::filesystem::resize_file(b, std::filesystem::file_size(b) - 1);
  EXPECT_EQ(run_hsarr({"diff", b, b}).status, 2);
}

}  // namespace
}  // namespace hsarr::test
