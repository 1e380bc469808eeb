#include "emulator/isa/execute/observer.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/isa/machine.h"

namespace hsarr::test {
namespace {

using Lines = std::vector<std::string>;

// Writes down what it is shown, with the accesses of one thread.
struct Diarist : isa::Observer {
  Diarist(Lines& lines, uint64_t entry) : lines(lines), entry(entry) {}

  void before(const isa::Instruction& step, const isa::Gang&) override { lines.emplace_back(step.name); }
  void wait(const isa::Instruction&, const isa::Gang&) override { lines.emplace_back("(waits)"); }
  void barrier() override { lines.emplace_back("(let go)"); }
  void access(const isa::Access& access) override {
    constexpr std::array kSpaces{"global", "LDS", "private"};
    if (access.thread != 69) return;
    lines.push_back(fmt::format("(pc {} lane {} {}{} {} at {} {}{})", access.pc - entry, access.lane,
                                access.reads ? "R" : "", access.writes ? "W" : "", access.size,
                                kSpaces.at(static_cast<size_t>(access.space)), access.address % 4096,
                                access.is_in_reach ? "" : ", out of reach"));
  }

  Lines& lines;
  uint64_t entry;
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
  const uint64_t entry = launch.kernel_object + Descriptor().entry_offset;
  launch.observations = {{detail, [&] { return std::make_unique<Diarist>(lines, entry); }}};
  isa::Dispatch dispatch(launch, machine);
  EXPECT_EQ(run_to_end(dispatch), isa::Dispatch::State::finished);
  return lines;
}

TEST(Observer, SeesEachInstructionAccessBarrierAndWait) {
  EXPECT_EQ(shown_with(isa::Observation::Detail::everything),
            (Lines{"v_lshlrev_b32", "global_load_dword", "(pc 4 lane 5 R 4 at global 276)", "s_waitcnt", "(waits)",
                   "ds_write_b32", "(pc 16 lane 5 W 4 at LDS 276)", "s_barrier", "(let go)", "ds_add_u32",
                   "(pc 28 lane 5 RW 4 at LDS 788, out of reach)", "scratch_store_byte",
                   "(pc 36 lane 5 W 1 at private 3)", "s_endpgm"}));
}

TEST(Observer, MayAskForGlobalMemoryAlone) {
  EXPECT_EQ(shown_with(isa::Observation::Detail::global_memory), Lines{"(pc 4 lane 5 R 4 at global 276)"});
}

}  // namespace
}  // namespace hsarr::test
