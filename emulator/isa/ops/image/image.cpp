// Image instructions that name a texel by integer coordinates.

#include "emulator/isa/ops/image/image.h"

#include "emulator/isa/ops/memory/atomics.h"

namespace hsarr::isa {
namespace {

enum ImageType : u8 { k1d = 8, k2d, k3d, kCube, k1dArray, k2dArray };

// With any other descriptor, loads give zero and stores do nothing.
bool is_image(const u32* words) { return field(words[3], 28, 4) >= k1d; }

TexelFormat image_format(Processor gpu, const u32* words) {
  if (!is_image(words)) return TexelFormat::raw(1);
  if (is_gfx12(gpu)) return TexelFormat::of_rdna(gpu, field(words[1], 17, 8), words[3]);
  if (is_rdna(gpu)) return TexelFormat::of_rdna(gpu, field(words[1], 20, is_since_gfx11(gpu) ? 8 : 9), words[3]);
  return {field(words[1], 20, 6), field(words[1], 26, 4), words[3]};
}

// RDNA gives a pitch only where the depth would be; else rows of a linear image start every 256 bytes, or 128.
u32 rdna_pitch(Processor gpu, const Image& image, const u32* words) {
  const u32 given = field(words[4], 0, is_gfx12(gpu) ? 16 : 14) + 1, width = image.size[0];
  if (!image.is_array && image.dimensions < 3 && given >= width) return given;
  const bool is_linear = field(words[3], 20, 5) == 0;
  const u32 step = is_linear ? (is_gfx12(gpu) ? 128 : 256) / image.format.bytes() : 1;
  return (width + step - 1) / step * step;
}

// A level other than the only one is outside the image.
void texel_addresses(const ImageOperands& operands, const Image& image, const Gang& wave, Addresses& addresses) {
  const bool has_layer = image.is_array && operands.has_layer, has_level = operands.is_variant("mip");
  for (unsigned lane = 0; lane < wave.lanes; ++lane) {
    unsigned index = 0;
    const auto next = [&] { return static_cast<i32>(operands.coordinate(0, index++, lane)); };
    TexelPosition position{};
    for (unsigned axis = 0; axis < image.dimensions; ++axis) position[axis] = next();
    if (has_layer) position[2] = next();
    addresses.set(lane, has_level && next() != 0 ? kNowhere : image.address_of(position));
  }
}

// The "pck" forms move a texel's bytes as they are, as if they were whole integers.
template <auto Move>
void move_texels(const Instruction& in, const Gang& wave) {
  const ImageOperands operands(in, wave);
  const Image image(in, wave.waves[0]);
  Addresses addresses;
  texel_addresses(operands, image, wave, addresses);
  const auto number = operands.is_variant("sgn") ? TexelFormat::kSint : TexelFormat::kUint;
  const TexelFormat format = operands.is_variant("pck") ? TexelFormat::raw(image.format.bytes(), number) : image.format;
  Move(in, wave, addresses, format, operands.data);
}

void store_bytes(const Instruction& in, const Gang& wave, const Addresses& addresses, const TexelFormat& format,
                 const TexelRegisters& registers) {
  store(wave, addresses.of(wave), route_anywhere(in), {format.bytes()}, wave.row(registers.first));
}

// The mask of colours counts the words of data, which tells a 64-bit atomic from a 32-bit one.
void update_texels(const Instruction& in, const Gang& wave) {
  const ImageOperands operands(in, wave);
  Addresses addresses;
  texel_addresses(operands, Image(in, wave.waves[0]), wave, addresses);
  const bool is_wide = std::popcount(operands.data.colours) > (in.name.ends_with("cmpswap") ? 2 : 1);
  Instruction sized = in;
  if (is_wide) sized.operation = find_semantics(in.gpu, std::string(in.name) + "_x2");
  implemented_if(sized.can_run());
  finish_atomic(sized, wave, addresses.of(wave), route_anywhere(in));
}

void query_image(const Instruction& in, const Gang& wave) {
  const ImageOperands operands(in, wave);
  const Image image(in, wave.waves[0]);
  const TexelFormat integers = TexelFormat::raw(sizeof(Texel));
  Texel answer = {image.size[0], image.size[1], image.size[2], 1};
  if (image.is_array && image.dimensions == 1) answer[1] = image.size[2];
  wave.for_each_active_lane([&](unsigned lane) {
    const bool has_level = operands.coordinate(0, 0, lane) == 0;
    operands.data.write(wave, lane, integers, has_level ? answer : Texel{0, 0, 0, 1});
  });
}

}  // namespace

Image::Image(const Instruction& in, const Wave& wave) : format(image_format(in.gpu, &wave.scalars[in.base.index])) {
  const u32* words = &wave.scalars[in.base.index];
  if (!is_image(words)) return;
  const unsigned type = field(words[3], 28, 4);
  const bool has_levels = field(words[3], is_gfx12(in.gpu) ? 15 : 12, is_gfx12(in.gpu) ? 5 : 8) != 0,
             is_compressed = field(words[6], 21);
  implemented_if(type <= k2dArray && type != kCube && !has_levels && !is_compressed);

  const bool rdna = is_rdna(in.gpu);
  const unsigned size_bits = is_gfx12(in.gpu) ? 16 : 14;
  base = (wave.get<u64>(in.base.index) & low_bits(40)) << 8;
  is_array = type >= k1dArray;
  dimensions = type - (is_array ? k1dArray : k1d) + 1;
  if (is_array) first_layer = rdna ? field(words[4], 16, 13) : field(words[5], 0, 13);
  size[0] = 1 + (rdna ? field(wave.get<u64>(in.base.index + 1), 30, size_bits) : field(words[2], 0, 14));
  size[1] = dimensions > 1 ? 1 + field(words[2], 14, size_bits) : 1;
  size[2] = is_array || dimensions == 3 ? 1 + std::max(field(words[4], 0, 13), first_layer) - first_layer : 1;
  pitch = rdna ? rdna_pitch(in.gpu, *this, words) : 1 + field(words[4], 13, 16);
}

// A tiled image is laid out row by row too, which always fits in what its tiles would take.
u64 Image::address_of(const TexelPosition& position) const {
  const u32 x = position[0], y = position[1], z = position[2];
  if (x >= size[0] || y >= size[1] || z >= size[2]) return kNowhere;
  return base + ((u64{first_layer + z} * size[1] + y) * pitch + x) * format.bytes();
}

ImageOperands::ImageOperands(const Instruction& in, const Gang& wave)
    : ImageModifiers(in.image), data{in.result.index, colours, has_half_data}, in_(in), wave_(wave) {}

bool ImageOperands::is_variant(std::string_view word) const {
  return (std::string(in_.name) + '_').find('_' + std::string(word) + '_') != std::string::npos;
}

// RDNA can name each register in the words after the instruction. What those leave out follows the last.
u32 ImageOperands::address_word(unsigned index, unsigned lane) const {
  const unsigned named = std::min<unsigned>(index, in_.size - 8);
  const unsigned first =
      named == 0 ? in_.sources[0].index : field(in_.extra_words[(named - 1) / 4], 8 * ((named - 1) % 4), 8);
  return wave_.row(first + index - named)[lane];
}

u32 ImageOperands::coordinate(unsigned first, unsigned index, unsigned lane) const {
  if (!has_short_addresses) return address_word(first + index, lane);
  return field(address_word(first + index / 2, lane), 16 * (index % 2), 16);
}

void add_image_operations(SemanticsTable& table) {
  table.add("image_load image_load_mip image_load_pck image_load_pck_sgn image_load_mip_pck image_load_mip_pck_sgn",
            {wave_by_wave<move_texels<load_texels>>});
  table.add("image_store image_store_mip", {wave_by_wave<move_texels<store_texels>>});
  table.add("image_store_pck image_store_mip_pck", {wave_by_wave<move_texels<store_bytes>>});
  table.add("image_get_resinfo", {wave_by_wave<query_image>});
  add_atomics(table, "image", wave_by_wave<update_texels>);
  for (const auto& [gfx12, older] : std::initializer_list<std::pair<std::string, std::string>>{{"add_uint", "add"},
                                                                                               {"sub_uint", "sub"},
                                                                                               {"min_int", "smin"},
                                                                                               {"min_uint", "umin"},
                                                                                               {"max_int", "smax"},
                                                                                               {"max_uint", "umax"},
                                                                                               {"inc_uint", "inc"},
                                                                                               {"dec_uint", "dec"},
                                                                                               {"min_flt", "fmin"},
                                                                                               {"max_flt", "fmax"}}) {
    for (const char* size : {"", "_x2"})
      table.add("image_atomic_*", gfx12 + size, table["image_atomic_" + older + size]);
  }
  table.add("image_atomic_add_flt", table["image_atomic_add_f32"]);
}

}  // namespace hsarr::isa
