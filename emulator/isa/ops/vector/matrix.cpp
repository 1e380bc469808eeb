// D = A B + C on matrices that are spread over the lanes of a wave: MFMA, its sparse form, and WMMA.
// They work on all lanes whatever EXEC says, and always round to nearest.

#include "emulator/isa/execute/observer.h"
#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/ops/vector/float8.h"
#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

enum class Element : u8 { u4, i4, u8, i8, fp8, bf8, f16, bf16, xf32, f32, i32, f64 };

constexpr unsigned width_of(Element element) {
  using E = Element;
  return element <= E::i4 ? 4 : element <= E::bf8 ? 8 : element <= E::bf16 ? 16 : element <= E::i32 ? 32 : 64;
}

// An instruction multiplies `blocks` independent pairs of matrices, of size x depth and depth x size.
struct Product {
  unsigned size, depth, blocks;
  Element a, b = a;
  Element sum = a == Element::f64 ? a : a <= Element::i8 ? Element::i32 : Element::f32;
  bool is_sparse = false;  // Of each four values in a row of A, two are given, and the others are zero.
};

// The values in a wave's registers, by their place in the lane and then by lane. Integers are exact in doubles.
template <typename T>
struct Spread {
  using Row = std::array<T, 64>;
  alignas(64) std::array<Row, 32> rows;
  unsigned count;
  unsigned lanes;

  void transform(auto function, unsigned first = 0, unsigned step = 1) {
    for (unsigned index = first; index < count; index += step) {
      for (unsigned first_lane = 0; first_lane < lanes; first_lane += kChunk) {
        T* values = &rows[index][first_lane];
        for (size_t lane = 0; lane < kChunk; ++lane) values[lane] = function(values[lane]);
      }
    }
  }

  void note_special_values(SpecialValues& found) const {
    u32 nans = 0, infinities = 0;
    for (unsigned index = 0; index < count; ++index) {
      for (const T x : std::span(rows[index]).first(lanes)) {
        nans |= u32{std::isnan(x)};
        infinities |= u32{std::abs(x) == std::numeric_limits<T>::infinity()};
      }
    }
    found.has_nan |= nans != 0;
    found.has_infinity |= infinities != 0;
  }
};

template <typename T>
void unpack_row(Element element, const u32* words, unsigned bit, unsigned lanes, T* values) {
  const auto each = [&](auto widen) {
    for (unsigned first = 0; first < lanes; first += kChunk) {
      HSARR_LANES_ARE_INDEPENDENT
      for (size_t lane = 0; lane < kChunk; ++lane) values[first + lane] = widen(words[first + lane] >> bit);
    }
  };
  // clang-format off
  if constexpr (std::is_same_v<T, f32>) {
    switch (element) {
      case Element::fp8: return each(Fp8::widen);
      case Element::bf8: return each(Bf8::widen);
      case Element::f16: return each([](u32 x) { return from_half(x); });
      case Element::bf16: return each([](u32 x) { return from_bfloat(x); });
      case Element::xf32: return each([](u32 x) { return from_bits<f32>(x & 0xffffe000); });
      default: return each([](u32 x) { return from_bits<f32>(x); });
    }
  } else if (element == Element::f64) {
    for (unsigned lane = 0; lane < lanes; ++lane) values[lane] = load_lane<f64>(words + lane);
  } else {
    const u32 kept = low_bits(width_of(element));
    const u32 sign = element == Element::u4 || element == Element::u8 ? 0 : kept / 2 + 1;
    each([=](u32 x) { return static_cast<i32>(((x & kept) ^ sign) - sign); });
  }
  // clang-format on
}

// Which NaN the host passes on depends on its vector width, so all become the same.
template <typename T>
void pack_row(Element element, const T* values, unsigned bit, bool saturates, unsigned lanes, u32* words) {
  const auto each = [&](auto put) {
    for (unsigned first = 0; first < lanes; first += kChunk) {
      HSARR_LANES_ARE_INDEPENDENT
      for (size_t lane = 0; lane < kChunk; ++lane) {
        const T value = values[first + lane];
        put(words + first + lane, std::isnan(value) ? kInvalid<T> : value);
      }
    }
  };
  if (element == Element::f32 || element == Element::f64) return each(store_lane<T>);
  if constexpr (std::is_same_v<T, f64>) {
    each([=](u32* word, f64 x) { *word = saturates ? to_integer<i32>(x) : static_cast<i64>(x); });
  } else {
    each([=](u32* word, f32 x) {
      *word = (*word & 0xffff0000 >> bit) | (element == Element::f16 ? to_half(x) : to_bfloat(x)) << bit;
    });
  }
}

// One wave's part in one instruction. T is the type of the sums.
template <typename T>
class Multiplication {
 public:
  Multiplication(const Product& product, const Instruction& in, const Gang& gang, unsigned first_lane)
      : product_(product), in_(in), gang_(gang), first_lane_(first_lane), is_wmma_(is_rdna(in.gpu)) {}

  template <unsigned Size>
  void run() {
    // WMMA has all of A and of B in each group of 16 lanes.
    const unsigned per_lane = is_wmma_ ? product_.depth : product_.depth * Size * product_.blocks / 64;
    unpack(a_, in_.sources[0], product_.a, product_.is_sparse ? per_lane / 2 : per_lane);
    unpack(b_, in_.sources[1], product_.b, per_lane);
    unpack_sums(product_.is_sparse ? in_.result : in_.sources[2]);
    if (is_wmma_ || (product_.a == Element::f64 && target_of(in_.gpu).has(Target::kCdna3Encodings))) {
      apply_signs();
    } else if (product_.a != Element::f64 && !product_.is_sparse) {
      move_lane_groups(bits(61, 3));
    }
    const bool is_observed = gang_.observers && gang_.observers->see_everything() && width_of(product_.sum) > 16;
    SpecialValues special_inputs;
    for (const Spread<T>* spread : {&a_, &b_, &sums_}) {
      if (is_observed) spread->note_special_values(special_inputs);
    }
    accumulate<Size>();
    for (unsigned index = 0; index < sums_.count; ++index) {
      pack_row(product_.sum, sums_.rows[index].data(), sum_bit(), is_wmma_ && bits(15), sums_.lanes,
               words(in_.result, index * words_per_sum()));
    }
    if (is_observed) gang_.observers->tell(&Observer::product, MatrixProduct{first_lane_, special_inputs});
  }

 private:
  unsigned words_per_sum() const { return product_.sum == Element::f64 ? 2 : 1; }
  u32 bits(unsigned first, unsigned count = 1) const { return field(in_.bits, first, count); }
  u32* words(const Operand& operand, unsigned word) const { return gang_.row(operand.index + word) + first_lane_; }
  // A sum of 16 bits has a register to itself, and op_sel picks the half.
  unsigned sum_bit() const { return width_of(product_.sum) == 16 ? 16 * bits(13) : 0; }

  void unpack(Spread<T>& spread, const Operand& operand, Element element, unsigned count) const {
    spread.count = count;
    spread.lanes = gang_.wave_size;
    for (unsigned index = 0, bit = 0; index < count; ++index, bit += width_of(element)) {
      unpack_row(element, words(operand, bit / 32), bit % 32, spread.lanes, spread.rows[index].data());
    }
  }

  void unpack_sums(const Operand& operand) {
    sums_.lanes = gang_.wave_size;
    sums_.count = product_.size * product_.size * product_.blocks / sums_.lanes;
    const u64 constant = gang_.wave_of(first_lane_).template read<u64>(operand);
    for (unsigned index = 0; index < sums_.count; ++index) {
      auto& row = sums_.rows[index];
      if (operand.is_vector()) {
        unpack_row(product_.sum, words(operand, index * words_per_sum()), sum_bit(), sums_.lanes, row.data());
      } else {
        row.fill(product_.sum == Element::i32 ? static_cast<T>(static_cast<i32>(constant)) : from_bits<T>(constant));
      }
    }
  }

  // For integers these bits have instead chosen the element type. WMMA has another for the high halves.
  void apply_signs() {
    if (product_.sum == Element::i32) return;
    for (const auto& [spread, source] : {std::pair{&a_, 0U}, std::pair{&b_, 1U}}) {
      if (bits(61 + source)) spread->transform(std::negate{}, 0, 2);
      if (is_wmma_ && bits(8 + source)) spread->transform(std::negate{}, 1, 2);
    }
    if (is_wmma_ && bits(10)) sums_.transform([](T x) { return std::abs(x); });
    if (bits(63)) sums_.transform(std::negate{});
  }

  // blgp: the group of 16 lanes from which each group takes its part of B.
  void move_lane_groups(unsigned pattern) {
    constexpr std::array<u16, 8> kSources = {0x3210, 0x1010, 0x3232, 0x0321, 0x0000, 0x1111, 0x2222, 0x3333};
    for (unsigned index = 0; index < b_.count && pattern != 0; ++index) {
      const auto before = b_.rows[index];
      for (unsigned group = 0; group < 4; ++group) {
        std::copy_n(&before[16 * field(kSources[pattern], 4 * group, 4)], 16, &b_.rows[index][16 * group]);
      }
    }
  }

  void flush_operands() {
    const T smallest = product_.a == Element::f16 ? kSmallestNormalHalf : std::numeric_limits<f32>::min();
    for (Spread<T>* spread : {&a_, &b_}) spread->transform([=](T x) { return flush_denormal(x, smallest); });
    sums_.transform([](T x) { return flush_denormal(x); });
  }

  // cbsz and abid: each 2^cbsz neighbouring blocks share one's A.
  unsigned block_of_a(unsigned block) const {
    const unsigned shared = product_.a == Element::f64 ? 0 : low_bits(bits(8, 3)) & (product_.blocks - 1);
    return (block & ~shared) | (bits(11, 4) & shared);
  }

  // The place in B's lane that goes with A's. A sparse A has two bits for each value, in sets that abid chooses from.
  unsigned place_in_b(unsigned place, unsigned lane) const {
    if (!product_.is_sparse) return place;
    const unsigned first_bit = bits(8, 3) == 0 ? bits(11, 2) * 2 * a_.count % 32 : 0;
    const u32 positions = gang_.row(in_.sources[2].index % kFirstAccumulator)[first_lane_ + lane];
    return place / 2 * 4 + field(positions, first_bit + 2 * place, 2);
  }

  // The rows of the result go round the groups of lanes: four at a time, or singly for doubles and WMMA.
  template <unsigned Size>
  T* row_of_sums(unsigned block, unsigned row) {
    const unsigned height = is_wmma_ || product_.a == Element::f64 ? 1 : 4, groups = sums_.lanes / Size;
    const unsigned band = Size == 4 ? row / height * product_.blocks + block : (block * Size + row) / height;
    return &sums_.rows[band / groups * height + row % height][band % groups * Size];
  }

  template <unsigned Size>
  void accumulate_row(unsigned block, unsigned row) {
    T* const result = row_of_sums<Size>(block, row);
    std::array<T, Size> sums;
    std::copy_n(result, Size, sums.begin());
    const unsigned end = is_wmma_ ? Size : 64;
    for (unsigned first = 0; first < end; first += Size * product_.blocks) {
      const unsigned a_lane = first + block_of_a(block) * Size + row;
      for (unsigned place = 0; place < a_.count; ++place) {
        const T a = a_.rows[place][a_lane];
        const T* b = &b_.rows[place_in_b(place, a_lane)][first + block * Size];
        for (unsigned column = 0; column < Size; ++column) sums[column] = std::fma(a, b[column], sums[column]);
      }
    }
    std::ranges::copy(sums, result);
  }

  template <unsigned Size>
  void accumulate() {
    const bool flushes = target_of(in_.gpu).has(Target::kFlushesMatrixHalves) && width_of(product_.a) == 16;
    if (flushes) flush_operands();
    for (unsigned block = 0; block < product_.blocks; ++block) {
      for (unsigned row = 0; row < Size; ++row) accumulate_row<Size>(block, row);
    }
    if (flushes) sums_.transform([](T x) { return flush_denormal(x); });
  }

  const Product product_;
  const Instruction& in_;
  const Gang& gang_;
  const unsigned first_lane_;
  const bool is_wmma_;
  Spread<T> a_, b_, sums_;
};

template <typename T, unsigned Size>
void multiply_in_waves(const Product& product, const Instruction& in, const Gang& gang) {
  for (unsigned first = 0; first < gang.lanes; first += gang.wave_size) {
    Multiplication<T>(product, in, gang, first).template run<Size>();
  }
}

template <Product P>
void multiply_matrices(const Instruction& in, Gang& gang) {
  using T = std::conditional_t<P.sum == Element::f64 || P.sum == Element::i32, f64, f32>;
  if (!in.sources[0].is_vector() || !in.sources[1].is_vector()) throw Fault{Stop::Kind::illegal_instruction};
  Product product = P;
  if (P.a == Element::u4 || P.a == Element::u8) {  // The instruction says which are signed.
    constexpr Element kSigned = P.a == Element::u4 ? Element::i4 : Element::i8;
    if (field(in.bits, 61)) product.a = kSigned;
    if (field(in.bits, 62)) product.b = kSigned;
  }
  widest<multiply_in_waves<T, P.size>>()(product, in, gang);
}

template <Product P, bool kIsWmma = false>
Semantics matrix_operation() {
  constexpr Type kSum = P.sum == Element::f64 ? Type::f64 : P.sum == Element::i32 ? Type::i32 : Type::f32;
  constexpr bool kIsExact = P.sum == Element::i32 || P.a == Element::f32 || P.a == Element::f64;
  Semantics operation = {multiply_matrices<P>, kMatrix | kCrossesLanes, kSum, {Type::u32, Type::u32, kSum}};
  constexpr unsigned kFactorWords = (kIsWmma ? P.depth : P.depth * P.size * P.blocks / 64) * width_of(P.a) / 32;
  operation.matrix = {.a_registers = P.is_sparse ? kFactorWords / 2 : kFactorWords,
                      .b_registers = kFactorWords,
                      .sum_words = P.size * P.size * P.blocks * (P.sum == Element::f64 ? 2 : 1),
                      .size = P.size,
                      .is_sparse = P.is_sparse,
                      .has_narrow_factors = P.a <= Element::xf32,
                      .is_one_block = P.blocks == 1};
  return kIsExact ? operation : operation.with(kApproximate);
}

// gfx942 spells out the blocks, and `older` is the type as the GPUs before it spell it.
template <Product P>
void add_mfma(SemanticsTable& table, const std::string& type, const std::string& older = "") {
  const std::string sum = P.sum == Element::f64 ? "f64" : P.sum == Element::i32 ? "i32" : "f32";
  const std::string size = std::to_string(P.size) + "x", blocks = std::to_string(P.blocks) + "b_";
  const std::string stem = (P.is_sparse ? "v_smfmac_" : "v_mfma_") + sum + "_" + size + size + std::to_string(P.depth);
  if (!type.empty()) table.add(stem + "_" + (P.blocks > 1 ? blocks : "") + type, matrix_operation<P>());
  if (!older.empty()) table.add(stem + older, matrix_operation<P>());
}

// The shapes in which each lane has `PerLane` values of A and of B.
template <Element E, unsigned PerLane>
void add_mfma_family(SemanticsTable& table, const std::string& type, const std::string& older) {
  add_mfma<Product{32, PerLane, 2, E}>(table, type, older);
  add_mfma<Product{16, PerLane, 4, E}>(table, type, older);
  add_mfma<Product{4, PerLane, 16, E}>(table, type, older);
  add_mfma<Product{32, 2 * PerLane, 1, E}>(table, type, older);
  add_mfma<Product{16, 4 * PerLane, 1, E}>(table, type, older);
}

template <Element A, Element B, bool kIsSparse>
void add_long_mfma(SemanticsTable& table, const std::string& type) {
  constexpr unsigned kPerLane = (kIsSparse ? 128 : 64) / width_of(A);
  add_mfma<Product{.size = 32, .depth = 2 * kPerLane, .blocks = 1, .a = A, .b = B, .is_sparse = kIsSparse}>(table,
                                                                                                            type);
  add_mfma<Product{.size = 16, .depth = 4 * kPerLane, .blocks = 1, .a = A, .b = B, .is_sparse = kIsSparse}>(table,
                                                                                                            type);
}

template <Element A, Element B>
void add_byte_mfma(SemanticsTable& table, const std::string& type) {
  add_long_mfma<A, B, false>(table, type);
  add_long_mfma<A, B, true>(table, type);
}

template <Element Factor, Element Sum>
Semantics wmma() {
  return matrix_operation<Product{16, 16, 1, Factor, Factor, Sum}, true>();
}

}  // namespace

void add_matrix_operations(SemanticsTable& table) {
  using E = Element;
  add_mfma_family<E::f32, 1>(table, "f32", "f32");
  add_mfma_family<E::f16, 4>(table, "f16", "f16");
  add_mfma_family<E::bf16, 2>(table, "", "bf16");
  add_mfma_family<E::bf16, 4>(table, "bf16", "bf16_1k");
  add_mfma_family<E::i8, 4>(table, "i8", "i8");
  add_mfma<Product{16, 4, 1, E::f64}>(table, "f64", "f64");
  add_mfma<Product{4, 4, 4, E::f64}>(table, "f64", "f64");
  add_long_mfma<E::xf32, E::xf32, false>(table, "xf32");
  add_long_mfma<E::f16, E::f16, true>(table, "f16");
  add_long_mfma<E::bf16, E::bf16, true>(table, "bf16");
  add_byte_mfma<E::i8, E::i8>(table, "i8");
  add_byte_mfma<E::fp8, E::fp8>(table, "fp8_fp8");
  add_byte_mfma<E::fp8, E::bf8>(table, "fp8_bf8");
  add_byte_mfma<E::bf8, E::fp8>(table, "bf8_fp8");
  add_byte_mfma<E::bf8, E::bf8>(table, "bf8_bf8");

  table.add("v_wmma_f32_16x16x16_f16", wmma<E::f16, E::f32>());
  table.add("v_wmma_f32_16x16x16_bf16", wmma<E::bf16, E::f32>());
  table.add("v_wmma_f16_16x16x16_f16", wmma<E::f16, E::f16>());
  table.add("v_wmma_bf16_16x16x16_bf16", wmma<E::bf16, E::bf16>());
  table.add("v_wmma_i32_16x16x16_iu8", wmma<E::u8, E::i32>());
  table.add("v_wmma_i32_16x16x16_iu4", wmma<E::u4, E::i32>());
}

}  // namespace hsarr::isa
