// Conversions between number formats.

#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

template <typename To, typename From>
To convert(From value) {
  return static_cast<To>(value);
}

template <unsigned Index>
f32 from_byte(u32 bytes) {
  return static_cast<f32>(static_cast<i32>(bytes >> 8 * Index & 0xff));
}

// The range [0, 1], or [-1, 1], spread over that of T.
template <typename T>
T normalised(f32 value) {
  const f64 clamped = std::clamp<f64>(value, std::is_signed_v<T> ? -1 : 0, 1);
  return to_integer<T>(std::nearbyint(clamped * std::numeric_limits<T>::max()));
}

template <auto Convert, typename From>
u32 pack(From low, From high) {
  return static_cast<u16>(Convert(low)) | u32{static_cast<u16>(Convert(high))} << 16;
}

u32 insert_as_byte(f32 value, u32 index, u32 bytes) {
  const unsigned shift = 8 * (index % 4);
  return (bytes & ~(0xffU << shift)) | u32{to_integer<u8>(std::nearbyint(value))} << shift;
}

u16 saturate_to_bytes(u32 pair) {
  return saturate<u8>(signed_field(pair, 0, 16)) | saturate<u8>(signed_field(pair, 16, 16)) << 8;
}

void add_packing_conversions(SemanticsTable& table) {
  table.add("v_pack_b32_f16", on_halves(hot<pack<to_half, f32>>()));
  table.add("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32", vector<pack<half_toward_zero, f32>>());
  table.add("v_cvt_pk_f16_f32", hot<pack<to_half, f32>>());
  table.add("v_cvt_pk_bf16_f32", hot<pack<to_bfloat, f32>>());
  table.add("v_cvt_pk_u16_u32", vector<pack<saturate<u16, u32>, u32>>());
  table.add("v_cvt_pk_i16_i32", vector<pack<saturate<i16, i32>, i32>>());
  table.add("v_cvt_pk_u16_f32", vector<pack<to_integer<u16, f32>, f32>>());
  table.add("v_cvt_pk_i16_f32", vector<pack<to_integer<i16, f32>, f32>>());
  for (const auto& [type, operation] : {std::pair{"u16", vector<pack<normalised<u16>, f32>>()},
                                        std::pair{"i16", vector<pack<normalised<i16>, f32>>()}}) {
    table.add("v_cvt_pknorm_*_f32 v_cvt_pk_norm_*_f32", type, operation);
    table.add("v_cvt_pknorm_*_f16 v_cvt_pk_norm_*_f16", type, on_halves(operation));
  }
  table.add("v_cvt_pk_u8_f32", vector<insert_as_byte>());
  table.add("v_cvt_pkaccum_u8_f32", vector<insert_as_byte>().with(kAccumulates));
  table.add("v_sat_pk_u8_i16", vector<saturate_to_bytes>());
}

}  // namespace

void add_conversions(SemanticsTable& table) {
  table.add("v_cvt_f32_i32", hot<convert<f32, i32>>());
  table.add("v_cvt_f32_u32", hot<convert<f32, u32>>());
  table.add("v_cvt_f64_i32", vector<convert<f64, i32>>());
  table.add("v_cvt_f64_u32", vector<convert<f64, u32>>());
  table.add("v_cvt_f32_f64", hot<convert<f32, f64>>());
  table.add("v_cvt_f64_f32", hot<convert<f64, f32>>());
  table.add("v_cvt_i32_f32", hot<to_integer<i32, f32>>());
  table.add("v_cvt_u32_f32", hot<to_integer<u32, f32>>());
  table.add("v_cvt_i32_f64", vector<to_integer<i32, f64>>());
  table.add("v_cvt_u32_f64", vector<to_integer<u32, f64>>());
  table.add("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", vector<[](f32 a) { return to_integer<i32>(std::floor(a)); }>());
  table.add("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32",
            vector<[](f32 a) { return to_integer<i32>(std::floor(a + 0.5)); }>());

  const Semantics quieted = hot<[](f32 a) { return first_nan_or(a, a); }>();
  table.add("v_cvt_f32_f16", with_source(0, Type::f16, quieted));
  table.add("v_cvt_f16_f32", quieted.giving(Type::f16));
  table.add("v_cvt_f32_bf16", hot<[](u16 a) { return from_bfloat(a); }>().with(kIgnoresMode));
  table.add("v_cvt_f16_i16", on_halves(vector<convert<f32, i16>>()));
  table.add("v_cvt_f16_u16", on_halves(vector<convert<f32, u16>>()));
  table.add("v_cvt_i16_f16", on_halves(vector<to_integer<i16, f32>>()));
  table.add("v_cvt_u16_f16", on_halves(vector<to_integer<u16, f32>>()));
  table.add("v_cvt_norm_i16_f16", on_halves(vector<normalised<i16>>()));
  table.add("v_cvt_norm_u16_f16", on_halves(vector<normalised<u16>>()));
  table.add("v_cvt_i32_i16", vector<convert<i32, i16>>());
  table.add("v_cvt_u32_u16", vector<convert<u32, u16>>());

  table.add("v_cvt_f32_ubyte0", vector<from_byte<0>>());
  table.add("v_cvt_f32_ubyte1", vector<from_byte<1>>());
  table.add("v_cvt_f32_ubyte2", vector<from_byte<2>>());
  table.add("v_cvt_f32_ubyte3", vector<from_byte<3>>());
  table.add("v_cvt_off_f32_i4", vector<[](u32 a) { return static_cast<f32>(signed_field(a, 0, 4)) / 16; }>());
  add_packing_conversions(table);
}

}  // namespace hsarr::isa
