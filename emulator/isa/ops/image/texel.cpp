#include "emulator/isa/ops/image/texel.h"

#include "emulator/isa/ops/arithmetic.h"

namespace hsarr::isa {
namespace {

// RDNA counts through the layouts, and within each through the kinds of number that it allows.
struct TexelLayout {
  std::array<u8, 4> widths;
  u8 gfx10_numbers = 0;
  u8 gfx11_numbers = gfx10_numbers;
};

constexpr u8 kFixedPoint = 0b00111111, kAnyNumber = 0b10111111, kWholeWords = 0b10110000, kOnlyFloat = 0b10000000;
constexpr u8 kNotScaled = 0b00110011;

constexpr std::array<TexelLayout, 20> kTexelLayouts = {{
    {},
    {{8}, kFixedPoint},
    {{16}, kAnyNumber},
    {{8, 8}, kFixedPoint},
    {{32}, kWholeWords},
    {{16, 16}, kAnyNumber},
    {{11, 11, 10}, kAnyNumber, kOnlyFloat},
    {{10, 11, 11}, kAnyNumber, kOnlyFloat},
    {{2, 10, 10, 10}, kFixedPoint, kNotScaled},
    {{10, 10, 10, 2}, kFixedPoint},
    {{8, 8, 8, 8}, kFixedPoint},
    {{32, 32}, kWholeWords},
    {{16, 16, 16, 16}, kAnyNumber},
    {{32, 32, 32}, kWholeWords},
    {{32, 32, 32, 32}, kWholeWords},
    {},
    {{5, 6, 5}},
    {{5, 5, 5, 1}},
    {{1, 5, 5, 5}},
    {{4, 4, 4, 4}},
}};

constexpr unsigned kAlpha = 3;
constexpr unsigned kFirstChannelSelector = 4;

f64 srgb_to_linear(f64 x) { return x <= 0.04045 ? x / 12.92 : std::pow((x + 0.055) / 1.055, 2.4); }
f64 linear_to_srgb(f64 x) { return x <= 0.0031308 ? x * 12.92 : 1.055 * std::pow(x, 1 / 2.4) - 0.055; }

// Floats of 10 and 11 bits are halves without the sign and the last bits.
u32 widen_float(u32 channel, unsigned width) {
  return width == 32 ? channel : to_bits(from_half(width == 16 ? channel : channel << (15 - width)));
}

u32 narrow_float(f32 value, unsigned width) {
  if (width == 32) return to_bits(value);
  if (width == 16) return half_toward_zero(value);
  return value < 0 ? 0 : (half_toward_zero(value) & 0x7fff) >> (15 - width);
}

}  // namespace

void implemented_if(bool condition) {
  if (!condition) throw Fault{Stop::Kind::unimplemented_instruction};
}

TexelFormat::TexelFormat(unsigned layout, unsigned number, u32 selectors)
    : number_(static_cast<Number>(number)), selectors_(selectors) {
  if (layout < kTexelLayouts.size()) widths_ = kTexelLayouts[layout].widths;
  bytes_ = (widths_[0] + widths_[1] + widths_[2] + widths_[3]) / 8;
  implemented_if(bytes_ != 0 && (number <= kSint || number == kFloat || number == kSrgb));
}

TexelFormat TexelFormat::of_rdna(Processor gpu, unsigned code, u32 selectors) {
  unsigned counted = 0;
  for (unsigned layout = 0; layout < kTexelLayouts.size(); ++layout) {
    const u8 numbers = is_since_gfx11(gpu) ? kTexelLayouts[layout].gfx11_numbers : kTexelLayouts[layout].gfx10_numbers;
    for (unsigned number = 0; number <= kFloat; ++number) {
      if (field(numbers, number) && ++counted == code) return {layout, number, selectors};
    }
  }
  // The formats that only images have.
  constexpr std::array kSrgbLayouts = {1U, 3U, 10U};
  const unsigned srgb = code - (is_since_gfx11(gpu) ? 64 : 128), short_pixel = code - (is_since_gfx11(gpu) ? 68 : 133);
  if (srgb < kSrgbLayouts.size()) return {kSrgbLayouts[srgb], kSrgb, selectors};
  implemented_if(short_pixel < 4);
  return {16 + short_pixel, kUnorm, selectors};
}

TexelFormat TexelFormat::raw(unsigned bytes, Number number) {
  const auto fits = [&](const TexelLayout& layout) {
    return layout.widths[0] == std::min(8 * bytes, 32U) && std::ranges::count(layout.widths, 0) == 4 - (bytes + 3) / 4;
  };
  return {static_cast<unsigned>(std::ranges::find_if(kTexelLayouts, fits) - kTexelLayouts.begin()), number, kInOrder};
}

u32 TexelFormat::widen(u32 channel, unsigned width, bool is_alpha) const {
  const i32 with_sign = signed_field(channel, 0, width);
  const auto largest = static_cast<f64>(low_bits(width - (number_ == kSnorm)));
  // clang-format off
  switch (number_) {
    case kUint: return channel;
    case kSint: return with_sign;
    case kFloat: return widen_float(channel, width);
    case kUscaled: return to_bits(static_cast<f32>(channel));
    case kSscaled: return to_bits(static_cast<f32>(with_sign));
    case kSnorm: return to_bits(static_cast<f32>(std::max(with_sign / largest, -1.0)));
    default: break;
  }
  // clang-format on
  const f64 value = channel / largest;
  return to_bits(static_cast<f32>(number_ == kSrgb && !is_alpha ? srgb_to_linear(value) : value));
}

u32 TexelFormat::narrow(u32 colour, unsigned width, bool is_alpha) const {
  const bool is_signed = number_ == kSnorm || number_ == kSscaled || number_ == kSint;
  const auto largest = static_cast<i64>(low_bits(width - is_signed));
  const auto fit = [&](i64 value) { return std::clamp(value, is_signed ? -largest - 1 : 0, largest); };
  f64 value = from_bits<f32>(colour);
  // clang-format off
  switch (number_) {
    case kUint: return fit(colour);
    case kSint: return fit(static_cast<i32>(colour));
    case kFloat: return narrow_float(from_bits<f32>(colour), width);
    case kUscaled: case kSscaled: return fit(to_integer<i32>(value));
    default: break;
  }
  // clang-format on
  if (number_ == kSrgb && !is_alpha) value = linear_to_srgb(value);
  return fit(to_integer<i32>(std::nearbyint(std::clamp(value, -1.0, 1.0) * static_cast<f64>(largest))));
}

Texel TexelFormat::unpack(const u32* lane) const {
  std::array<u32, 8> choices = {0, one()};
  for (unsigned channel = 0, bit = 0; channel < 4 && widths_[channel] != 0; bit += widths_[channel++]) {
    const u32 bits = field(lane[bit / 32 * kRowStride], bit % 32, widths_[channel]);
    choices[kFirstChannelSelector + channel] = widen(bits, widths_[channel], channel == kAlpha);
  }
  Texel texel;
  for (unsigned colour = 0; colour < 4; ++colour) texel[colour] = choices[field(selectors_, 3 * colour, 3)];
  return texel;
}

void TexelFormat::pack(const Texel& texel, u32* lane) const {
  std::array<u32, 8> chosen{};
  for (unsigned colour = 4; colour-- > 0;) chosen[field(selectors_, 3 * colour, 3)] = texel[colour];
  for (unsigned channel = 0, bit = 0; channel < 4 && widths_[channel] != 0; bit += widths_[channel++]) {
    const u32 bits = narrow(chosen[kFirstChannelSelector + channel], widths_[channel], channel == kAlpha);
    u32& word = lane[bit / 32 * kRowStride];
    word = (bit % 32 == 0 ? 0 : word) | field(bits, 0, widths_[channel]) << bit % 32;
  }
}

u16 TexelFormat::to_16_bits(u32 colour) const {
  return is_integer() || number_ == kFloat ? narrow(colour, 16, false) : to_half(from_bits<f32>(colour));
}

u32 TexelFormat::from_16_bits(u16 colour) const {
  if (!is_integer()) return to_bits(from_half(colour));
  return number_ == kSint ? signed_field(colour, 0, 16) : colour;
}

Texel TexelRegisters::read(const Gang& gang, unsigned lane, const TexelFormat& format) const {
  Texel texel{};
  for (unsigned colour = 0, place = first_half; colour < 4; ++colour) {
    if (!field(colours, colour)) continue;
    const u32 word = gang.row(first + (are_halves ? place / 2 : place))[lane];
    texel[colour] = are_halves ? format.from_16_bits(word >> 16 * (place % 2)) : word;
    ++place;
  }
  return texel;
}

void TexelRegisters::write(const Gang& gang, unsigned lane, const TexelFormat& format, const Texel& texel) const {
  for (unsigned colour = 0, place = first_half; colour < 4; ++colour) {
    if (!field(colours, colour)) continue;
    u32& word = gang.row(first + (are_halves ? place / 2 : place))[lane];
    const unsigned shift = 16 * (place % 2);
    const bool starts_register = shift == 0 || place == first_half;
    const u32 kept = starts_register && target_of(gang.gpu()).has(Target::kSramEcc) ? 0 : word & 0xffff0000 >> shift;
    word = are_halves ? kept | u32{format.to_16_bits(texel[colour])} << shift : texel[colour];
    ++place;
  }
}

void load_texels(const Instruction& in, const Gang& wave, const Addresses& addresses, const TexelFormat& format,
                 const TexelRegisters& registers) {
  Rows<4> packed;
  load(wave, addresses.of(wave), route_anywhere(in), {format.bytes()}, packed[0]);
  wave.for_each_active_lane(
      [&](unsigned lane) { registers.write(wave, lane, format, format.unpack(packed[0] + lane)); });
}

void store_texels(const Instruction& in, const Gang& wave, const Addresses& addresses, const TexelFormat& format,
                  const TexelRegisters& registers) {
  Rows<4> packed;
  wave.for_each_active_lane([&](unsigned lane) { format.pack(registers.read(wave, lane, format), packed[0] + lane); });
  store(wave, addresses.of(wave), route_anywhere(in), {format.bytes()}, packed[0]);
}

}  // namespace hsarr::isa
