#include <gtest/gtest.h>

#include <cstring>

#include "hsa/device_printf.h"

namespace hsarr::test {
namespace {

std::vector<uint64_t> printf_message(std::string_view format, std::initializer_list<uint64_t> arguments) {
  std::vector<uint64_t> words(2 + format.size() / 8);
  std::memcpy(&words[1], format.data(), format.size());
  words.insert(words.end(), arguments);
  return words;
}

void expect_printed(std::string_view format, std::initializer_list<uint64_t> arguments, const std::string& text) {
  const DeviceMessage message(printf_message(format, arguments));
  EXPECT_EQ(message.text(), text);
  EXPECT_EQ(message.return_value(), static_cast<int64_t>(text.size())) << format;
}

TEST(PrintfMessage, IsFormattedAsByTheCLibrary) {
  expect_printed("%5d|%-5x|%hhd|%lu%%", {42, 255, 257, UINT64_MAX}, "   42|ff   |1|18446744073709551615%");
  expect_printed("%.*f %#g %p", {1, std::bit_cast<uint64_t>(0.25), std::bit_cast<uint64_t>(1.0), 0},
                 "0.2 1.00000 (nil)");
  expect_printed("%4s|%c", {'a' | 'b' << 8, 'c'}, "  ab|c");
}

TEST(PrintfMessage, StopsWhereArgumentsRunOutAndNeverStores) {
  expect_printed("%d and %d more", {1}, "1 and ");
  expect_printed("a%nb%d", {0x1000, 7}, "ab7");
  expect_printed("%9$s %", {0}, "%9$s ");
}

TEST(PrintfMessage, CountsAHugeFieldWithoutMakingIt) {
  const DeviceMessage wide(printf_message("%2000000000d", {1}));
  EXPECT_EQ(wide.return_value(), 2'000'000'000);
  EXPECT_LT(wide.text().size(), 4096U);
  EXPECT_EQ(DeviceMessage(printf_message("%.99999999999999999999d", {1})).return_value(), -1);
}

}  // namespace
}  // namespace hsarr::test
