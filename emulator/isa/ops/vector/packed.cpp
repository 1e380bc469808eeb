// Packed and mixed-precision operations.

#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {

// The decoder splits a packed instruction in two, so these are the ordinary operations again.
void add_packed_operations(SemanticsTable& table) {
  for (const std::string_view name : words_of(
           "add_f16 mul_f16 fma_f16 fmac_f16 min_f16 max_f16 add_f32 mul_f32 fma_f32 add_i16 add_u16 sub_i16 sub_u16 "
           "mad_i16 mad_u16 mul_lo_u16 min_i16 min_u16 max_i16 max_u16 lshlrev_b16 lshrrev_b16 ashrrev_i16 "
           "min_num_f16 max_num_f16 minimum_f16 maximum_f16 minimum3_f16 maximum3_f16")) {
    table.add("v_pk_*", name, table["v_" + std::string(name)].with(kPacked));
  }
  table.add("v_pk_mov_b32", with_source(1, Type::u32, table["v_mov_b32"]).with(kPacked));

  for (const std::string stem : {"fma", "mad"}) {
    const Semantics mixed = table["v_" + stem + "_f32"].with(kMixed | kKeepsHalf);
    table.add("v_*_mix_f32", stem, mixed);
    table.add("v_*_mixlo_f16", stem, mixed.giving(Type::f16));
    table.add("v_*_mixhi_f16", stem, mixed.giving(Type::f16).with(kHighResult));
  }
}

}  // namespace hsarr::isa
