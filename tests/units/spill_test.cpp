#include <gtest/gtest.h>

#include <random>

#include "model/operation_table.h"

namespace hsarr::test {
namespace {

TEST(SpilledVector, KeepsItsValuesOnceTheyAreInAFile) {
  constexpr uint64_t kCount = 500'000;
  SpilledVector<uint64_t> values;
  for (uint64_t i = 0; i < kCount; ++i) values.push_back(3 * i);
  for (uint64_t i = 0; i < kCount; i += 7) ++values[i];
  for (uint64_t i = kCount; i-- > 0;) ASSERT_EQ(values[i], 3 * i + (i % 7 == 0));
}

TEST(OperationTable, AgreesWithAMapOnNumbersInAnyOrder) {
  std::mt19937_64 random(1);
  OperationTable<uint64_t> table;
  std::map<uint64_t, uint64_t> expected, listed;
  for (uint64_t i = 0, number = 1000; i < 20'000; ++i) {
    number = i % 1000 == 0 ? random() >> 20 : number + random() % 40 - 15;
    table.set(number, expected[number] = i);
  }
  table.for_each([&](uint64_t number, uint64_t value) { EXPECT_TRUE(listed.emplace(number, value).second); });
  EXPECT_EQ(listed, expected);
  for (const auto& [number, value] : expected) {
    ASSERT_EQ(*table.find(number), value);
    ASSERT_EQ(table.find(number + 1) != nullptr, expected.contains(number + 1));
  }
}

}  // namespace
}  // namespace hsarr::test
