// Stepping, saving and restoring a replay.
#include "engine/replay/session.h"

#include <random>

#include "analysis/decode/packets.h"
#include "engine/replay/head_starts.h"
#include "engine/replay/investigation.h"
#include "format/trace_writer.h"
#include "model/submission.h"
#include "model/walk.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using engine::ReplaySession;

struct Recorded {
  explicit Recorded(const Arguments& command) : recording(command) {
    whole = investigate(runner, {.trace = recording.trace});
    TraceReader trace(recording.trace);
    for (const Event event : trace.events()) {
      if (is_submission(event)) operations.push_back(operation_of(event));
    }
  }

  // The emulator says which dispatches it runs.
  engine::ReplaySetup setup() const {
    engine::ReplaySetup setup{runner.device(), {.trace = recording.trace, .mendings = whole.mendings}};
    setup.settings.report_accesses = true;
    return setup;
  }

  const Recording recording;
  const engine::ReplayRunner runner{recording.trace, {.kind = engine::DeviceKind::emulator}};
  replay::Result whole;
  std::vector<uint64_t> operations;
};

auto summary_of(const replay::Result& result) {
  const std::multiset printed(result.device_output.begin(), result.device_output.end());  // Waves print in any order.
  return std::tuple(result.digest, result.checks_passed, result.checks_failed, result.dispatches, printed);
}

bool ran_anything_before(const replay::Position& position, const engine::ReplayOutput& output) {
  return std::ranges::any_of(output.records, [&](const emulator::Record& record) {
    const auto* ran = std::get_if<emulator::AccessRecord>(&record);
    const uint64_t operation = ran ? ran->work.correlation : 0;
    return operation != 0 && (operation < position.operation || position.operation == 0);
  });
}

class Snapshots : public testing::TestWithParam<Arguments> {};

TEST_P(Snapshots, AtRandomOperationsLeadToTheSameDigest) {
  const Recorded recorded(GetParam());
  ASSERT_EQ(recorded.whole.outcome, replay::Outcome::match) << recorded.recording.result;
  std::mt19937 random(GTEST_FLAG_GET(random_seed));  // 0, unless --gtest_random_seed asks for other places.
  for (int trial = 0; trial < 2; ++trial) {
    const uint64_t operation = recorded.operations.at(random() % recorded.operations.size());
    SCOPED_TRACE(operation);
    ReplaySession session(recorded.setup());
    session.step_to(operation);
    EXPECT_EQ(session.position().operation, operation);
    const engine::Snapshot snapshot = session.save().value();
    EXPECT_EQ(summary_of(session.finish().result), summary_of(recorded.whole));

    session.restore(snapshot);
    EXPECT_EQ(session.position(), snapshot.saved.position);
    const engine::ReplayOutput again = session.finish();
    EXPECT_FALSE(again.result.failure) << again.result.failure->message.text();
    EXPECT_EQ(summary_of(again.result), summary_of(recorded.whole));
    EXPECT_FALSE(ran_anything_before(snapshot.saved.position, again));
  }
}

std::vector<Arguments> each(Arguments (*command)(const std::string&), const Arguments& names) {
  std::vector<Arguments> commands;
  std::ranges::transform(names, std::back_inserter(commands), command);
  return commands;
}

const auto kHipWorkload = [](const std::string& name) { return workload(name); };
const auto kHipScenario = [](const std::string& name) { return hip_scenario(name); };
const auto kLastWord = [](const auto& info) { return std::filesystem::path(info.param.back()).filename().string(); };

INSTANTIATE_TEST_SUITE_P(Workloads, Snapshots,
                         testing::ValuesIn(each(kHipWorkload,
                                                {"device_printf", "handshake", "histogram", "host_threads",
                                                 "linked_list", "math_double_half", "scratch", "sgemm",
                                                 "stream_pipeline", "symbols", "wave_reduce", "zero_copy"})),
                         kLastWord);
INSTANTIATE_TEST_SUITE_P(FullWorkloads, Snapshots,
                         testing::ValuesIn(each(kHipWorkload, {"rocprim_sort", "rocrand_philox", "rocsparse_csrmv"})),
                         kLastWord);
INSTANTIATE_TEST_SUITE_P(Scenarios, Snapshots,
                         testing::ValuesIn(each(scenario, {"async_copies", "barrier_value", "blocking_copies",
                                                           "consumer_before_producer", "image_sample", "svm_reshaped",
                                                           "defined_variable", "flags_in_pinned_memory",
                                                           "locked_unaligned", "rectangle_copies", "restart_runtime"})),
                         kLastWord);
INSTANTIATE_TEST_SUITE_P(HipScenarios, Snapshots,
                         testing::ValuesIn(each(kHipScenario,
                                                {"device_malloc", "graph", "managed_memory", "wait_value"})),
                         kLastWord);

TEST(Session, GoesBackFromAFaultAndMeetsItAgain) {
  const Recorded recorded({built("tests/workloads/faulty/oob_chain")});
  const uint64_t culprit = recorded.whole.failure.value().operation.value();
  ReplaySession session(recorded.setup());
  session.step_to(culprit);
  const engine::Snapshot snapshot = session.save().value();
  for (int attempt = 0; attempt < 2; ++attempt) {
    session.step_to(culprit + 1);
    EXPECT_TRUE(session.has_ended());
    const replay::Result result = session.finish().result;
    EXPECT_EQ(result.outcome, replay::Outcome::fault);
    EXPECT_EQ(result.failure.value().operation, culprit);
    EXPECT_TRUE(result.reproduced);
    session.restore(snapshot);
  }
}

// A copy of a slow_chain in which one launch makes another number of rounds.
std::string with_other_rounds(const Recorded& recorded, size_t launch) {
  std::string path = recorded.recording.folder / "other.hsarr";
  TraceReader trace(recorded.recording.trace);
  TraceState state(trace);
  TraceWriter writer(path);
  size_t launches = 0;
  walk(trace, state, [&](Event event) {
    const bool grinds =
        state.is_dispatch(event) &&
        state.kernel_name(packet_of(event.getPacket()).dispatch().kernel_object).find("grind") != std::string::npos;
    writer.copy(event, trace, [&](schema::Event::Builder copy) {
      if (grinds && launches++ == launch) ++copy.getPacket().getKernargs()[sizeof(void*)];
    });
  });
  writer.finish();
  return path;
}

TEST(HeadStarts, AreTakenOnlyWhereTheEarlierEventsAreTheSame) {
  const Recorded recorded({built("tests/bench/shapes"), "slow_chain", "8", "10"});
  engine::HeadStarts head_starts(Seconds(0));
  std::set<std::string> digests;
  // The second trace saves where it parts from the first. The third shares that much, and the fourth does not.
  for (const auto& [launch, taken] : {std::pair(4, 0), {5, 0}, {6, 1}, {2, 1}}) {
    const engine::ReplaySetup setup{recorded.runner.device(), {.trace = with_other_rounds(recorded, launch)}};
    const replay::Result result = head_starts.replay(setup).result;
    EXPECT_EQ(summary_of(result), summary_of(ReplaySession(setup).finish().result)) << launch;
    EXPECT_EQ(head_starts.taken(), taken) << launch;
    digests.insert(testing::PrintToString(result.digest));
  }
  EXPECT_EQ(digests.size(), 4);
}

TEST(Session, RestoresWhatLaterWorkHadChangedAndNeedsThatMemory) {
  const Recorded recorded(workload("stream_pipeline"));
  ReplaySession session(recorded.setup());
  session.step_to(recorded.operations.at(recorded.operations.size() / 2));
  engine::Snapshot snapshot = session.save().value();
  const auto all_memory = [&] {
    std::vector<Hash> hashes;
    for (const auto& [piece, place] : snapshot.pieces) {
      if (!piece.is_plain) hashes.push_back(hash_of(session.read(piece.range).value()));
    }
    return hashes;
  };
  const std::vector<Hash> saved = all_memory();
  session.step_to(recorded.operations.back());
  EXPECT_FALSE(all_memory() == saved);
  session.restore(snapshot);
  EXPECT_TRUE(all_memory() == saved);

  snapshot.pieces.clear();
  session.restore(snapshot);
  EXPECT_NE(session.finish().result.digest, recorded.whole.digest);
}

}  // namespace
}  // namespace hsarr::test
