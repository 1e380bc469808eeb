// Buffer instructions that convert each element, by a format in the descriptor or (tbuffer) in the instruction.

#include "emulator/isa/ops/image/texel.h"
#include "emulator/isa/ops/memory/buffer.h"

namespace hsarr::isa {
namespace {

TexelFormat element_format(const Instruction& in, const Wave& wave) {
  const BufferDescriptor buffer(in.gpu, wave, in.base.index);
  if (buffer.data_format == 0) return TexelFormat::raw(4);  // Every lane is out of range.
  if (in.format == Format::mtbuf) {
    if (is_rdna(in.gpu)) return TexelFormat::of_rdna(in.gpu, in.element_format, TexelFormat::kInOrder);
    return {field(in.element_format, 0, 4), field(in.element_format, 4, 3), TexelFormat::kInOrder};
  }
  if (is_rdna(in.gpu)) return TexelFormat::of_rdna(in.gpu, buffer.data_format, buffer.format_word);
  return {buffer.data_format, field(buffer.format_word, 12, 3), buffer.format_word};
}

// The operation's shape is that of the data in registers.
template <auto Move>
void move_elements(const Instruction& in, const Gang& wave) {
  const TexelFormat format = element_format(in, wave.waves[0]);
  const Shape shape = in.operation->shape;
  const bool are_halves = shape.half != Shape::Half::neither;
  const unsigned colours = low_bits(shape.bytes / (are_halves ? 2 : 4));
  Addresses addresses;
  buffer_addresses(in, wave, 0, format.bytes(), addresses);
  const u16 first = in.to_lds ? kSpareVector : in.result.index;
  Move(in, wave, addresses, format, {first, colours, are_halves, shape.half == Shape::Half::high});
  if (in.to_lds) store_lds_by_lane(wave, in.immediate, wave.row(first));
}

void add_format_moves(SemanticsTable& table, const std::string& verb, Handler execute, u32 traits) {
  const auto add = [&](const std::string& suffix, unsigned bytes, Shape::Half half) {
    table.add("buffer_*_" + suffix + " tbuffer_*_" + suffix, verb,
              {.execute = execute, .traits = traits, .shape = {.bytes = static_cast<u8>(bytes), .half = half}});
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

void add_format_buffer_operations(SemanticsTable& table) {
  add_format_moves(table, "load", wave_by_wave<move_elements<load_texels>>, kConverts);
  add_format_moves(table, "store", wave_by_wave<move_elements<store_texels>>, kConverts | kStores);
}

}  // namespace hsarr::isa
