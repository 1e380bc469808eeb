#include <gmock/gmock.h>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

// The width is fixed for a process, so each needs its own.
TEST(HostVectors, OfEveryWidthGiveTheSameBitsEvenForNans) {
  const auto digests_with = [](const std::string& vectors) {
    return run({built("tests/isa/lane_digests")}, {.environment = {"HSARR_HOST_VECTORS=" + vectors}}).out;
  };
  const std::string baseline = digests_with("baseline");
  ASSERT_THAT(baseline, testing::HasSubstr("v_fma_f32 "));
  EXPECT_EQ(digests_with("avx2"), baseline);
  EXPECT_EQ(digests_with("avx512"), baseline);
}

}  // namespace
}  // namespace hsarr::test
