#include "emulator/isa/execute/observer.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/isa/machine.h"

namespace hsarr::test {
namespace {

using Lines = std::vector<std::string>;

// Writes down what it is shown, with the accesses of one thread.
struct Diarist : isa::Observer {
  explicit Diarist(Lines& lines) : lines(lines) {}

  void before(const isa::Step& step) override { lines.emplace_back(step.in.name); }
  void barrier(isa::Turn&) override { lines.emplace_back("(let go)"); }
  void access(const isa::Access& access) override {
    constexpr std::array kSpaces{"global", "LDS", "private"};
    constexpr unsigned kLane = 5;
    if (access.wave.number != 1 || (access.lanes >> kLane & 1) == 0) return;
    lines.push_back(fmt::format("({}{} {} at {} {}{})", access.reads ? "R" : "", access.writes ? "W" : "", access.size,
                                kSpaces.at(static_cast<size_t>(access.space)), access.addresses[kLane] % 4096,
                                access.bytes_of(kLane) ? "" : ", out of reach"));
  }

  Lines& lines;
};

Lines shown_with(isa::Observation::Detail detail) {
  const Target target{Processor::gfx942};
  Machine machine;
  std::vector<uint32_t> words(1024);
  isa::Launch launch =
      machine.load(target, assemble(target, R"(v_lshlrev_b32 v1, 2, v0; global_load_dword v2, v1, s[0:1]
      s_waitcnt vmcnt(0); ds_write_b32 v1, v2; s_barrier; ds_add_u32 v1, v2 offset:512
      scratch_store_byte off, v2, off offset:3; s_endpgm)"));
  launch.kernarg_address = machine.map(words);
  launch.grid[0] = launch.workgroup[0] = 128;
  launch.group_segment_size = 512;
  launch.private_segment_size = 16;
  Lines lines;

  launch.observations = {{detail, [&](const isa::Workgroup&) { return std::make_unique<Diarist>(lines); }}};
  isa::Dispatch dispatch(launch, machine);
  EXPECT_EQ(run_to_end(dispatch), isa::Dispatch::State::finished);
  return lines;
}

TEST(Observer, SeesEachInstructionAccessBarrierAndWait) {
  EXPECT_EQ(shown_with(isa::Observation::Detail::everything),
            (Lines{"v_lshlrev_b32", "global_load_dword", "(R 4 at global 276)", "s_waitcnt", "ds_write_b32",
                   "(W 4 at LDS 276)", "s_barrier", "(let go)", "ds_add_u32", "(RW 4 at LDS 788, out of reach)",
                   "scratch_store_byte", "(W 1 at private 3)", "s_endpgm"}));
}

TEST(Observer, MayAskForGlobalMemoryAlone) {
  EXPECT_EQ(shown_with(isa::Observation::Detail::global_memory), Lines{"(R 4 at global 276)"});
}

}  // namespace
}  // namespace hsarr::test
