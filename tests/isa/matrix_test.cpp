// Every matrix instruction against a plain product. Where each element lives is written here as AMD's matrix
// instruction calculator gives it: from a register and lane to a row and column.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstring>
#include <map>
#include <random>

#include "emulator/isa/decode/opcodes.h"
#include "tests/isa/machine.h"

namespace hsarr::test {
namespace {

// A is in v8 and up, B in v16, C and D in v24 or a0, and the positions of a sparse A in v7.
constexpr unsigned kPositions = 7, kA = 8, kB = 16, kSums = 24, kEnd = 56;
using Registers = std::vector<std::array<uint32_t, 64>>;

struct Number {
  unsigned width;
  std::map<double, uint64_t> samples;  // Small enough for all sums to be exact.
};

const Number& number_named(const std::string& name) {
  static const std::map<std::string, Number> numbers = {
      {"iu4", {4, {{-2, 0xe}, {1, 1}, {3, 3}}}},
      {"iu8", {8, {{-2, 0xfe}, {1, 1}, {3, 3}}}},
      {"i8", {8, {{-128, 0x80}, {1, 1}, {127, 0x7f}}}},
      {"fp8", {8, {{-2, 0xc8}, {1, 0x40}, {3, 0x4c}}}},
      {"bf8", {8, {{-2, 0xc4}, {1, 0x40}, {3, 0x46}}}},
      {"f16", {16, {{-2, 0xc000}, {1, 0x3c00}, {3, 0x4200}}}},
      {"bf16", {16, {{-2, 0xc000}, {1, 0x3f80}, {3, 0x4040}}}},
      {"xf32", {32, {{-2, 0xc0000000}, {1, 0x3f801fff}, {3, 0x40400000}}}},
      {"f32", {32, {{-2, 0xc0000000}, {1, 0x3f800000}, {3, 0x40400000}}}},
      {"i32", {32, {{-2, 0xfffffffe}, {1, 1}, {3, 3}}}},
      {"f64", {64, {{-2, 0xc000ULL << 48}, {1, 0x3ff0ULL << 48}, {3, 0x4008ULL << 48}}}},
  };
  return numbers.at(name);
}

uint64_t encode_sum(const std::string& type, double value) {
  const auto single = std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type == "i32") return static_cast<uint32_t>(static_cast<int32_t>(value));
  if (type == "f64") return std::bit_cast<uint64_t>(value);
  if (type == "f16") return value == 0 ? 0 : (single >> 16 & 0x8000) | (((single & 0x7fffffff) >> 13) - (112 << 10));
  return type == "bf16" ? single >> 16 : single;
}

void put(Registers& registers, unsigned first, unsigned lane, unsigned bit, unsigned width, uint64_t value) {
  for (unsigned i = 0; i < width; ++i, ++bit) {
    uint32_t& word = registers[first + bit / 32][lane];
    word = (word & ~(1U << bit % 32)) | (value >> i & 1) << bit % 32;
  }
}

struct Variant {
  std::string modifiers;
  unsigned shared_blocks = 1, shared_block = 0;  // cbsz and abid.
  unsigned b_rotation = 0;                       // blgp.
  unsigned position_set = 0;
  unsigned sum_bit = 0;
  double product_sign = 1;
  bool has_constant_sums = false;
  char sum_file = 'a';
};

// What the name of an instruction says.
struct MatrixCase {
  MatrixCase(const Target& where, std::string_view opcode) : target(where), name(opcode) {
    std::array<char, 16> sum{}, rest{};
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the numbers have two digits at most.
    EXPECT_EQ(std::sscanf(name.c_str(), "v_%*[a-z]_%15[^_]_%ux%*ux%u%15s", sum.data(), &size, &depth, rest.data()), 4);
    std::string types = rest.data();
    const bool is_older_bf16 = types == "bf16";
    if (const size_t end = types.find("b_"); end != std::string::npos) types.erase(0, end + 1);
    if (types[0] == '_') types.erase(0, 1);
    sum_type = sum.data();
    a_type = types.substr(0, types.find('_'));
    b_type = types.ends_with("8") ? types.substr(types.find('_') + 1) : a_type;
    const unsigned bits_per_lane = a_type == "f32" || a_type == "i8" || is_older_bf16 ? 32 : 64;
    blocks = is_wmma() ? 1 : std::max(1U, 64 * bits_per_lane / (size * depth * number_named(a_type).width));
  }

  bool is_wmma() const { return name.starts_with("v_wmma"); }
  bool is_sparse() const { return name.starts_with("v_smfmac"); }
  unsigned per_lane() const { return is_wmma() ? depth : size * depth * blocks / 64; }
  unsigned sums_per_lane() const { return size * size * blocks / target.wave_size; }
  unsigned sum_stride() const { return sum_type == "f64" ? 64 : 32; }

  // The block and the row of a value of C or D.
  std::pair<unsigned, unsigned> sum_place(unsigned index, unsigned lane) const {
    if (is_wmma()) return {0, target.wave_size / 16 * index + lane / 16};
    if (sum_type == "f64") return {size == 4 ? lane / 4 % 4 : 0, 4 * index + lane / 16};
    if (size == 4) return {lane / 4, index};
    return {index / (size * size / 64), (size == 32 ? 8 * (index / 4) % 32 : 0) + 4 * (lane / size) + index % 4};
  }

  std::vector<Variant> variants() const {
    std::vector<Variant> all = {{}};
    if (!is_sparse()) all.push_back({.has_constant_sums = true});
    if (target_of(target.gpu).has(hsarr::Target::kUnifiedRegisters)) all.push_back({.sum_file = 'v'});
    if (is_sparse()) {
      all.push_back({.modifiers = "abid:1", .position_set = 1});
    } else if (is_wmma()) {
      for (Variant& variant : all) variant.modifiers = sum_type == "i32" ? "neg_lo:[1,1,0]" : "";
      if (sum_type == "f32") all.push_back({.modifiers = "neg_lo:[1,0,0] neg_hi:[1,0,0]", .product_sign = -1});
      if (sum_type.ends_with("16")) all.push_back({.modifiers = "op_sel:[0,0,1]", .sum_bit = 16});
    } else if (sum_type == "f64") {
      if (target.gpu == Processor::gfx942) all.push_back({.modifiers = "neg:[0,1,0]", .product_sign = -1});
    } else if (blocks > 1) {
      all.push_back({.modifiers = "cbsz:1 abid:1 blgp:3", .shared_blocks = 2, .shared_block = 1, .b_rotation = 16});
    }
    return all;
  }

  std::string text(const Variant& variant) const {
    const auto range = [](char file, unsigned first, unsigned bits) {
      return fmt::format("{}[{}:{}]", file, first, first + bits / 32 - 1);
    };
    const unsigned b_bits = per_lane() * number_named(a_type).width, sum_bits = sums_per_lane() * sum_stride();
    const std::string sums =
        is_wmma() || variant.sum_file == 'v' ? range('v', kSums, sum_bits) : range('a', 0, sum_bits);
    const std::string constant = sum_type == "i32" ? "1" : "1.0";
    const std::string third = is_sparse() ? "v7" : variant.has_constant_sums ? constant : sums;
    return fmt::format("{} {}, {}, {}, {} {}", name, sums, range('v', kA, b_bits / (is_sparse() ? 2 : 1)),
                       range('v', kB, b_bits), third, variant.modifiers);
  }

  Target target;
  std::string name, sum_type, a_type, b_type;
  unsigned size = 0, depth = 0, blocks = 0;
};

// Random operands in registers, and the registers that must result.
class Problem {
 public:
  Problem(const MatrixCase& matrix, const Variant& variant) : matrix_(matrix), variant_(variant) {
    for (unsigned lane = 0; lane < (matrix.is_wmma() ? 16 : 64); ++lane) fill_factors(lane);
    for (unsigned row = kA; row < kSums && matrix.is_wmma(); ++row) {
      for (unsigned lane = 16; lane < matrix.target.wave_size; ++lane) before[row][lane] = before[row][lane % 16];
    }
    after = before;
    for (unsigned lane = 0; lane < matrix.target.wave_size; ++lane) {
      for (unsigned index = 0; index < matrix.sums_per_lane(); ++index) fill_sum(index, lane);
    }
  }

  Registers before{kEnd}, after;

 private:
  double draw(const std::string& type, unsigned first, unsigned lane, unsigned bit) {
    const Number& number = number_named(type);
    const auto& [value, bits] = *std::next(number.samples.begin(), static_cast<int>(random_() % number.samples.size()));
    put(before, first, lane, bit, number.width, bits);
    return value;
  }

  double& at(std::vector<double>& factor, unsigned block, unsigned row, unsigned k) const {
    return factor[(block * matrix_.size + row) * matrix_.depth + k];
  }

  void fill_factors(unsigned lane) {
    const unsigned width = number_named(matrix_.a_type).width, count = matrix_.per_lane();
    const unsigned row = lane % matrix_.size, block = lane / matrix_.size % matrix_.blocks;
    const unsigned first_k = lane / matrix_.size / matrix_.blocks * count;
    for (unsigned i = 0; i < count; ++i) {
      at(b_, block, row, first_k + i) = draw(matrix_.b_type, kB, (lane + variant_.b_rotation) % 64, i * width);
    }
    for (unsigned i = 0; i < (matrix_.is_sparse() ? count / 2 : count); ++i) {
      const unsigned position = i % 2 * 2 + random_() % 2;
      put(before, kPositions, lane, (variant_.position_set * count + 2 * i) % 32, 2, position);
      const unsigned k = matrix_.is_sparse() ? i / 2 * 4 + position : i;
      at(a_, block, row, first_k + k) = draw(matrix_.a_type, kA, lane, i * width);
    }
  }

  void fill_sum(unsigned index, unsigned lane) {
    const unsigned bit = index * matrix_.sum_stride() + variant_.sum_bit;
    const double drawn = draw(matrix_.sum_type, kSums, lane, bit);
    double sum = variant_.has_constant_sums ? 1 : drawn;
    const auto [block, row] = matrix_.sum_place(index, lane);
    const unsigned a_block = block - block % variant_.shared_blocks + variant_.shared_block;
    for (unsigned k = 0; k < matrix_.depth; ++k) {
      sum += variant_.product_sign * at(a_, a_block, row, k) * at(b_, block, lane % matrix_.size, k);
    }
    put(after, kSums, lane, bit, number_named(matrix_.sum_type).width, encode_sum(matrix_.sum_type, sum));
  }

  const MatrixCase& matrix_;
  const Variant& variant_;
  std::minstd_rand random_{matrix_.size + matrix_.depth};
  std::vector<double> a_ = std::vector<double>(1024), b_ = a_;
};

// Runs an instruction on registers, with its sums moved to the accumulation registers and back if it wants them there.
class MatrixTest : public testing::TestWithParam<Target> {
 protected:
  Registers run(const Code& instruction, bool uses_accumulators, Registers registers) {
    const auto& [prologue, epilogue] = frames_.try_emplace(uses_accumulators, uses_accumulators).first->second;
    Code code = prologue;
    for (const Code* part : {&instruction, &epilogue}) code.insert(code.end(), part->begin(), part->end());
    Machine machine;
    isa::Launch launch = machine.load(GetParam(), code);
    launch.kernarg_address = machine.map(registers);
    isa::Dispatch dispatch(launch, machine);
    EXPECT_EQ(run_to_end(dispatch), isa::Dispatch::State::finished);
    return registers;
  }

 private:
  struct Frame {
    explicit Frame(bool uses_accumulators) {
      std::string loads, stores;
      for (unsigned i = kPositions; i < kEnd; ++i) {
        const std::string address = fmt::format("v_lshlrev_b32 v1, 2, v0; v_or_b32 v1, {}, v1;", 256 * i);
        loads += fmt::format("{} global_load_dword v{}, v1, s[0:1];", address, i);
        if (uses_accumulators && i >= kSums) {
          loads += fmt::format("v_accvgpr_write_b32 a{}, v{};", i - kSums, i);
          stores += fmt::format("v_accvgpr_read_b32 v{}, a{};", i, i - kSums);
        }
        stores += fmt::format("{} global_store_dword v1, v{}, s[0:1];", address, i);
      }
      prologue = assemble(GetParam(), loads);
      epilogue = assemble(GetParam(), stores + "s_endpgm");
    }
    Code prologue, epilogue;
  };
  std::map<bool, Frame> frames_;
};

TEST_P(MatrixTest, EveryInstructionGivesThePlainProduct) {
  std::vector<std::pair<MatrixCase, Variant>> cases;
  std::vector<std::string> texts;
  for (const isa::Opcode& opcode : isa::all_opcodes(GetParam().gpu)) {
    if (opcode.name.find("mfma") == std::string::npos && !opcode.name.starts_with("v_wmma")) continue;
    const MatrixCase matrix(GetParam(), opcode.name);
    for (const Variant& variant : matrix.variants()) {
      // The assembler refuses constant sums for gfx908, where the hardware gets them wrong.
      if (variant.has_constant_sums && GetParam().gpu == Processor::gfx908) continue;
      cases.emplace_back(matrix, variant);
      texts.push_back(matrix.text(variant));
    }
  }
  ASSERT_FALSE(cases.empty());
  const std::vector<Code> codes = assemble_each(GetParam(), texts);
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [matrix, variant] = cases[i];
    const Problem problem(matrix, variant);
    EXPECT_TRUE(run(codes[i], !matrix.is_wmma() && variant.sum_file == 'a', problem.before) == problem.after)
        << texts[i];
  }
}

INSTANTIATE_TEST_SUITE_P(, MatrixTest,
                         testing::Values(Target{Processor::gfx908}, Target{Processor::gfx90a},
                                         Target{Processor::gfx942}, Target{Processor::gfx1100, 32},
                                         Target{Processor::gfx1100}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hsarr::test
