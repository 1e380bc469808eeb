#include "emulator/isa/ops/memory/pattern_move.h"

#include "emulator/isa/execute/turn.h"
#include "emulator/isa/ops/memory/lane_move.h"

namespace hsarr::isa {
namespace {

// The narrowest that workgroups usually are, and the lanes of a 256-bit vector.
constexpr size_t kOctet = 8;

// Lanes go in order, so that the last one wins when several store to one place.
template <typename Move>
void move_octets(const Pattern& addresses, std::byte* memory, typename Move::Row* rows, size_t lanes) {
  const size_t one = addresses.step(0), two = addresses.step(1), four = addresses.step(2);
  const size_t eight = addresses.step(3), sixteen = addresses.step(4);
  const auto for_each_octet = [&](auto move_octet) {
    addresses.for_each_chunk(lanes, [&](size_t first, size_t offset) {
      move_octet(memory + offset, rows + first);
      move_octet(memory + offset + eight, rows + first + kOctet);
      move_octet(memory + offset + sixteen, rows + first + 2 * kOctet);
      move_octet(memory + offset + sixteen + eight, rows + first + 3 * kOctet);
    });
  };
  if (one == Move::kSize && two == 2 * one && four == 4 * one) {
    return for_each_octet([](std::byte* bytes, auto* octet) { Move::template consecutive<kOctet>(bytes, octet); });
  }
  if constexpr (!Move::kIsWrite) {
    if ((one | two | four) == 0) {
      return for_each_octet([](std::byte* bytes, auto* octet) { Move::template same<kOctet>(bytes, octet); });
    }
  }
  const std::array<size_t, 4> octets = {0, eight, sixteen, sixteen + eight};
  addresses.for_each_chunk(lanes, [&](size_t first, size_t offset) {
    for (size_t lane = 0; lane < kChunk; lane += 4) {
      std::byte* bytes = memory + offset + octets[lane / kOctet] + ((lane & 4) != 0 ? four : 0);
      Move::one(bytes, rows + first + lane);
      Move::one(bytes + one, rows + first + lane + 1);
      Move::one(bytes + two, rows + first + lane + 2);
      Move::one(bytes + two + one, rows + first + lane + 3);
    }
  });
}

template <typename Move>
void move_registers(const Gang& gang, const Pattern& addresses, std::byte* memory, unsigned index) {
  constexpr unsigned kRegisters = (Move::kSize + 3) / 4;
  VectorFile& file = gang.file();
  const bool repeats = !Move::kIsWrite && addresses.repeats_each_chunk();
  if constexpr (Move::kIsWrite) {
    file.prepare_to_read(index, kRegisters);
    gang.turn->note_change();
  } else {
    for (unsigned i = 0; i < kRegisters; ++i)
      repeats ? file.replace_first_chunk(index + i) : file.replace_row(index + i);
  }
  move_octets<Move>(addresses, memory, gang.row(index), repeats ? kChunk : gang.lanes);
}

template <typename Row>
Semantics moving(Handler execute, Shape shape, u32 traits) {
  Semantics operation{.execute = execute, .traits = traits | kKnowsShorthand, .shape = shape};
  if (shape.half == Shape::Half::neither) {
    operation.move_by_pattern =
        with_lane_move<Row>(shape, []<typename Move>(Move) { return widest<move_registers<Move>>(); });
  }
  return operation;
}

}  // namespace

Semantics load_operation(Handler execute, Shape shape) { return moving<u32>(execute, shape, 0); }
Semantics store_operation(Handler execute, Shape shape) { return moving<const u32>(execute, shape, kStores); }

}  // namespace hsarr::isa
