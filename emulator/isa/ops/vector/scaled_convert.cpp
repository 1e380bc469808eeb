// gfx950's conversions between floats of 4 to 32 bits. One takes up to 32 values, which lie packed in a lane's
// registers. Most have a scale: widening multiplies by it, and narrowing divides.

#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/ops/float_format.h"
#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {

// The sources are the values, then any random bits, then any scale.
struct Conversion {
  FloatFormat from, to;
  unsigned count;
  unsigned value_sources = 1;  // With two, the values come from each in turn.
  bool is_stochastic = false;
  bool is_scaled = true;

  unsigned source_bits() const { return count * from.bits / value_sources; }
  unsigned result_bits() const { return count * to.bits; }
};

namespace {

constexpr unsigned kMostPackedRegisters = 32;

Widths conversion_widths(const Instruction& in, unsigned) {
  const Conversion& conversion = *in.operation->conversion;
  Widths widths{static_cast<u8>(align_up(conversion.result_bits(), 32) / 32), {1, 1, 1}};
  std::fill_n(widths.sources.begin(), conversion.value_sources, align_up(conversion.source_bits(), 32) / 32);
  return widths;
}

// What takes less than a register is in the part that op_sel names.
unsigned first_source_bit(const Instruction& in, unsigned bits) {
  return bits < 32 ? bits * field(in.bits, 11, 2) % 32 : 0;
}
unsigned first_result_bit(const Instruction& in, unsigned bits) {
  return bits < 32 ? 8 * field(in.bits, 13, 2) & -bits : 0;
}

f64 value_to_convert(const Instruction& in, const Gang& gang, unsigned lane, unsigned index) {
  const Conversion& conversion = *in.operation->conversion;
  const Operand& source = in.sources[index % conversion.value_sources];
  const unsigned first =
      first_source_bit(in, conversion.source_bits()) + index / conversion.value_sources * conversion.from.bits;
  const u64 words = gang.read(source, lane, first / 32) |
                    (first % 32 + conversion.from.bits > 32 ? u64{gang.read(source, lane, first / 32 + 1)} << 32 : 0);
  const f64 value = conversion.from.widen(words >> first % 32);
  const f64 magnitude = source.absolute ? std::abs(value) : value;
  return source.negated ? -magnitude : magnitude;
}

void convert_packed(const Instruction& in, Gang& gang) {
  const Conversion& conversion = *in.operation->conversion;
  const FloatFormat& to = conversion.to;
  const bool saturates = gang.mode.saturates_halves() && to.bias < kFloat.bias;
  const unsigned registers = conversion_widths(in, gang.wave_size).result,
                 first_bit = first_result_bit(in, conversion.result_bits());
  const u32 kept = ~(low_bits(conversion.result_bits()) << first_bit);
  Rows<kMostPackedRegisters> results;
  gang.for_each_active_lane([&](unsigned lane) {
    const f64 scale =
        conversion.is_scaled ? scale_of(field(gang.read(in.sources[in.source_count - 1], lane), 23, 8)) : 1;
    u32 random = conversion.is_stochastic ? gang.read(in.sources[1], lane) : 0;
    for (unsigned i = 0; i < registers; ++i) results[i][lane] = 0;
    for (unsigned index = 0; index < conversion.count; ++index, random = next_random(random)) {
      const f64 given = value_to_convert(in, gang, lane, index),
                value = to.bits > conversion.from.bits ? given * scale : given / scale;
      add_packed_element(results[0] + lane, index, to.bits,
                         conversion.is_stochastic ? to.narrow_by_chance(value, saturates, random)
                                                  : to.narrow_to_nearest(value, saturates));
    }
    results[0][lane] = results[0][lane] << first_bit | (gang.row(in.result)[lane] & kept);
  });
  for (unsigned i = 0; i < registers; ++i) write_active_lanes(gang, gang.row(in.result.index + i), results[i]);
}

void add_conversion(SemanticsTable& table, const std::string& name, const Conversion& conversion) {
  const auto type_of = [](const FloatFormat& format) {
    return format.bits == 32 ? Type::f32 : format.bits == 16 ? Type::pair : Type::u32;
  };
  Semantics operation{.execute = convert_packed,
                      .traits = conversion.is_stochastic ? u32{kApproximate} : 0,
                      .result = conversion.to.bits == 32 ? Type::f32 : Type::u32,
                      .widths = conversion_widths,
                      .conversion = new Conversion(conversion)};  // Like the table, it is never destroyed.
  auto* next = std::fill_n(operation.sources.begin(), conversion.value_sources, type_of(conversion.from));
  if (conversion.is_stochastic) *next++ = Type::u32;
  if (conversion.is_scaled) *next = Type::f32;
  table.add(name, operation);
}

struct NamedFormat {
  std::string name;
  FloatFormat format;
};

// The names that no GPU has do no harm.
void add_conversions_between(SemanticsTable& table, const NamedFormat& wide, const NamedFormat& small) {
  const auto add = [&](const std::string& form, bool widens, unsigned count, unsigned value_sources = 1) {
    const NamedFormat &from = widens ? small : wide, &to = widens ? wide : small;
    add_conversion(table, "v_cvt_scalef32_" + form + to.name + "_" + from.name,
                   {from.format, to.format, count, value_sources, form.starts_with("sr")});
  };
  add("", true, 1);
  add("pk_", true, 2);
  add("pk32_", true, 32);
  add("pk_", false, 2, wide.format.bits == 32 ? 2 : 1);
  add("pk32_", false, 32);
  add("2xpk16_", false, 32, 2);
  add("sr_", false, 1);
  add("sr_pk_", false, 2);
  add("sr_pk32_", false, 32);
}

}  // namespace

void add_scaled_conversions(SemanticsTable& table) {
  if (table.target().generation != Generation::cdna4) return;
  for (const NamedFormat& wide : {NamedFormat{"f32", kFloat}, {"f16", kHalf}, {"bf16", kBfloat}}) {
    for (const NamedFormat& small :
         {NamedFormat{"fp8", kFp8}, {"bf8", kBf8}, {"fp6", kFp6}, {"bf6", kBf6}, {"fp4", kFp4}}) {
      add_conversions_between(table, wide, small);
    }
    add_conversion(table, "v_cvt_sr_" + wide.name + "_f32",
                   {.from = kFloat, .to = wide.format, .count = 1, .is_stochastic = true, .is_scaled = false});
  }
}

}  // namespace hsarr::isa
