// Results that AMD captured on GPUs. They are not ours to ship, so these tests run only where the files lie beside the
// repository. Each line is a case, in hexadecimal words.

#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <sstream>

#include "tests/isa/wave_registers.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

class Hardware : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(folder_)) GTEST_SKIP() << "there is no " << folder_;
  }

  std::vector<std::vector<uint32_t>> cases_in(const std::string& name) const {
    std::vector<std::vector<uint32_t>> cases;
    std::istringstream lines(read_file(folder_ + name));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      cases.emplace_back(std::istream_iterator<uint32_t>(words >> std::hex), std::istream_iterator<uint32_t>());
    }
    return cases;
  }

 private:
  const std::string folder_ = source("../shared/hardware/");
};

// A, B, C and the result.
TEST_F(Hardware, DotProductsOfGfx1100AreEqual) {
  const Target target{Processor::gfx1100, 32};
  const Code code = assemble(target, "v_dot2_f32_f16 v11, v8, v9, v10");
  const auto cases = cases_in("dot2_gfx1100.tsv");
  EXPECT_EQ(cases.size(), 50U);
  for (const auto& words : cases) {
    WaveRegisters registers;
    for (unsigned i = 0; i < 3; ++i) registers.put(8 + i, 0, 0, 32, words.at(i));
    EXPECT_EQ(registers.after(target, code).get(11, 0, 0, 32), words.at(3)) << testing::PrintToString(words);
  }
}

// A row of A and a column of B, as floats, then C and the result. Lanes 0 and 32 have four of each.
TEST_F(Hardware, MatrixProductsOfGfx942AreEqual) {
  const Target target{Processor::gfx942};
  const Code code = assemble(target, R"(
      v_cvt_pkrtz_f16_f32 v8, v8, v9; v_cvt_pkrtz_f16_f32 v9, v10, v11
      v_cvt_pkrtz_f16_f32 v10, v12, v13; v_cvt_pkrtz_f16_f32 v11, v14, v15
      v_mfma_f32_32x32x8_f16 v[16:31], v[8:9], v[10:11], v[16:31])");
  const auto cases = cases_in("mfma_gfx942.tsv");
  EXPECT_EQ(cases.size(), 8U);
  for (const auto& words : cases) {
    WaveRegisters registers;
    for (unsigned i = 0; i < 16; ++i) registers.put(8 + i / 8 * 4 + i % 4, i / 4 % 2 * 32, 0, 32, words.at(i));
    registers.put(16, 0, 0, 32, words.at(16));
    EXPECT_EQ(registers.after(target, code).get(16, 0, 0, 32), words.at(17)) << testing::PrintToString(words);
  }
}

}  // namespace
}  // namespace hsarr::test
