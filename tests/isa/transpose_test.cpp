// Transposing loads exist to feed matrix instructions. So each must turn a matrix that lies in memory row after row
// into the operand in which a lane has a part of one column, with the rows that matrix_test.cpp expects there.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/isa/wave_registers.h"

namespace hsarr::test {
namespace {

constexpr unsigned kAddress = 6, kImage = 8, kResult = 16, kColumns = 16;

struct Load {
  Target target;
  std::string name;
  unsigned bits;      // Of an element.
  unsigned elements;  // That a lane gets.
  // The first row and column that a lane reads, and the first row that it gets, of the column of its number.
  std::pair<unsigned, unsigned> (*reads)(unsigned lane);
  unsigned (*gets)(unsigned lane);
};

using Start = std::pair<unsigned, unsigned>;
const auto kSquares = [](unsigned lane) { return Start(lane / 16 % 2 * 8 + lane % 8, lane % 16 / 8 * 8); };
const auto kHalfSquares = [](unsigned lane) { return lane / 16 % 2 * 8 + lane / 32 * 4; };

const std::vector<Load> kLoads = {
    {{Processor::gfx950},
     "ds_read_b64_tr_b16",
     16,
     4,
     [](unsigned lane) { return Start(lane / 4, lane % 4 * 4); },
     [](unsigned lane) { return lane / 16 * 4; }},
    {{Processor::gfx950},
     "ds_read_b64_tr_b8",
     8,
     8,
     [](unsigned lane) { return Start(lane / 2, lane % 2 * 8); },
     [](unsigned lane) { return lane / 16 * 8; }},
    {{Processor::gfx950},
     "ds_read_b64_tr_b4",
     4,
     16,
     [](unsigned lane) { return Start(lane, 0); },
     [](unsigned lane) { return lane / 16 * 16; }},
    {{Processor::gfx950},
     "ds_read_b96_tr_b6",
     6,
     16,
     [](unsigned lane) { return Start(lane / 32 * 32 + lane / 4 % 2 * 16 + lane % 32 / 8 * 4 + lane % 4, 0); },
     [](unsigned lane) { return lane / 16 * 16; }},
    {{Processor::gfx1201, 32}, "global_load_tr_b64", 8, 8, kSquares, kHalfSquares},
    {{Processor::gfx1201, 32}, "global_load_tr_b128", 16, 8, kSquares, kHalfSquares},
    {{Processor::gfx1201}, "global_load_tr_b64", 8, 4, kSquares, kHalfSquares},
    {{Processor::gfx1201}, "global_load_tr_b128", 16, 4, kSquares, kHalfSquares},
};

TEST(TransposingLoads, GiveEachLaneAPartOfAColumn) {
  std::minstd_rand random(1);
  for (const Load& load : kLoads) {
    // Lane N first stores row N, which is in its registers, in 32 bytes of its own.
    WaveRegisters before;
    for (unsigned lane = 0; lane < 64; ++lane) {
      for (unsigned column = 0; column < kColumns; ++column)
        before.put(kImage, lane, column * load.bits, load.bits, random());
      const auto [row, column] = load.reads(lane);
      before.put(kAddress, lane, 0, 32, 32 * row + column * load.bits / 8);
    }
    const std::string result = register_range(kResult, load.elements * load.bits);
    const std::string text = fmt::format(
        fmt::runtime(load.name[0] == 'd'
                         ? "ds_write_b128 v1, v[8:11]; ds_write_b128 v1, v[12:15] offset:16; {} {}, v6"
                         : "global_store_b128 v1, v[8:11], s[0:1]; global_store_b128 v1, v[12:15], s[0:1] offset:16;"
                           "{} {}, v6, s[0:1]"),
        load.name, result);
    const WaveRegisters after = before.after(load.target, assemble(load.target, "v_lshlrev_b32 v1, 5, v0;" + text));
    for (unsigned lane = 0; lane < load.target.wave_size; ++lane) {
      for (unsigned i = 0; i < load.elements; ++i) {
        ASSERT_EQ(after.get(kResult, lane, i * load.bits, load.bits),
                  before.get(kImage, load.gets(lane) + i, lane % kColumns * load.bits, load.bits))
            << load.target << " " << load.name << ", lane " << lane << ", element " << i;
      }
    }
  }
}

}  // namespace
}  // namespace hsarr::test
