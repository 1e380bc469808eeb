// The names and shapes of the matrix instructions. Names that no GPU has do no harm.

#include "emulator/isa/ops/matrix/multiply.h"

namespace hsarr::isa {
namespace {

struct Factors {
  std::string name;
  Element a, b = a;
};

Element usual_sum(Element factor) {
  return factor == Element::f64 ? factor : is_integer(factor) ? Element::i32 : Element::f32;
}

std::string name_of_sum(Element sum) {
  using E = Element;
  return sum == E::f64 ? "f64" : sum == E::i32 ? "i32" : sum == E::f16 ? "f16" : sum == E::bf16 ? "bf16" : "f32";
}

// Where nobody has published how the hardware rounds, the rule is that of the nearest relative. On CDNA 1, the sources
// disagree.
bool is_known_to_the_bit(Generation generation, const MatrixShape& shape) {
  if (is_integer(shape.a) || !shape.has_narrow_factors()) return true;
  return generation != Generation::cdna1 && generation != Generation::cdna4 && generation != Generation::rdna3_5 &&
         !(generation == Generation::cdna3 && shape.is_sparse);
}

void add_product(SemanticsTable& table, const std::string& stem, const std::string& ending, const MatrixShape& shape) {
  const Type sum = shape.sum == Element::f64 ? Type::f64 : shape.sum == Element::i32 ? Type::i32 : Type::f32;
  const Type addend = shape.sum == Element::f16 ? Type::f16 : shape.sum == Element::bf16 ? Type::b16 : sum;
  const Semantics operation{.execute = multiply_matrices,
                            .traits = kMatrix | kCrossesLanes,
                            .result = sum,
                            .sources = {Type::u32, Type::u32, addend},
                            .widths = matrix_widths,
                            .matrix = shape};
  const std::string size = std::to_string(shape.size) + "x";
  table.add(stem + name_of_sum(shape.sum) + "_" + size + size + std::to_string(shape.depth) + ending,
            is_known_to_the_bit(table.target().generation, shape) ? operation : operation.with(kApproximate));
}

std::vector<Factors> byte_floats(Generation generation) {
  const Element fp8 = generation == Generation::cdna3 ? Element::cdna3_fp8 : Element::fp8;
  const Element bf8 = generation == Generation::cdna3 ? Element::cdna3_bf8 : Element::bf8;
  return {{"fp8_fp8", fp8}, {"fp8_bf8", fp8, bf8}, {"bf8_fp8", bf8, fp8}, {"bf8_bf8", bf8}};
}

// Those in which each lane has `per_lane` values of B. From gfx942 on, the name spells out the blocks.
void add_mfma(SemanticsTable& table, const Factors& factors, u8 per_lane, bool is_sparse = false) {
  const bool spells_blocks = table.target().has(Target::kCdna3Encodings);
  for (const u8 size : {4, 16, 32}) {
    const u8 most_blocks = size == 4 && factors.a == Element::f64 ? 4 : 64 / size;
    for (const u8 blocks : {most_blocks, u8{1}}) {
      if (blocks > 1 ? per_lane > 4 : size == 4) continue;
      const u8 depth = per_lane * 64 / (size * blocks);
      const std::string count = blocks > 1 ? std::to_string(blocks) + "b_" : "";
      add_product(
          table, is_sparse ? "v_smfmac_" : "v_mfma_", spells_blocks ? "_" + count + factors.name : factors.name,
          {size, depth, blocks, factors.a, factors.b, usual_sum(factors.a), is_sparse, factors.name == "f8f6f4"});
    }
  }
}

void add_first_mfma(SemanticsTable& table) {
  using E = Element;
  add_mfma(table, {"f32", E::f32}, 1);
  add_mfma(table, {"f64", E::f64}, 1);
  add_mfma(table, {"f16", E::f16}, 4);
  add_mfma(table, {"i8", E::i8}, 4);
  if (table.target().has(Target::kCdna3Encodings)) return add_mfma(table, {"bf16", E::bf16}, 4);
  add_mfma(table, {"bf16", E::bf16}, 2);
  add_mfma(table, {"bf16_1k", E::bf16}, 4);
}

// gfx942's, and gfx950's of twice the depth.
void add_later_mfma(SemanticsTable& table) {
  using E = Element;
  add_mfma(table, {"xf32", E::xf32}, 2);
  add_mfma(table, {"f8f6f4", E::fp8}, 32);
  std::vector<Factors> all = byte_floats(table.target().generation);
  all.insert(all.end(), {{"i8", E::i8}, {"f16", E::f16}, {"bf16", E::bf16}});
  for (const Factors& factors : all) {
    const u8 in_four_registers = 128 / width_of(factors.a);
    if (width_of(factors.a) == 8) add_mfma(table, factors, in_four_registers / 2);
    add_mfma(table, factors, in_four_registers);
    add_mfma(table, factors, in_four_registers, true);
    add_mfma(table, factors, 2 * in_four_registers, true);
  }
}

void add_wmma(SemanticsTable& table) {
  using E = Element;
  const auto add = [&](const Factors& factors, Element sum, u8 depth) {
    add_product(table, "v_wmma_", "_" + factors.name, {16, depth, 1, factors.a, factors.b, sum});
    add_product(table, "v_swmmac_", "_" + factors.name,
                {16, static_cast<u8>(2 * depth), 1, factors.a, factors.b, sum, true});
  };
  std::vector<Factors> all = byte_floats(table.target().generation);
  all.insert(all.end(), {{"iu8", E::u8}, {"iu4", E::u4}, {"f16", E::f16}, {"bf16", E::bf16}});
  for (const Factors& factors : all) {
    add(factors, usual_sum(factors.a), 16);
    if (width_of(factors.a) == 16) add(factors, factors.a, 16);
    if (width_of(factors.a) == 4) add(factors, E::i32, 32);
  }
}

}  // namespace

void add_matrix_operations(SemanticsTable& table) {
  if (table.target().is_rdna()) return add_wmma(table);
  add_first_mfma(table);
  if (table.target().has(Target::kCdna3Encodings)) add_later_mfma(table);
}

}  // namespace hsarr::isa
