// Conversions from and to floats of eight bits.

#include "emulator/isa/ops/float_format.h"
#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

template <const FloatFormat& kSmall>
f32 widen_one(u32 bytes) {
  return kSmall.widen(bytes);
}

template <const FloatFormat& kSmall>
u64 widen_two(u32 bytes) {
  return to_bits(kSmall.widen(bytes)) | u64{to_bits(kSmall.widen(bytes >> 8))} << 32;
}

template <const FloatFormat& kSmall, bool kSaturates>
u16 narrow_two(f32 low, f32 high) {
  return kSmall.narrow_to_nearest(low, kSaturates) | kSmall.narrow_to_nearest(high, kSaturates) << 8;
}

template <const FloatFormat& kSmall, bool kSaturates>
u32 narrow_by_chance(f32 value, u32 random) {
  return kSmall.narrow_by_chance(value, kSaturates, random);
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

template <const FloatFormat& kSmall>
void add_float8(SemanticsTable& table, std::string_view name) {
  table.add("v_cvt_f32_*", name, vector<widen_one<kSmall>>());
  table.add("v_cvt_pk_f32_*", name, vector<widen_two<kSmall>>());
  table.add("v_cvt_pk_*_f32", name, narrowing<narrow_two<kSmall, false>, narrow_two<kSmall, true>>());
  table.add("v_cvt_sr_*_f32", name,
            narrowing<narrow_by_chance<kSmall, false>, narrow_by_chance<kSmall, true>>().with(kApproximate));
}

}  // namespace

void add_float8_conversions(SemanticsTable& table) {
  if (table.target().generation == Generation::cdna3) {
    add_float8<kCdna3Fp8>(table, "fp8");
    add_float8<kCdna3Bf8>(table, "bf8");
  } else {
    add_float8<kFp8>(table, "fp8");
    add_float8<kBf8>(table, "bf8");
  }
}

}  // namespace hsarr::isa
