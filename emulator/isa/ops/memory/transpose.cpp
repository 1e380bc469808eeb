#include "emulator/isa/ops/memory/transpose.h"

#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

Widths transposed_widths(const Instruction& in, unsigned wave_size) {
  return {.result = static_cast<u8>(in.operation->shape.registers() / (is_rdna(in.gpu) ? wave_size / 32 : 1))};
}

}  // namespace

void load_transposed(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route,
                     unsigned element_bits, Transposition transposition) {
  const unsigned registers = transposed_widths(in, gang.wave_size).result, elements = 32 * registers / element_bits;
  const unsigned reading_lanes = is_rdna(in.gpu) ? 32 : 64;
  Gang readers = gang;
  for (unsigned chunk = 1; reading_lanes < gang.wave_size && chunk < readers.active.size(); chunk += 2) {
    readers.active[chunk] = 0;
    readers.all_active = false;
  }
  Rows<5> read{}, results{};
  load(readers, addresses, route, in.operation->shape, read[0]);
  gang.for_each_active_lane([&](unsigned lane) {
    const unsigned in_wave = lane % gang.wave_size;
    for (unsigned element = 0; element < elements; ++element) {
      const Provenance from = transposition(in_wave % reading_lanes, in_wave / reading_lanes * elements + element);
      const u32 value = packed_element(read[0] + lane - in_wave + from.lane, from.element, element_bits);
      add_packed_element(results[0] + lane, element, element_bits, value);
    }
  });
  for (unsigned i = 0; i < registers; ++i) write_active_lanes(gang, gang.row(in.result.index + i), results[i]);
}

Semantics transposing(Handler execute, u8 bytes) {
  return {.execute = execute, .shape = {bytes}, .widths = transposed_widths};
}

}  // namespace hsarr::isa
