// Conversions from and to floats of eight bits.

#include "emulator/isa/ops/vector/float8.h"

#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

template <typename Small>
u64 widen_two(u32 bytes) {
  return to_bits(Small::widen(bytes)) | u64{to_bits(Small::widen(bytes >> 8))} << 32;
}

template <typename Small, bool kSaturates>
u16 narrow_two(f32 low, f32 high) {
  const auto nearest = [](f64 units) { return std::nearbyint(units); };
  return Small::narrow(low, kSaturates, nearest) | Small::narrow(high, kSaturates, nearest) << 8;
}

template <typename Small, bool kSaturates>
u32 narrow_by_chance(f32 value, u32 random) {
  return Small::narrow(value, kSaturates, [&](f64 units) { return std::floor(units + random * 0x1p-32); });
}

// The mode, not the clamp bit, says whether these saturate. A single result goes to the byte that op_sel names.
void execute_narrowing(const Instruction& in, Gang& gang) {
  Instruction adapted = in;
  adapted.lanes = gang.mode.saturates_halves() ? in.operation->saturating : in.operation->lanes;
  adapted.is_plain = false;
  if (!is_16_bit(in.result.type)) {
    adapted.result.first_bit = 8 * field(in.bits, 13, 2);
    adapted.result.bit_count = 8;
    adapted.result.keeps_rest = true;
  }
  kExecuteVector(adapted, gang);
}

template <auto Overflowing, auto Saturating>
Semantics narrowing() {
  Semantics operation = clamping(vector<Overflowing>(), vector<Saturating>());
  operation.execute = execute_narrowing;
  return operation.with(kKeepsHalf);
}

template <typename Small>
void add_float8(SemanticsTable& table, std::string_view name) {
  table.add("v_cvt_f32_*", name, vector<Small::widen>());
  table.add("v_cvt_pk_f32_*", name, vector<widen_two<Small>>());
  table.add("v_cvt_pk_*_f32", name, narrowing<narrow_two<Small, false>, narrow_two<Small, true>>());
  table.add("v_cvt_sr_*_f32", name,
            narrowing<narrow_by_chance<Small, false>, narrow_by_chance<Small, true>>().with(kApproximate));
}

}  // namespace

void add_float8_conversions(SemanticsTable& table) {
  add_float8<Fp8>(table, "fp8");
  add_float8<Bf8>(table, "bf8");
}

}  // namespace hsarr::isa
