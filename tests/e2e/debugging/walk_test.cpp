// Random walks through each workload: going back restores all state, and a dispatch that is run again does as it did.

#include <random>

#include "engine/debug/debugger.h"
#include "tests/e2e/debugging/programs.h"

namespace hsarr::test {
namespace {

using engine::Direction;
using engine::Stride;

// Every register and byte of the workgroups that are running, and all that the dispatch ever writes.
uint64_t state_of(engine::Debugger& debugger) {
  const auto [dispatch, moment] = debugger.whereabouts().position;
  const std::shared_ptr<isa::Player> player = debugger.history().player(dispatch);
  player->go_to(moment);
  uint64_t sum = dispatch;
  const auto add = [&](const auto& items) {
    const auto bytes = std::as_bytes(std::span(items));
    sum = checksum_of({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, sum);
  };
  for (const uint64_t index : player->resident_workgroups()) {
    const isa::WorkgroupImage& image = *player->workgroup(index);
    for (const isa::Wave& wave : image.waves) {
      add(wave.scalars);
      add(std::array<uint64_t, 5>{index, wave.pc, wave.mode.bits, wave.scc, static_cast<uint64_t>(wave.state)});
    }
    add(image.vectors);
    add(image.lds);
    add(image.private_memory);
  }
  for (const auto [address, size] : player->course().written) {
    Bytes bytes(size);
    player->read(address, bytes);
    add(bytes);
  }
  return sum;
}

void walk_forth_and_back(engine::Debugger& debugger, Stride stride, unsigned steps) {
  std::vector<std::pair<engine::Position, uint64_t>> way;
  for (bool goes_on = true; goes_on && way.size() < steps;) {
    way.emplace_back(debugger.whereabouts().position, state_of(debugger));
    goes_on = debugger.step(stride, Direction::forward).reason == engine::Arrival::Reason::step;
    ASSERT_TRUE(!goes_on || state_of(debugger) != way.back().second) << "a step changed nothing";
  }
  for (; !way.empty(); way.pop_back()) {
    debugger.step(stride, Direction::backward);
    ASSERT_EQ(debugger.whereabouts().position, way.back().first) << way.size();
    ASSERT_EQ(state_of(debugger), way.back().second) << way.size();
  }
}

void walk(const Arguments& command, Stride stride = Stride::instruction, std::optional<uint64_t> chaos = std::nullopt,
          const std::string& isa = "gfx90a") {
  const Recording recording(command, {"--isa", isa}, {{"CODE_OBJECT=" + debugging_file("variables.15.gfx90a.O0.co")}});
  ASSERT_TRUE(passed(recording.result));
  engine::Debugger debugger({.device = {.emulator = {.chaos = chaos}}, .request = {.trace = recording.trace}});
  engine::History& history = debugger.history();
  if (!chaos) {
    EXPECT_EQ(history.result().digest, replay(recording.trace).json()["digest"].get<std::string>());
    EXPECT_EQ(history.result().outcome, replay::Outcome::match);
  }
  std::mt19937 random(7);
  const size_t count = history.dispatches().size();
  for (unsigned round = 0; round < 4; ++round) {
    const size_t dispatch = random() % count;
    debugger.go_to_dispatch(dispatch);
    const std::shared_ptr<isa::Player> player = history.player(dispatch);
    const uint64_t workgroup = player->course().turns[random() % player->course().turns.size()];
    const auto [x, y, z] = engine::size_of_workgroup(*player, workgroup);
    debugger.focus_on(engine::Coordinates{.index = workgroup},
                      engine::Coordinates{.index = random() % (uint64_t{x} * y * z)});
    // Every other walk starts near the thread's end, and so goes on into the next dispatch.
    if (round % 2 == 1 && dispatch + 1 < count) {
      const engine::Focus focus = debugger.whereabouts().focus;
      debugger.go_to_dispatch(dispatch + 1);
      debugger.step(stride, Direction::backward);
      debugger.focus_on(engine::Coordinates{.index = focus.workgroup}, engine::Coordinates{.index = focus.thread});
    }
    debugger.step(stride, Direction::forward);
    for (unsigned skipped = random() % 3; skipped != 0; --skipped)
      debugger.step(stride, round % 2 == 1 ? Direction::backward : Direction::forward);
    if (!debugger.view().is_running()) debugger.step(stride, Direction::backward);
    ASSERT_NO_FATAL_FAILURE(walk_forth_and_back(debugger, stride, 10 + random() % 50)) << "round " << round;
  }
  for (size_t dispatch = 0; dispatch < count; dispatch += 1 + count / 50)
    EXPECT_TRUE(history.player(dispatch)->ends_as_taped()) << dispatch;
}

using Walks = testing::TestWithParam<std::string>;
TEST_P(Walks, ComeBackToTheSameState) { walk(workload(GetParam())); }
INSTANTIATE_TEST_SUITE_P(, Walks,
                         testing::Values("device_printf", "handshake", "histogram", "host_threads", "linked_list",
                                         "math_double_half", "scratch", "sgemm", "stream_pipeline", "symbols",
                                         "wave_reduce", "zero_copy"),
                         [](const auto& info) { return info.param; });
INSTANTIATE_TEST_SUITE_P(Full, Walks, testing::Values("rocprim_sort", "rocrand_philox", "rocsparse_csrmv"),
                         [](const auto& info) { return info.param; });

TEST(OtherWalks, ComeBackInWavesOf32AndUnderChaos) {
  walk(workload("sgemm"), Stride::instruction, std::nullopt, "gfx1030");
  walk(workload("histogram"), Stride::instruction, 3);
}

TEST(OtherWalks, ComeBackThroughKernelsThatWait) {
  for (const Arguments& command :
       {scenario("kernel_waits_for_kernel"), hip_scenario("device_malloc"), chain("late_payload")})
    walk(command);
}

TEST(OtherWalks, ComeBackByLines) { walk({debugging_file("hip5/survey"), "launch"}, Stride::line_over_calls); }

// It takes many checkpoints. Turns of a dispatch that is run straight through are the reference.
void expect_same_states_in_reverse(const Arguments& command) {
  const Recording recording(command);
  engine::History history({.request = {.trace = recording.trace}});
  const std::shared_ptr<isa::Player> player = history.player(history.dispatches().size() - 1);
  const auto registers_before = [&](uint64_t turn) {
    player->go_to({turn, 5});
    return player->workgroup(player->course().turns[turn])->vectors;
  };
  std::map<uint64_t, std::vector<uint32_t>, std::greater<>> seen;
  for (uint64_t turn = 0; turn < player->end().turn; turn += 1 + player->end().turn / 23)
    seen[turn] = registers_before(turn);
  ASSERT_GT(seen.size(), 10U);
  for (const auto& [turn, registers] : seen) EXPECT_EQ(registers_before(turn), registers) << turn;
  EXPECT_TRUE(player->ends_as_taped());
}

TEST(Checkpoints, GiveTheStateThatRunningOnGives) {
  expect_same_states_in_reverse(chain("long_dispatch", "20000"));
  expect_same_states_in_reverse(chain("long_dispatch_in_memory"));
}

}  // namespace
}  // namespace hsarr::test
