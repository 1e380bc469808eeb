// Every matrix instruction against a plain product. Where each element lives is written here as AMD's matrix
// instruction calculator gives it, and for gfx950 as its manual does. cases/matrices.txt has how the sums round.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <map>
#include <random>

#include "emulator/isa/decode/opcodes.h"
#include "tests/isa/wave_registers.h"

namespace hsarr::test {
namespace {

// A is in v8 and up, B in v16, and C and D in v24 or a0. v7 has the positions of a sparse A, and v6 the scales.
constexpr unsigned kScales = 6, kPositions = 7, kA = 8, kB = 16, kSums = 24;

struct Number {
  unsigned width;
  std::map<double, uint64_t> samples;  // Small enough for all sums to be exact.
};

const Number& number_named(const std::string& name) {
  static const std::map<std::string, Number> numbers = {
      {"iu4", {4, {{-2, 0xe}, {1, 1}, {3, 3}}}},
      {"iu8", {8, {{-2, 0xfe}, {1, 1}, {3, 3}}}},
      {"i8", {8, {{-128, 0x80}, {1, 1}, {127, 0x7f}}}},
      {"fp4", {4, {{-2, 0xc}, {0.5, 1}, {3, 5}}}},
      {"fp6", {6, {{-2, 0x30}, {0.125, 1}, {3, 0x14}}}},
      {"bf6", {6, {{-2, 0x30}, {1, 0x0c}, {3, 0x12}}}},
      {"fp8", {8, {{-2, 0xc0}, {1, 0x38}, {3, 0x44}}}},
      {"bf8", {8, {{-2, 0xc0}, {1, 0x3c}, {3, 0x42}}}},
      {"gfx942's fp8", {8, {{-2, 0xc8}, {1, 0x40}, {3, 0x4c}}}},
      {"gfx942's bf8", {8, {{-2, 0xc4}, {1, 0x40}, {3, 0x46}}}},
      {"f16", {16, {{-2, 0xc000}, {1, 0x3c00}, {3, 0x4200}}}},
      {"bf16", {16, {{-2, 0xc000}, {1, 0x3f80}, {3, 0x4040}}}},
      // gfx11's sums are exact only if all terms have one sign.
      {"gfx11's f16", {16, {{2, 0x4000}, {1, 0x3c00}, {3, 0x4200}}}},
      {"gfx11's bf16", {16, {{2, 0x4000}, {1, 0x3f80}, {3, 0x4040}}}},
      {"gfx11's f32", {32, {{2, 0x40000000}, {1, 0x3f800000}, {3, 0x40400000}}}},
      {"xf32", {32, {{-2, 0xc0000000}, {1, 0x3f801fff}, {3, 0x40400000}}}},
      {"f32", {32, {{-2, 0xc0000000}, {1, 0x3f800000}, {3, 0x40400000}}}},
      {"i32", {32, {{-2, 0xfffffffe}, {1, 1}, {3, 3}}}},
      {"f64", {64, {{-2, 0xc000ULL << 48}, {1, 0x3ff0ULL << 48}, {3, 0x4008ULL << 48}}}},
  };
  return numbers.at(name);
}

const Number& number_on(Processor gpu, const std::string& name) {
  if (gpu == Processor::gfx942 && (name == "fp8" || name == "bf8")) return number_named("gfx942's " + name);
  return number_named(target_of(gpu).family == Family::gfx11 && name[0] != 'i' ? "gfx11's " + name : name);
}

uint64_t encode_sum(const std::string& type, double value) {
  const auto single = std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type == "i32") return static_cast<uint32_t>(static_cast<int32_t>(value));
  if (type == "f64") return std::bit_cast<uint64_t>(value);
  if (type == "f16") return value == 0 ? 0 : (single >> 16 & 0x8000) | (((single & 0x7fffffff) >> 13) - (112 << 10));
  return type == "bf16" ? single >> 16 : single;
}

// Where a value of a row of A, or of a column of B, is: in which group of lanes, and how far into a lane's registers.
struct Place {
  unsigned group, index;
};

// What the name of an instruction says, and its modifiers.
struct MatrixCase {
  MatrixCase(const Target& where, std::string_view opcode) : target(where), name(opcode) {
    std::array<char, 16> sum{}, rest{};
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the numbers have three digits at most.
    EXPECT_EQ(std::sscanf(name.c_str(), "v_%*[a-z]_%15[^_]_%ux%*ux%u%15s", sum.data(), &size, &depth, rest.data()), 4);
    std::string types = rest.data();
    const bool is_older_bf16 = types == "bf16";
    if (const size_t end = types.find("b_"); end != std::string::npos) types.erase(0, end + 1);
    if (types[0] == '_') types.erase(0, 1);
    if (types == "f8f6f4") types = "fp8";
    sum_type = sum.data();
    a_type = types.substr(0, types.find('_'));
    b_type = types.ends_with("8") ? types.substr(types.find('_') + 1) : a_type;
    const unsigned bits_per_lane = a_type == "f32" || a_type == "i8" || is_older_bf16 ? 32 : 64;
    blocks = is_rdna() ? 1 : std::max(1U, 64 * bits_per_lane / (size * depth * number_named(a_type).width));
    if (is_rdna()) sum_file = 'v';
    if (is_rdna() && sum_type == "i32") modifiers = "neg_lo:[1,1,0]";
  }

  bool is_rdna() const { return isa::is_rdna(target.gpu); }
  bool is_gfx12() const { return isa::is_gfx12(target.gpu); }
  bool is_sparse() const { return name.starts_with("v_s"); }
  unsigned width(bool of_a) const { return number_named(of_a ? a_type : b_type).width; }
  unsigned sums_per_lane() const { return size * size * blocks / target.wave_size; }
  unsigned sum_stride() const { return sum_type == "f64" || is_gfx12() ? number_named(sum_type).width : 32; }

  // For a sparse A, as if it were dense.
  Place place(bool of_a, unsigned k) const {
    if (is_gfx12()) {
      const unsigned quarter = depth / 4, half = depth / 2;
      const bool has_two_groups = target.wave_size == 32 || quarter * width(of_a) < (of_a && is_sparse() ? 64 : 32);
      if (width(of_a) == 16 && has_two_groups) return {k / quarter % 2, k / half * quarter + k % quarter};
      if (width(of_a) == 16) return {k / quarter, k % quarter};
      return has_two_groups ? Place{k / half, k % half} : Place{k / quarter % 2 * 2 + k / half, k % quarter};
    }
    if (is_rdna()) return {0, k};
    const unsigned groups = 64 / (size * blocks), per_lane = depth / groups;
    const bool has_two_runs = per_lane * width(of_a) == 256 && !(of_a && is_sparse());
    const unsigned run = has_two_runs ? per_lane / 2 : per_lane;
    return {k / run % groups, k / (run * groups) * run + k % run};
  }

  unsigned per_lane(bool of_a) const { return (place(of_a, depth - 1).index + 1) / (of_a && is_sparse() ? 2 : 1); }

  // The block and the row of a value of C or D.
  std::pair<unsigned, unsigned> sum_place(unsigned index, unsigned lane) const {
    if (is_gfx12()) return {0, lane / 16 % 2 * 8 + lane / 32 * 4 + index};
    if (is_rdna()) return {0, target.wave_size / 16 * index + lane / 16};
    if (sum_type == "f64") return {size == 4 ? lane / 4 % 4 : 0, 4 * index + lane / 16};
    if (size == 4) return {lane / 4, index};
    return {index / (size * size / 64), (size == 32 ? 8 * (index / 4) % 32 : 0) + 4 * (lane / size) + index % 4};
  }

  std::string text() const {
    const std::string sums = register_range(sum_file == 'v' ? kSums : 0, sums_per_lane() * sum_stride(), sum_file);
    const std::string constant = sum_type == "i32" ? "1" : "1.0";
    const std::string third = is_sparse() ? "v7" : has_constant_sums ? constant : sums;
    return fmt::format("{} {}, {}, {}, {}{} {}", is_scaled ? "v_mfma_scale" + name.substr(6) : name, sums,
                       register_range(kA, per_lane(true) * width(true)),
                       register_range(kB, per_lane(false) * width(false)), third, is_scaled ? ", v6, v6" : "",
                       modifiers);
  }

  Target target;
  std::string name, sum_type, a_type, b_type, modifiers;
  unsigned size = 0, depth = 0, blocks = 0;
  unsigned shared_blocks = 1, shared_block = 0;  // cbsz and abid.
  unsigned b_rotation = 0;                       // blgp.
  unsigned position_set = 0;
  unsigned sum_bit = 0;
  double product_sign = 1, sum_sign = 1;
  bool has_constant_sums = false;
  bool is_scaled = false;  // A by the second byte of v6, and B by its third.
  char sum_file = 'a';
};

void add_variants(const MatrixCase& plain, std::vector<MatrixCase>& all) {
  const auto with = [&](const std::string& modifiers) -> MatrixCase& {
    all.emplace_back(plain).modifiers = modifiers + " " + plain.modifiers;
    return all.back();
  };
  const hsarr::Target& gpu = target_of(plain.target.gpu);
  with("");
  // The assembler refuses constant sums for gfx908, where the hardware gets them wrong.
  if (!plain.is_sparse() && plain.target.gpu != Processor::gfx908) with("").has_constant_sums = true;
  if (gpu.has(hsarr::Target::kUnifiedRegisters)) with("").sum_file = 'v';
  if (plain.is_sparse()) {
    if (plain.per_lane(true) < 16) with(plain.is_rdna() ? "index_key:1" : "abid:1").position_set = 1;
  } else if (plain.is_rdna()) {
    if (plain.width(true) == 16) {
      MatrixCase& negated = with("neg_lo:[1,0,1] neg_hi:[1,0,0]");
      negated.product_sign = negated.sum_sign = -1;
    }
    if (plain.sum_type.ends_with("16") && !plain.is_gfx12()) with("op_sel:[0,0,1]").sum_bit = 16;
  } else if (plain.name.ends_with("f8f6f4")) {
    const std::array formats = {"fp8", "bf8", "fp6", "bf6", "fp4"};
    for (unsigned i = 0; i < 50; ++i) {
      const unsigned a = i % 5, b = i / 5 % 5;
      MatrixCase& mixed =
          with(fmt::format("{} cbsz:{} blgp:{}", i < 25 ? "" : "op_sel:[1,0,0] op_sel_hi:[0,1,0]", a, b));
      std::tie(mixed.a_type, mixed.b_type, mixed.is_scaled) = std::tuple(formats.at(a), formats.at(b), i >= 25);
    }
  } else if (plain.sum_type == "f64") {
    if (gpu.has(hsarr::Target::kCdna3Encodings)) with("neg:[0,1,0]").product_sign = -1;
  } else if (plain.blocks > 1) {
    MatrixCase& shared = with("cbsz:1 abid:1 blgp:3");
    std::tie(shared.shared_blocks, shared.shared_block, shared.b_rotation) = std::tuple(2, 1, 16);
  }
}

// Random operands in registers, and the registers that must result.
class Problem {
 public:
  explicit Problem(const MatrixCase& matrix) : matrix_(matrix) {
    for (unsigned lane = 0; lane < 64 && matrix.is_scaled; ++lane) {
      for (const unsigned byte : {1, 2}) before.put(kScales, lane, 8 * byte, 8, 126 + random_() % 3);
    }
    for (unsigned block = 0; block < matrix.blocks; ++block) {
      for (unsigned row = 0; row < matrix.size; ++row) fill_factors(block, row);
    }
    for (unsigned row = kA; row < kSums && matrix.is_rdna() && !matrix.is_gfx12(); ++row) {
      for (unsigned lane = 16; lane < matrix.target.wave_size; ++lane)
        before.put(row, lane, 0, 32, before.get(row, lane % 16, 0, 32));
    }
    after = before;
    for (unsigned lane = 0; lane < matrix.target.wave_size; ++lane) {
      for (unsigned index = 0; index < matrix.sums_per_lane(); ++index) fill_sum(index, lane);
    }
  }

  WaveRegisters before, after;

 private:
  double draw(const std::string& type, unsigned first, unsigned lane, unsigned bit) {
    const Number& number = number_on(matrix_.target.gpu, type);
    const auto& [value, bits] = *std::next(number.samples.begin(), static_cast<int>(random_() % number.samples.size()));
    before.put(first, lane, bit, number.width, bits);
    return value;
  }

  double& at(std::vector<double>& factor, unsigned block, unsigned row, unsigned k) const {
    return factor[(block * matrix_.size + row) * matrix_.depth + k];
  }

  double scale(unsigned byte, unsigned row, unsigned k) const {
    const uint64_t exponent = before.get(kScales, k / 32 * matrix_.size + row, 8 * byte, 8);
    return matrix_.is_scaled ? std::ldexp(1, static_cast<int>(exponent) - 127) : 1;
  }

  void fill_factors(unsigned block, unsigned row) {
    const auto lane_of = [&](Place place) { return (place.group * matrix_.blocks + block) * matrix_.size + row; };
    for (unsigned k = 0; k < matrix_.depth; ++k) {
      const Place b = matrix_.place(false, k);
      at(b_, block, row, k) = scale(2, row, k) * draw(matrix_.b_type, kB, (lane_of(b) + matrix_.b_rotation) % 64,
                                                      b.index * matrix_.width(false));
    }
    for (unsigned k = 0; k < matrix_.depth; k += matrix_.is_sparse() ? 2 : 1) {
      Place a = matrix_.place(true, k);
      unsigned chosen = k;
      if (matrix_.is_sparse()) {
        chosen += random_() % 2;
        a.index /= 2;
        before.put(kPositions, lane_of(a), 2 * (matrix_.position_set * matrix_.per_lane(true) + a.index), 2,
                   chosen % 4);
      }
      at(a_, block, row, chosen) =
          scale(1, row, k) * draw(matrix_.a_type, kA, lane_of(a), a.index * matrix_.width(true));
    }
  }

  void fill_sum(unsigned index, unsigned lane) {
    const unsigned bit = index * matrix_.sum_stride() + matrix_.sum_bit;
    const double drawn = draw(matrix_.sum_type, kSums, lane, bit);
    double sum = matrix_.has_constant_sums ? 1 : matrix_.sum_sign * drawn;
    const auto [block, row] = matrix_.sum_place(index, lane);
    const unsigned a_block = block - block % matrix_.shared_blocks + matrix_.shared_block;
    for (unsigned k = 0; k < matrix_.depth; ++k) {
      sum += matrix_.product_sign * at(a_, a_block, row, k) * at(b_, block, lane % matrix_.size, k);
    }
    after.put(kSums, lane, bit, number_named(matrix_.sum_type).width, encode_sum(matrix_.sum_type, sum));
  }

  const MatrixCase& matrix_;
  std::minstd_rand random_{matrix_.size + matrix_.depth};
  std::vector<double> a_ = std::vector<double>(2048), b_ = a_;
};

// With its sums moved to the accumulation registers and back, if it wants them there.
std::string whole_text(const MatrixCase& matrix) {
  std::string text = matrix.text();
  for (unsigned i = 0; matrix.sum_file == 'a' && i < matrix.sums_per_lane() * matrix.sum_stride() / 32; ++i) {
    text = fmt::format("v_accvgpr_write_b32 a{1}, v{2}; {0}; v_accvgpr_read_b32 v{2}, a{1}", text, i, kSums + i);
  }
  return text;
}

class MatrixTest : public testing::TestWithParam<Target> {};

TEST_P(MatrixTest, EveryInstructionGivesThePlainProduct) {
  std::vector<MatrixCase> cases;
  for (const isa::Opcode& opcode : isa::all_opcodes(GetParam().gpu)) {
    const auto has = [&](std::string_view part) { return opcode.name.find(part) != std::string_view::npos; };
    if ((has("mfma") || has("wmma")) && !has("ld_scale")) add_variants({GetParam(), opcode.name}, cases);
  }
  ASSERT_FALSE(cases.empty());
  std::vector<std::string> texts;
  std::ranges::transform(cases, std::back_inserter(texts), whole_text);
  const std::vector<Code> codes = assemble_each(GetParam(), texts);
  for (size_t i = 0; i < cases.size(); ++i) {
    const Problem problem(cases[i]);
    EXPECT_FALSE(codes[i].empty()) << "llvm-mc refuses " << cases[i].text();
    EXPECT_TRUE(problem.before.after(GetParam(), codes[i]) == problem.after) << cases[i].text();
  }
}

INSTANTIATE_TEST_SUITE_P(, MatrixTest,
                         testing::Values(Target{Processor::gfx908}, Target{Processor::gfx90a},
                                         Target{Processor::gfx942}, Target{Processor::gfx950},
                                         Target{Processor::gfx1100, 32}, Target{Processor::gfx1151},
                                         Target{Processor::gfx1201, 32}, Target{Processor::gfx1201}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace hsarr::test
