// Buffer instructions that convert each element, by a format in the descriptor or (tbuffer) in the instruction.

#include "emulator/isa/ops/image/texel.h"
#include "emulator/isa/ops/memory/buffer.h"

namespace hsarr::isa {
namespace {

TexelFormat element_format(const Instruction& in, const Wave& wave) {
  if (in.format == Format::mtbuf) {
    if (is_rdna(in.gpu)) return TexelFormat::of_rdna(in.gpu, field(in.bits, 19, 7), TexelFormat::kInOrder);
    return {field(in.bits, 19, 4), field(in.bits, 23, 3), TexelFormat::kInOrder};
  }
  const u32 word = BufferDescriptor(in.gpu, wave, in.base.index).format_word;
  if (is_rdna(in.gpu)) return TexelFormat::of_rdna(in.gpu, field(word, 12, is_gfx11(in.gpu) ? 6 : 7), word);
  return {field(word, 15, 4), field(word, 12, 3), word};
}

// The operation's shape is that of the data in registers.
template <auto Move>
void move_elements(const Instruction& in, const Gang& wave) {
  implemented_if(!in.to_lds);
  const TexelFormat format = element_format(in, wave.waves[0]);
  const Shape shape = in.operation->shape;
  const bool are_halves = shape.half != Shape::Half::neither;
  const unsigned colours = low_bits(shape.bytes / (are_halves ? 2 : 4));
  Addresses addresses;
  buffer_addresses(in, wave, 0, format.bytes(), addresses);
  Move(in, wave, addresses, format, {in.result.index, colours, are_halves, shape.half == Shape::Half::high});
}

void add_format_moves(Operations& table, const std::string& verb, Handler execute) {
  const auto add = [&](const std::string& suffix, unsigned bytes, Shape::Half half) {
    table.add("buffer_*_" + suffix + " tbuffer_*_" + suffix, verb,
              {.execute = execute, .shape = {.bytes = static_cast<u8>(bytes), .half = half}});
  };
  for (const std::string colours : {"x", "xy", "xyz", "xyzw"}) {
    add("format_" + colours, 4 * colours.size(), Shape::Half::neither);
    add("format_d16_" + colours, 2 * colours.size(), Shape::Half::low);
    add("d16_format_" + colours, 2 * colours.size(), Shape::Half::low);
  }
  add("format_d16_hi_x", 2, Shape::Half::high);
  add("d16_hi_format_x", 2, Shape::Half::high);
}

}  // namespace

void add_format_buffer_operations(Operations& table) {
  add_format_moves(table, "load", wave_by_wave<move_elements<load_texels>>);
  add_format_moves(table, "store", wave_by_wave<move_elements<store_texels>>);
}

}  // namespace hsarr::isa
