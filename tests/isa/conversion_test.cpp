// gfx950's scaled conversions, against lists of every value that each small format has.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>
#include <ranges>
#include <regex>

#include "emulator/isa/decode/opcodes.h"
#include "tests/isa/wave_registers.h"

namespace hsarr::test {
namespace {

constexpr Target kGfx950{Processor::gfx950};
constexpr unsigned kScale = 6, kSources = 8;

// As the Open Compute Project defines the small ones.
struct Format {
  unsigned width;
  int fraction_bits, bias;
  uint32_t largest;

  uint32_t sign() const { return 1U << (width - 1); }

  double value_of(uint32_t bits) const {
    const int exponent = static_cast<int>(bits % sign() >> fraction_bits);
    const uint32_t significand = bits % (1U << fraction_bits) + (exponent == 0 ? 0 : 1U << fraction_bits);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits) * (bits >= sign() ? -1 : 1);
  }

  // The value must be one of the format's.
  uint32_t bits_of(double value) const {
    const auto magnitudes = std::views::iota(0U, largest);
    const auto is_below = [&](uint32_t bits) { return value_of(bits) < std::abs(value); };
    return *std::ranges::partition_point(magnitudes, is_below) | (std::signbit(value) ? sign() : 0);
  }
};

const std::map<std::string, Format> kFormats = {{"fp4", {4, 1, 1, 7}},          {"fp6", {6, 3, 1, 31}},
                                                {"bf6", {6, 2, 3, 31}},         {"fp8", {8, 3, 7, 0x7e}},
                                                {"bf8", {8, 2, 15, 0x7b}},      {"f16", {16, 10, 15, 0x7bff}},
                                                {"bf16", {16, 7, 127, 0x7f7f}}, {"f32", {32, 23, 127, 0x7f7fffff}}};

// What the name of an instruction says.
struct Conversion {
  explicit Conversion(const std::smatch& parts)
      : name(parts[0]),
        is_stochastic(parts[1].matched),
        count(parts[2] == ""      ? 1
              : parts[2] == "pk_" ? 2
                                  : 32),
        to(kFormats.at(parts[3])),
        from(kFormats.at(parts[4])),
        sources(parts[2] == "2xpk16_" || (count == 2 && from.width == 32 && !is_stochastic) ? 2 : 1) {}

  unsigned source(unsigned index) const { return kSources + index % sources * 16; }
  unsigned result() const { return to.width > from.width ? 16 : 40; }

  std::string text() const {
    std::string operands = register_range(result(), count * to.width);
    for (unsigned i = 0; i < sources; ++i) operands += ", " + register_range(source(i), count * from.width / sources);
    return fmt::format("{} {}{}, v{}", name, operands, is_stochastic ? ", v7" : "", kScale);
  }

  std::string name;
  bool is_stochastic;
  unsigned count;
  Format to, from;
  unsigned sources;
};

// Widening is exact. Narrowing gets values from a quarter to three quarters of the way to the next, and must give the
// nearer or the even one, or with no random bits set the lower.
void check(const Conversion& conversion, const Code& code, std::minstd_rand& random) {
  const bool widens = conversion.to.width > conversion.from.width;
  const Format &small = widens ? conversion.from : conversion.to, &wide = widens ? conversion.to : conversion.from;
  WaveRegisters before, after;
  for (unsigned lane = 0; lane < 64; ++lane) {
    const double scale = widens ? 0.5 : 1 / (1.0 + lane % 2);
    for (WaveRegisters* registers : {&before, &after})
      registers->put(kScale, lane, 0, 32, kFormats.at("f32").bits_of(scale));
    for (unsigned i = 0; i < conversion.count; ++i) {
      const uint32_t lower = random() % small.largest | (random() % 2 * small.sign());
      const unsigned quarters = widens ? 0 : random() % 4;
      const uint32_t scaled =
          wide.bits_of(scale * std::lerp(small.value_of(lower), small.value_of(lower + 1), quarters / 4.0));
      const uint32_t rounded = lower + (!conversion.is_stochastic && quarters + lower % 2 > 2 ? 1 : 0);
      for (WaveRegisters* registers : {&before, &after}) {
        registers->put(conversion.source(i), lane, i / conversion.sources * conversion.from.width,
                       conversion.from.width, widens ? lower : scaled);
      }
      after.put(conversion.result(), lane, i * conversion.to.width, conversion.to.width, widens ? scaled : rounded);
    }
  }
  EXPECT_TRUE(before.after(kGfx950, code) == after) << conversion.text();
}

TEST(ScaledConversions, EachGivesTheValuesOfItsFormats) {
  const std::regex pattern("v_cvt_scalef32_(sr_)?(|pk_|pk32_|2xpk16_)([a-z]+[0-9]+)_([a-z]+[0-9]+)");
  std::vector<Conversion> conversions;
  for (const isa::Opcode& opcode : isa::all_opcodes(kGfx950.gpu)) {
    const std::string name(opcode.name);
    if (std::smatch parts; std::regex_match(name, parts, pattern)) conversions.emplace_back(parts);
  }
  ASSERT_EQ(conversions.size(), 49U);
  std::vector<std::string> texts;
  std::ranges::transform(conversions, std::back_inserter(texts), &Conversion::text);
  const std::vector<Code> codes = assemble_each(kGfx950, texts);
  std::minstd_rand random(1);
  for (size_t i = 0; i < codes.size(); ++i) check(conversions[i], codes[i], random);
}

}  // namespace
}  // namespace hsarr::test
