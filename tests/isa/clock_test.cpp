// Kernels that wait for a time. A busy host can only make a wait longer, so no test here has an upper limit in time.

#include "emulator/isa/clock.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <thread>

#include "tests/isa/machine.h"

namespace hsarr::test {
namespace {

using namespace std::chrono_literals;

struct KernelClock {
  Target target;
  std::string reading;  // Into s10.
  uint64_t counts_per_second;
  unsigned bits = 32;
};

const std::vector<KernelClock> kKernelClocks = {
    {{Processor::gfx900}, "s_memrealtime s[10:11]", isa::kTicksPerSecond},
    {{Processor::gfx942}, "s_memtime s[10:11]", isa::kCyclesPerSecond},
    {{Processor::gfx1030, 32}, "s_memrealtime s[10:11]", isa::kTicksPerSecond},
    {{Processor::gfx1100, 32}, "s_sendmsg_rtn_b64 s[10:11], sendmsg(MSG_RTN_GET_REALTIME)", isa::kTicksPerSecond},
    {{Processor::gfx1100, 32}, "s_getreg_b32 s10, hwreg(HW_REG_SHADER_CYCLES)", isa::kCyclesPerSecond, 20},
};

struct TimedRun {
  uint32_t result = 0;  // What the kernel left in s20.
  unsigned naps = 0;
  std::chrono::steady_clock::duration duration{};
};

// Naps as a queue that has long been idle does.
TimedRun run_with_naps(const Target& target, const std::string& text) {
  Machine machine;
  std::vector<uint32_t> result(1);
  const uint64_t address = machine.map(result);
  isa::Launch launch =
      machine.load(target, assemble(target, text + "; v_mov_b32 v1, s20; global_store_dword v2, v1, s[0:1]; s_endpgm"));
  launch.kernarg_address = address;
  isa::Dispatch dispatch(launch, machine);
  TimedRun run;
  const auto start = std::chrono::steady_clock::now();
  for (auto state = isa::Dispatch::State::running; state != isa::Dispatch::State::finished; state = dispatch.run()) {
    if (state == isa::Dispatch::State::stopped) throw std::runtime_error(dispatch.stop().place.operation);
    if (state != isa::Dispatch::State::waiting) continue;
    ++run.naps;
    std::this_thread::sleep_for(4ms);
  }
  run.duration = std::chrono::steady_clock::now() - start;
  run.result = result[0];
  return run;
}

// Adds up the clock's steps until 20 ms have passed, and counts its readings.
std::string wait_for_20_ms(const KernelClock& clock, const std::string& pause) {
  return fmt::format(R"({0}; again: s_mov_b32 s12, s10; {1}; {0}; s_add_u32 s20, s20, 1
      s_sub_u32 s13, s10, s12; s_and_b32 s13, s13, {2}; s_add_u32 s14, s14, s13
      s_cmp_lt_u32 s14, {3}; s_cbranch_scc1 again)",
                     clock.reading, pause, isa::low_bits(clock.bits), clock.counts_per_second / 50);
}

TEST(Clocks, LetAKernelWaitForATimeAtLittleCost) {
  for (const KernelClock& clock : kKernelClocks) {
    for (const std::string pause : {"s_nop 0", "s_sleep 1", "s_sleep 10", "s_sleep 127"}) {
      SCOPED_TRACE(clock.reading + "; " + pause);
      const TimedRun run = run_with_naps(clock.target, wait_for_20_ms(clock, pause));
      EXPECT_GT(run.duration, 19ms);
      EXPECT_LT(run.result, 10'000U) << "readings";
      EXPECT_LT(run.naps, 200U) << "a nap for each slice would make 1,000";
    }
  }
}

TEST(Clocks, ReadTheSameInEveryRun) {
  const KernelClock& clock = kKernelClocks[0];
  const std::string text = wait_for_20_ms(clock, "s_sleep 10") + "; s_mov_b32 s20, s10";
  const uint32_t end = run_with_naps(clock.target, text).result;
  EXPECT_NEAR(end, 0.02 * isa::kTicksPerSecond, 500);
  EXPECT_EQ(run_with_naps(clock.target, text).result, end);
}

TEST(Clocks, CountTheCyclesOfASleep) {
  const TimedRun run =
      run_with_naps({}, "s_memtime s[10:11]; s_sleep 100; s_memtime s[12:13]; s_sub_u32 s20, s12, s10");
  EXPECT_NEAR(run.result, 6400, 64);
}

TEST(Clocks, LetAKernelWaitByCountingItsSleeps) {
  const uint64_t sleeps = isa::kCyclesPerSecond / 50 / 6400;
  const TimedRun run = run_with_naps(
      {}, fmt::format("again: s_sleep 100; s_add_u32 s20, s20, 1; s_cmp_lt_u32 s20, {}; s_cbranch_scc1 again", sleeps));
  EXPECT_GT(run.duration, 19ms);
  EXPECT_LT(run.naps, 200U);
}

}  // namespace
}  // namespace hsarr::test
