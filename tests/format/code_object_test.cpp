#include "hsa/code_object.h"

#include <gtest/gtest.h>

#include "hsarr/error.h"
#include "tests/format/random_trace.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

Bytes sound_code_object() { return hsarr::read_file(built("tests/analysis/analysis_kernels.gfx90a.co")); }

TEST(CodeObject, GivesEachKernelsMetadata) {
  const CodeObject code(sound_code_object());
  EXPECT_EQ(processor_of(code.target()), "gfx90a");
  EXPECT_EQ(code.version(), 4);
  ASSERT_EQ(code.kernels().size(), 4);
  const Kernel& scale = code.kernels().begin()->second;
  EXPECT_EQ(scale.symbol, "scale");
  EXPECT_FALSE(scale.hand_written);
  ASSERT_GE(scale.arguments.size(), 4);
  EXPECT_EQ(scale.arguments[1].kind, "global_buffer");
  EXPECT_EQ(scale.arguments[3].offset, 20);
  EXPECT_EQ(scale.arguments[3].size, 4);
}

Bytes hand_written_code() { return hsarr::read_file(built("tests/analysis/hand_written_kernels.gfx90a.co")); }

TEST(CodeObject, ReadsEveryMetadataNote) {
  const CodeObject code(hand_written_code());
  ASSERT_EQ(code.kernels().size(), 5);
  for (const auto& [descriptor, kernel] : code.kernels()) {
    EXPECT_EQ(kernel.arguments.size(), 3) << kernel.symbol;
    EXPECT_EQ(kernel.kernarg_size, 24) << kernel.symbol;
    EXPECT_EQ(kernel.vector_registers, 4) << kernel.symbol;
  }
}

TEST(CodeObject, AKernelWithNoSizeEndsBeforeThePaddingThatFollowsIt) {
  const CodeObject code(hand_written_code());
  for (const auto& [descriptor, kernel] : code.kernels()) {
    EXPECT_EQ(kernel.code_size, 24) << kernel.symbol;
    EXPECT_TRUE(kernel.hand_written);
  }
  for (const CodeSymbol& function : code.functions()) EXPECT_EQ(function.size, 24) << function.name;
}

TEST(CodeObject, ADamagedOneIsRefusedOrStaysWithinItsBytes) {
  const Bytes sound[] = {sound_code_object(), hand_written_code()};
  Random random(5);
  size_t refused = 0;
  for (int round = 0; round < 2000; ++round) {
    Bytes elf = sound[round % 3 == 0];
    for (int i = 0; i < 20; ++i) elf[random() % elf.size()] = random();
    if (round % 4 == 0) elf.resize(random() % elf.size());
    try {
      const CodeObject code(elf);
      for (const auto& [descriptor, kernel] : code.kernels()) {
        const ByteView bytes = code.loaded_bytes(elf, kernel.entry, kernel.code_size);
        ASSERT_TRUE(bytes.empty() || (&bytes.front() >= &elf.front() && &bytes.back() <= &elf.back())) << round;
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace hsarr::test
