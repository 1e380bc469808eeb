// ROCm SMI, which rocBLAS's tools and RCCL start before anything else.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/debian.h"

namespace hsarr::test {
namespace {

const Arguments kListThree{"emulate", "--isa",    "gfx908",    "--gpus",   "3",
                           "--",      "rocm-smi", "--showbus", "--showid", "--json"};

void expect_three_cards(const RunResult& result) {
  ASSERT_EQ(result.status, 0) << result;
  const nlohmann::json cards = nlohmann::json::parse(result.out.substr(result.out.find('{')));
  EXPECT_EQ(cards.size(), 3U) << result;
  EXPECT_EQ(cards.at("card2").at("PCI Bus"), "0000:03:00.0");
  EXPECT_THAT(cards.at("card2").dump(), testing::HasSubstr("0x738c"));
}

TEST(FullSmi, ListsTheGpusOnDebian12) { expect_three_cards(run_hsarr(kListThree)); }
TEST(FullSmi, ListsTheGpusOnDebian13) { expect_three_cards(run_hsarr_in_debian("13", kListThree)); }
TEST(NewestSmi, ListsTheGpus) { expect_three_cards(run_hsarr_in_debian("testing", kListThree)); }

}  // namespace
}  // namespace hsarr::test
