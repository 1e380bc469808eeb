// Runs each program on the emulator and on the host, with the same inputs, and compares every result.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "tests/differential/loaded_code.h"
#include "tests/differential/program.h"
#include "tests/support/files.h"

namespace hsarr::differential {

std::vector<Program>& programs() {
  static std::vector<Program> all;
  return all;
}

namespace {

constexpr u32 kWorkgroup = 256;
constexpr u32 kTrials = 8 * kWorkgroup;
constexpr u64 kUnwritten = 0xcdcdcdcdcdcdcdcd;

u64 ones(unsigned count) { return count == 64 ? ~u64{0} : (u64{1} << count) - 1; }

// Random bits, but mostly those around which operations change their behaviour.
u64 random_number(const Format& format, std::mt19937_64& random) {
  const auto part = [&](unsigned bits) {
    const std::array<u64, 7> choices = {0,        1,       ones(bits), ones(random() % bits), u64{1} << random() % bits,
                                        random(), random()};
    return choices[random() % choices.size()] & ones(bits);
  };
  const u64 sign = random() % 2 << (format.bits - 1);
  if (format.fraction_bits == 0) return sign | part(format.bits - 1);
  const unsigned exponent_bits = format.bits - 1 - format.fraction_bits;
  const u64 exponent = random() % 2 == 0 ? part(exponent_bits) : ones(exponent_bits - 1) + random() % 16 - 6;
  return sign | exponent << format.fraction_bits | part(format.fraction_bits);
}

// The first half has all lanes active.
std::vector<Trial> random_trials(const Format& format) {
  std::mt19937_64 random(format.bits);
  std::vector<Trial> trials(kTrials);
  for (u32 i = 0; i < kTrials; ++i) {
    trials[i].is_active = i < kTrials / 2 || random() % 4 != 0;
    std::ranges::fill(trials[i].results, kUnwritten);
    for (u64& input : trials[i].inputs) {
      for (unsigned part = 0; part < format.count; ++part) input |= random_number(format, random) << part * format.bits;
    }
    if (i % 16 == 0) trials[i].inputs[1] = trials[i].inputs[0];
  }
  return trials;
}

// Any NaN stands for any other.
bool numbers_agree(const Format& format, unsigned ulps, u64 a, u64 b) {
  if (format.fraction_bits == 0) return a == b;
  const u64 magnitude = ones(format.bits - 1), infinity = magnitude & ~ones(format.fraction_bits);
  if ((a & magnitude) > infinity || (b & magnitude) > infinity)
    return std::min(a & magnitude, b & magnitude) > infinity;
  if (ulps == 0) return a == b;
  const bool have_one_sign = (a ^ b) <= magnitude;
  return (have_one_sign ? std::max(a, b) - std::min(a, b) : (a & magnitude) + (b & magnitude)) <= ulps;
}

bool agrees(const Expectation& expected, u64 word) {
  const Format& format = expected.format;
  for (unsigned part = 0; part < format.count; ++part) {
    const auto number = [&](u64 whole) { return whole >> part * format.bits & ones(format.bits); };
    if (!numbers_agree(format, expected.ulps, number(expected.word), number(word))) return false;
  }
  return true;
}

void run_trials(LoadedCode& code, const Program& program, std::vector<Trial>& trials) {
  test::Machine machine;
  code.run(machine, program.name, std::vector<u64>(64, machine.map(trials)), kTrials,
           program.is_uniform ? 1 : kWorkgroup);
}

// Reports the first difference in each expression.
void compare(const Program& program, const std::vector<Trial>& trials) {
  std::set<size_t> reported;
  for (const Trial& trial : trials) {
    Results expected;
    if (trial.is_active) program.expect(trial, expected);
    ASSERT_EQ(trial.results[expected.all.size()], kUnwritten) << program.name;
    for (size_t i = 0; i < expected.all.size(); ++i) {
      if (agrees(expected.all[i], trial.results[i]) || !reported.insert(i).second) continue;
      ADD_FAILURE() << fmt::format("{}: {} is {:#x}, not {:#x}, for {:#x}", program.name, expected.all[i].expression,
                                   trial.results[i], expected.all[i].word, fmt::join(trial.inputs, " "));
    }
  }
}

class Differential : public testing::TestWithParam<test::Target> {
 protected:
  static void check(const std::string& family) {
    LoadedCode code(GetParam().gpu, test::built("tests/differential/" + family + "." + GetParam().name() + ".co"));
    unsigned checked = 0;
    for (const Program& program : programs()) {
      if (!program.name.starts_with(family)) continue;
      std::vector<Trial> trials = random_trials(program.input);
      run_trials(code, program, trials);
      compare(program, trials);
      ++checked;
    }
    EXPECT_GT(checked, 0);
  }
};

TEST_P(Differential, Operators) { check("operators"); }
TEST_P(Differential, MathsLibrary) { check("maths"); }
TEST_P(Differential, GeneratedPrograms) { check("generated"); }

INSTANTIATE_TEST_SUITE_P(, Differential, testing::ValuesIn(test::all_targets()), testing::PrintToStringParamName());

}  // namespace
}  // namespace hsarr::differential
