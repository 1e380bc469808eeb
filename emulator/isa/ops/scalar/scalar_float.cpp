// Floats in scalar registers. Each operation is a vector one that runs in a single lane.

#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {

void add_scalar_floats(SemanticsTable& table) {
  const auto add = [&](const std::string& name, const std::string& vector_name, u32 traits = 0) {
    Semantics operation = table[vector_name].with(traits);
    operation.execute = execute_in_scalars;
    table.add(name, operation);
  };
  for (const std::string type : {"_f32", "_f16"}) {
    const auto names = [&](std::string_view stems) {
      std::vector<std::string> all;
      for (const std::string_view stem : words_of(stems)) all.push_back(std::string(stem) + type);
      return all;
    };
    for (const std::string& name : names(
             "add sub mul fmac fmaak fmamk min max min_num max_num minimum maximum ceil floor trunc rndne "
             "cmp_lt cmp_eq cmp_le cmp_gt cmp_lg cmp_ge cmp_o cmp_u cmp_nge cmp_nlg cmp_ngt cmp_nle cmp_neq cmp_nlt")) {
      add("s_" + name, "v_" + name);
    }
    for (const std::string& name : names("exp log rcp rsq sqrt")) add("v_s_" + name, "v_" + name, kScalarResult);
  }
  for (const std::string types : {"f32_i32", "f32_u32", "i32_f32", "u32_f32", "f16_f32", "f32_f16", "pk_rtz_f16_f32"}) {
    add("s_cvt_" + types, "v_cvt_" + types);
  }
  add("s_cvt_hi_f32_f16", "v_cvt_f32_f16");
}

}  // namespace hsarr::isa
