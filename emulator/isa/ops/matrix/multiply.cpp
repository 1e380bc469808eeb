#include "emulator/isa/ops/matrix/multiply.h"

#include "emulator/isa/execute/observer.h"
#include "emulator/isa/ops/float_format.h"
#include "emulator/isa/ops/matrix/accumulate.h"
#include "emulator/isa/ops/matrix/summation.h"

namespace hsarr::isa {
namespace {

// Some instructions choose the types of their factors by bits that are otherwise modifiers.
MatrixShape shape_of(const Instruction& in) {
  using E = Element;
  MatrixShape shape = in.operation->matrix;
  if (shape.a == E::u4 || shape.a == E::u8) {
    const E with_sign = shape.a == E::u4 ? E::i4 : E::i8;
    if (field(in.bits, 61)) shape.a = with_sign;
    if (field(in.bits, 62)) shape.b = with_sign;
  } else if (shape.has_formats) {
    constexpr std::array kFormats = {E::fp8, E::bf8, E::fp6, E::bf6, E::fp4, E::fp8, E::fp8, E::fp8};
    shape.a = kFormats[field(in.bits, 8, 3)];
    shape.b = kFormats[field(in.bits, 61, 3)];
  }
  return shape;
}

// A row of A, or a column of B, is dealt out to groups of lanes, `run` values at a time.
struct Dealing {
  unsigned groups, per_lane, run;

  Dealing(Processor gpu, const MatrixShape& shape, unsigned wave_size, Element element, unsigned count) {
    const unsigned width = width_of(element), most = wave_size / (shape.size * shape.blocks);
    // gfx11 has a whole row in each lane, and gfx12 leaves lanes unused rather than a part of a register.
    groups = is_gfx12(gpu) ? std::min(most, count * width / 32) : is_rdna(gpu) ? 1 : most;
    per_lane = count / groups;
    run = is_rdna(gpu) || width < 8 ? per_lane : std::min(per_lane, 128 / width);
  }

  // Visits the group, and the place in its lanes, of each value in turn.
  void for_each(auto visit) const {
    for (unsigned first = 0; first < per_lane; first += run) {
      for (unsigned group = 0; group < groups; ++group) {
        for (unsigned place = first; place < first + run; ++place) visit(group, place);
      }
    }
  }
};

// From the start of one sum to the next in a lane's registers. On gfx11 each has a register to itself.
unsigned sum_stride(Processor gpu, const MatrixShape& shape) {
  return is_gfx12(gpu) ? width_of(shape.sum) : std::max(width_of(shape.sum), 32U);
}

// Where the four groups of a wave of 64 continue the two of a wave of 32, they come in this order.
unsigned interleaved(unsigned group) { return group % 2 * 2 + group / 2; }

// The values in a wave's registers, by their place in the lane and then by lane. Integers are exact in doubles.
template <typename T>
struct Spread {
  using Row = std::array<T, 2 * kPowerDistance>;
  alignas(64) std::array<Row, 32> rows;
  unsigned count;
  unsigned lanes;

  // Sets the value that is `distance` behind each.
  void transform(auto function, unsigned first = 0, unsigned step = 1, unsigned distance = 0) {
    for (unsigned index = first; index < count; index += step) {
      for (unsigned first_lane = 0; first_lane < lanes; first_lane += kChunk) {
        T* values = &rows[index][first_lane];
        HSARR_LANES_ARE_INDEPENDENT
        for (size_t lane = 0; lane < kChunk; ++lane) values[lane + distance] = function(values[lane]);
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

const FloatFormat& format_of(Element element) {
  static constexpr std::array kFormats = {kFp4,      kFp6,  kBf6,    kFp8,   kBf8,  kCdna3Fp8,
                                          kCdna3Bf8, kHalf, kBfloat, kFloat, kFloat};
  return kFormats.at(static_cast<size_t>(element) - static_cast<size_t>(Element::fp4));
}

template <typename T>
void unpack_row(Element element, const u32* words, unsigned bit, unsigned lanes, T* values) {
  const auto each = [&](auto widen) {
    for (unsigned first = 0; first < lanes; first += kChunk) {
      HSARR_LANES_ARE_INDEPENDENT
      for (size_t lane = 0; lane < kChunk; ++lane) values[first + lane] = widen(words[first + lane] >> bit);
    }
  };
  if (element == Element::f16) return each([](u32 x) { return from_half(x); });
  if (element == Element::bf16) return each([](u32 x) { return from_bfloat(x); });
  if (element == Element::f32 || element == Element::xf32) {
    return each([kept = element == Element::xf32 ? 0xffffe000 : ~0U](u32 x) { return from_bits<f32>(x & kept); });
  }
  if (element == Element::f64) {
    for (unsigned lane = 0; lane < lanes; ++lane) values[lane] = load_lane<f64>(words + lane);
  } else if (is_integer(element)) {
    const u32 kept = low_bits(width_of(element));
    const u32 sign = element == Element::u4 || element == Element::u8 ? 0 : kept / 2 + 1;
    each([=](u32 x) { return static_cast<i32>(((x & kept) ^ sign) - sign); });
  } else {
    const FloatFormat format = format_of(element);
    for (unsigned lane = 0; lane < lanes; ++lane) {
      values[lane] = format.widen(bit + format.bits > 32 ? load_lane<u64>(words + lane) >> bit : words[lane] >> bit);
    }
  }
}

// The values have been rounded to their type.
template <typename T>
void pack_row(Element element, const T* values, unsigned bit, unsigned lanes, u32* words) {
  const auto each = [&](auto put) {
    for (unsigned first = 0; first < lanes; first += kChunk) {
      HSARR_LANES_ARE_INDEPENDENT
      for (size_t lane = 0; lane < kChunk; ++lane) put(words + first + lane, values[first + lane]);
    }
  };
  if (element == Element::f32) return each(store_lane<f32>);
  if (element == Element::f64) return each(store_lane<f64>);
  // An integer that is added to this has its low bits in those of the double.
  if (element == Element::i32) return each([](u32* word, f64 x) { *word = to_bits(x + 0x1.8p52); });
  each([=](u32* word, f32 x) {
    *word = (*word & 0xffff0000 >> bit) | (element == Element::f16 ? to_half(x) : to_bits(x) >> 16) << bit;
  });
}

// One wave's part in one instruction. T is the type in which the sums are worked out.
template <typename T>
class Multiplication {
 public:
  Multiplication(const MatrixShape& shape, const Instruction& in, const Gang& gang, unsigned first_lane)
      : shape_(shape),
        in_(in),
        gang_(gang),
        target_(target_of(in.gpu)),
        first_lane_(first_lane),
        a_dealing_(in.gpu, shape, gang.wave_size, shape.a, shape.terms()),
        b_dealing_(in.gpu, shape, gang.wave_size, shape.b, shape.depth) {}

  void run(Accumulate<T> accumulate) {
    unpack_factors(a_, in_.sources[0], shape_.a, a_dealing_.per_lane);
    unpack_factors(b_, in_.sources[1], shape_.b, b_dealing_.per_lane);
    unpack_sums(shape_.is_sparse ? in_.result : in_.sources[2]);
    apply_modifiers();
    const bool is_observed = gang_.observers && gang_.observers->see_everything() && width_of(shape_.sum) > 16;
    SpecialValues special_inputs;
    for (const Spread<T>* spread : {&a_, &b_, &sums_}) {
      if (is_observed) spread->note_special_values(special_inputs);
    }
    MatrixBlock<T> block;
    for (unsigned number = 0; number < shape_.blocks; ++number) {
      locate(number, block);
      accumulate(block);
    }
    for (unsigned index = 0; index < sums_.count; ++index) {
      pack_row(shape_.sum, sums_.rows[index].data(), sum_bit(index) % 32, sums_.lanes,
               words(in_.result, sum_bit(index) / 32));
    }
    if (is_observed) gang_.observers->tell(&Observer::product, MatrixProduct{first_lane_, special_inputs});
  }

 private:
  u32 bits(unsigned first, unsigned count = 1) const { return field(in_.bits, first, count); }
  u32* words(const Operand& operand, unsigned word) const { return gang_.row(operand.index + word) + first_lane_; }

  // Where a sum of 16 bits has a register to itself, op_sel picks the half.
  unsigned sum_bit(unsigned index) const {
    const unsigned stride = sum_stride(in_.gpu, shape_);
    return index * stride + (stride > width_of(shape_.sum) ? 16 * bits(13) : 0);
  }

  void unpack_factors(Spread<T>& spread, const Operand& operand, Element element, unsigned count) const {
    spread.count = count;
    spread.lanes = gang_.wave_size;
    for (unsigned index = 0, bit = 0; index < count; ++index, bit += width_of(element)) {
      unpack_row(element, words(operand, bit / 32), bit % 32, spread.lanes, spread.rows[index].data());
    }
    if (is_integer(element) || element >= Element::f32) return;
    const T smallest = format_of(element).smallest_normal();
    if (target_.generation == Generation::cdna2 || (target_.family == Family::gfx11 && element == Element::bf16)) {
      spread.transform([=](T x) { return flush_denormal(x, smallest); });
    }
    if constexpr (std::is_same_v<T, f64>)
      spread.transform([=](T x) { return nominal_power(x, smallest); }, 0, 1, kPowerDistance);
  }

  void unpack_sums(const Operand& operand) {
    sums_.lanes = gang_.wave_size;
    sums_.count = shape_.size * shape_.size * shape_.blocks / sums_.lanes;
    Rows<2> constant;
    const u64 value = gang_.wave_of(first_lane_).template read<u64>(operand);
    for (unsigned lane = 0; lane < sums_.lanes && !operand.is_vector(); ++lane) store_lane(constant[0] + lane, value);
    for (unsigned index = 0; index < sums_.count; ++index) {
      unpack_row(shape_.sum, operand.is_vector() ? words(operand, sum_bit(index) / 32) : constant[0],
                 operand.is_vector() ? sum_bit(index) % 32 : 0, sums_.lanes, sums_.rows[index].data());
    }
  }

  void apply_modifiers() {
    if (shape_.has_formats) {
      apply_scales(a_, a_dealing_, in_.scales[0]);
      apply_scales(b_, b_dealing_, in_.scales[1]);
    } else if (target_.is_rdna() ? width_of(shape_.a) == 16
                                 : shape_.a == Element::f64 && target_.has(Target::kCdna3Encodings)) {
      apply_signs();
    } else if (!target_.is_rdna() && shape_.a != Element::f64 && !shape_.is_sparse) {
      move_lane_groups(bits(61, 3));
    }
  }

  // Each 32 values of a row have a scale, in the group of lanes of their number.
  void apply_scales(Spread<T>& spread, const Dealing& dealing, const Operand& scales) const {
    if (!scales) return;
    std::array<T, 64> factors;
    for (unsigned lane = 0; lane < factors.size(); ++lane) {
      factors[lane] = scale_of(field(gang_.read(scales, first_lane_ + lane), scales.first_bit, 8));
    }
    unsigned k = 0;
    dealing.for_each([&](unsigned group, unsigned place) {
      T* values = &spread.rows[place][group * shape_.size];
      const T* own = &factors[k++ / 32 * shape_.size];
      for (unsigned row = 0; row < shape_.size; ++row) {
        values[row] *= own[row];
        values[row + kPowerDistance] *= std::isnan(own[row]) ? 1 : own[row];
      }
    });
  }

  // The signs of both factors go to A. WMMA has other bits for the odd products.
  void apply_signs() {
    if (bits(61) != bits(62)) a_.transform(std::negate{}, 0, 2);
    if (target_.is_rdna() && bits(8) != bits(9)) a_.transform(std::negate{}, 1, 2);
    if (target_.is_rdna() && bits(10)) sums_.transform([](T x) { return std::abs(x); });
    if (bits(63)) sums_.transform(std::negate{});
  }

  // blgp: the group of 16 lanes from which each group takes its part of B.
  void move_lane_groups(unsigned pattern) {
    constexpr std::array<u16, 8> kSources = {0x3210, 0x1010, 0x3232, 0x0321, 0x0000, 0x1111, 0x2222, 0x3333};
    for (unsigned index = 0; index < b_.count && pattern != 0; ++index) {
      const auto before = b_.rows[index];
      for (unsigned group = 0; group < 8; ++group) {  // The last four are their powers.
        const unsigned source = group / 4 * 4 + field(kSources[pattern], 4 * (group % 4), 4);
        std::copy_n(&before[16 * source], 16, &b_.rows[index][16 * group]);
      }
    }
  }

  // cbsz and abid: each 2^cbsz neighbouring blocks share one's A.
  unsigned block_of_a(unsigned block) const {
    const unsigned shared = shape_.a == Element::f64 ? 0 : low_bits(bits(8, 3)) & (shape_.blocks - 1);
    return (block & ~shared) | (bits(11, 4) & shared);
  }

  // The rows of the result go round the groups of lanes: four at a time, singly for doubles and on gfx11, and in one go
  // on gfx12.
  T* row_of_sums(unsigned block, unsigned row) {
    const unsigned size = shape_.size, groups = sums_.lanes / size;
    if (is_gfx12(in_.gpu)) {
      return &sums_.rows[row % sums_.count][size * (groups == 4 ? interleaved(row / sums_.count) : row / sums_.count)];
    }
    const unsigned height = target_.is_rdna() || shape_.a == Element::f64 ? 1 : 4;
    const unsigned band = size == 4 ? row / height * shape_.blocks + block : (block * size + row) / height;
    return &sums_.rows[band / groups * height + row % height][band % groups * size];
  }

  void locate(unsigned number, MatrixBlock<T>& block) {
    const unsigned size = block.size = shape_.size, group_lanes = size * shape_.blocks;
    block.saturates_halves = gang_.mode.saturates_halves();
    block.terms = 0;
    a_dealing_.for_each([&](unsigned group, unsigned place) {
      block.a[block.terms++] = &a_.rows[place][group * group_lanes + block_of_a(number) * size];
    });
    unsigned k = 0;
    b_dealing_.for_each([&](unsigned group, unsigned place) {
      block.b[k++] =
          &b_.rows[place]
                  [(b_dealing_.groups > a_dealing_.groups ? interleaved(group) : group) * group_lanes + number * size];
    });
    for (unsigned row = 0; row < size; ++row) block.sums[row] = row_of_sums(number, row);
    if (shape_.is_sparse) choose_rows_of_b(block);
  }

  // Two bits for each value of A say which of four it is. A register may have several sets of them.
  void choose_rows_of_b(MatrixBlock<T>& block) const {
    std::array<const T*, kMostDepth> dense;
    std::copy_n(block.b.begin(), shape_.depth, dense.begin());
    const unsigned set = target_.is_rdna() || bits(8, 3) == 0 ? bits(11, 2) : 0, first_bit = set * 2 * a_.count % 32;
    const u32* positions = gang_.row(in_.sources[2].index % kFirstAccumulator) + first_lane_;
    block.b_row_stride = block.terms;
    unsigned term = 0;
    a_dealing_.for_each([&](unsigned group, unsigned place) {
      for (unsigned row = 0; row < block.size; ++row) {
        block.b[row * block.terms + term] =
            dense[term / 2 * 4 + field(positions[group * block.size + row], first_bit + 2 * place, 2)];
      }
      ++term;
    });
  }

  const MatrixShape shape_;
  const Instruction& in_;
  const Gang& gang_;
  const Target& target_;
  const unsigned first_lane_;
  const Dealing a_dealing_, b_dealing_;
  Spread<T> a_, b_, sums_;
};

template <typename T>
void multiply_in_waves(const MatrixShape& shape, const Instruction& in, const Gang& gang, Accumulate<T> accumulate) {
  for (unsigned first = 0; first < gang.lanes; first += gang.wave_size)
    Multiplication<T>(shape, in, gang, first).run(accumulate);
}

}  // namespace

void multiply_matrices(const Instruction& in, Gang& gang) {
  if (!in.sources[0].is_vector() || !in.sources[1].is_vector()) throw Fault{Stop::Kind::illegal_instruction};
  const Target& target = target_of(in.gpu);
  const MatrixShape shape = shape_of(in);
  if (sums_in_floats(target, shape))
    return widest<multiply_in_waves<f32>>()(shape, in, gang, accumulation_in_floats(shape));
  const bool clamps = target.is_rdna() && field(in.bits, 15);
  widest<multiply_in_waves<f64>>()(shape, in, gang, accumulation_in_doubles(target, shape, clamps));
}

Widths matrix_widths(const Instruction& in, unsigned wave_size) {
  const MatrixShape shape = shape_of(in);
  const auto factors = [&](Element element, unsigned count) -> u8 {
    return Dealing(in.gpu, shape, wave_size, element, count).per_lane * width_of(element) / 32;
  };
  const u8 sums = shape.size * shape.size * shape.blocks / wave_size * sum_stride(in.gpu, shape) / 32;
  return {sums, {factors(shape.a, shape.terms()), factors(shape.b, shape.depth), shape.is_sparse ? u8{1} : sums}};
}

}  // namespace hsarr::isa
