#include "emulator/isa/ops/matrix/accumulate.h"

#include "emulator/isa/ops/matrix/summation.h"
#include "emulator/isa/simd.h"

namespace hsarr::isa {
namespace {

// Each step goes through all rows, since the next must wait for its results.
template <typename Rule, unsigned kColumns, typename T = typename Rule::T>
void accumulate_block(const MatrixBlock<T>& block) {
  Rule rule;
  if (block.saturates_halves) rule.half_overflow = 65504;
  for (unsigned step = 0; step < block.terms; step += Rule::kTerms) {
    for (unsigned row = 0; row < block.size; ++row) {
      for (unsigned first = 0; first < block.size; first += kColumns) {
        std::array<const T*, Rule::kTerms> b;
        std::array<T, Rule::kTerms> a, a_powers;
        HSARR_FOR_EACH_TERM
        for (unsigned i = 0; i < Rule::kTerms; ++i) {
          a[i] = block.a[step + i][row];
          a_powers[i] = block.a[step + i][row + kPowerDistance];
          b[i] = block.b[row * block.b_row_stride + step + i] + first;
        }
        T* const sums = block.sums[row] + first;
        HSARR_COLUMNS_ARE_INDEPENDENT
        for (size_t column = 0; column < kColumns; ++column) {
          typename Rule::Terms terms;
          HSARR_FOR_EACH_TERM
          for (unsigned i = 0; i < Rule::kTerms; ++i)
            terms[i] = {a[i], b[i][column], a_powers[i] * b[i][column + kPowerDistance]};
          sums[column] = rule.add(terms, sums[column]);
        }
      }
    }
  }
}

template <typename Rule>
Accumulate<typename Rule::T> by_rule() {
  return widest<accumulate_block<Rule, 16>>();
}

// For the rules that also serve blocks of 4 x 4.
template <typename Rule>
Accumulate<typename Rule::T> by_rule(const MatrixShape& shape) {
  return shape.size == 4 ? widest<accumulate_block<Rule, 4>>() : by_rule<Rule>();
}

// The first bfloat instructions have two values in each lane, and add them by twos.
bool adds_by_twos(const MatrixShape& shape) { return shape.depth * shape.size * shape.blocks == 2 * 64; }

Accumulate<f64> integer_accumulation(const Target& target, const MatrixShape& shape) {
  if (target.family == Family::gfx11)
    return width_of(shape.a) == 8 ? by_rule<SaturatingSum<2>>() : by_rule<SaturatingSum<4>>();
  return shape.terms() == 16 ? by_rule<SaturatingSum<8>>() : by_rule<SaturatingSum<16>>();
}

Accumulate<f64> cdna3_accumulation(const MatrixShape& shape) {
  if (width_of(shape.a) <= 8) return by_rule<Cdna3Sum<16>>();
  if (shape.terms() == 4 || shape.a == Element::xf32) return by_rule<Cdna3Sum<4, true>>(shape);
  return shape.a == Element::f16 ? by_rule<Cdna3Sum<8>>() : by_rule<Cdna3Sum<8, true>>();
}

template <Element kSum>
Accumulate<f64> rdna_accumulation(const Target& target) {
  return target.family == Family::gfx11 ? by_rule<Rdna3Sum<kSum>>() : by_rule<Rdna4Sum<4, 2, kSum>>();
}

}  // namespace

bool sums_in_floats(const Target& target, const MatrixShape& shape) {
  return shape.a == Element::f32 || (target.generation == Generation::cdna2 && width_of(shape.a) == 16);
}

Accumulate<f32> accumulation_in_floats(const MatrixShape& shape) {
  if (shape.a == Element::f32) return by_rule<FusedChain<f32>>(shape);
  return adds_by_twos(shape) ? by_rule<PairwiseSum<2>>(shape) : by_rule<PairwiseSum<4>>(shape);
}

Accumulate<f64> accumulation_in_doubles(const Target& target, const MatrixShape& shape, bool clamps) {
  if (shape.sum == Element::i32) return clamps ? integer_accumulation(target, shape) : by_rule<WrappingSum>(shape);
  if (shape.sum == Element::f64) return by_rule<FusedChain<f64>>(shape);
  if (target.generation == Generation::cdna1)
    return adds_by_twos(shape) ? by_rule<ExactSum<2>>(shape) : by_rule<ExactSum<4>>(shape);
  if (!target.is_rdna()) return cdna3_accumulation(shape);
  if (width_of(shape.a) == 8) return by_rule<Rdna4Sum<8, 4, Element::f32>>();
  if (shape.sum == Element::f32) return rdna_accumulation<Element::f32>(target);
  return shape.sum == Element::f16 ? rdna_accumulation<Element::f16>(target) : rdna_accumulation<Element::bf16>(target);
}

}  // namespace hsarr::isa
