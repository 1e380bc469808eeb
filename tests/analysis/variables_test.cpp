// Locations and expressions, on a made-up thread.

#include <dwarf.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "analysis/variables/location.h"
#include "hsarr/error.h"
#include "tests/fuzz/made_up_thread.h"

namespace hsarr::analysis {
namespace {

using fuzz::MadeUpThread;

constexpr uint8_t kUser = 0xe9, kFormAspace = 2, kPushLane = 3, kOffset = 4, kUndefined = 8, kPieceEnd = 10;
constexpr uint8_t kS33 = 65, kV2Low = 0x82, kV2High = 0x14;  // The latter is 2562 in LEB128.

std::string located(const Bytes& expression, const char* type = "unsigned", const Bytes& frame_base = {}) {
  MadeUpThread thread;
  const Type own = *builtin_type(type);
  return value_text({own, locate(expression, own.size, frame_base, {}, thread)}, thread, 'x');
}

// No packaged compiler makes these. They follow LLVM's "DWARF Extensions For Heterogeneous Debugging".
TEST(Locations, FollowAmdsExtensions) {
  const Bytes frame_base{DW_OP_regx, kS33, DW_OP_deref_size, 4, DW_OP_lit6, DW_OP_shr, DW_OP_lit5, kUser, kFormAspace};
  EXPECT_EQ(located({DW_OP_fbreg, 8}, "uint8_t", frame_base), "0x58");  // Private byte 1024 / 64 + 8.
  EXPECT_EQ(located({DW_OP_lit4, DW_OP_lit3, kUser, kFormAspace}, "uint8_t"), "0x34");
  const Bytes in_v2{DW_OP_regx, kV2Low, kV2High, kUser, kPushLane, DW_OP_lit4, DW_OP_mul, kUser, kOffset};
  EXPECT_EQ(located(in_v2), "0x7b7a7978");
  Bytes in_pieces = in_v2;
  append(in_pieces, Bytes{DW_OP_piece, 4, DW_OP_lit9, DW_OP_stack_value, DW_OP_piece, 4, kUser, kPieceEnd});
  EXPECT_EQ(located(in_pieces, "long"), "0x97b7a7978");
  EXPECT_EQ(located({kUser, kUndefined}), "<optimized out>");
}

TEST(Locations, NeverMakeUpTheUpperHalfOfARegister) {
  EXPECT_EQ(located({DW_OP_bregx, kV2Low, kV2High, 1, DW_OP_stack_value}), "0x7b7a7979");
  EXPECT_EQ(located({DW_OP_bregx, kV2Low, kV2High, 1, DW_OP_stack_value}, "long"), "<optimized out>");
  EXPECT_EQ(located({DW_OP_regx, kV2Low, kV2High}, "long"), "<optimized out>");
}

TEST(Locations, AreRefusedIfTheyAreDamagedOrEndless) {
  for (const Bytes& expression :
       std::vector<Bytes>{{DW_OP_plus}, {DW_OP_regx}, {DW_OP_regx, 1}, {DW_OP_skip, 0xfd, 0xff}, {kUser, 99}, {0xff}})
    EXPECT_THROW(located(expression), Error);
}

std::string evaluated(std::string_view text) {
  MadeUpThread thread;
  return value_text(parse_expression(text)(thread), thread);
}

// The compiler works out each answer.
// NOLINTBEGIN
#pragma GCC diagnostic ignored "-Wparentheses"
#define EXPECT_AS_IN_C(expression) EXPECT_EQ(evaluated(#expression), fmt::format("{}", expression))
TEST(Expressions, MeanWhatTheyDoInC) {
  EXPECT_AS_IN_C(1 + 2 * 3 - 8 / 3 % 2);
  EXPECT_AS_IN_C(-7 / 2 + (-7 >> 1) + ~5);
  EXPECT_AS_IN_C(1 << 4 | 3 & 6 ^ 9);
  EXPECT_AS_IN_C(0U - 1);
  EXPECT_AS_IN_C(0x100000000 * 3 - 1L);
  EXPECT_AS_IN_C(1 < 2 == 3 > 2 && !(2 <= 1) || 0);
  EXPECT_AS_IN_C((short)70000 + (unsigned char)-1 + 'a');
  EXPECT_AS_IN_C(1 / 4.0 + 1e-2 * (int)2.9f);
  EXPECT_AS_IN_C((float)1 / 3);
}
// NOLINTEND

TEST(Expressions, ReachMemoryInEachSpace) {
  EXPECT_EQ(evaluated("*(uint8_t *)local#2@2"), "{50, 51}");
  EXPECT_EQ(evaluated("((uint8_t *)private#2)[1]"), "67");
  EXPECT_EQ(evaluated("&((int *)0x100)[3] - (int *)0x100"), "3");
  EXPECT_EQ(evaluated("0 && 1 / 0"), "false");
}

}  // namespace
}  // namespace hsarr::analysis
