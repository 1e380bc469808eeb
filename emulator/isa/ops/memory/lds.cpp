// Loads, stores and atomics in a workgroup's local data share.

#include "emulator/isa/execute/workgroup.h"
#include "emulator/isa/ops/memory/atomics.h"
#include "emulator/isa/ops/memory/pattern_move.h"
#include "emulator/isa/ops/memory/transfer.h"
#include "emulator/isa/ops/memory/transpose.h"

namespace hsarr::isa {
namespace {

template <bool kIsWrite>
[[gnu::noinline]] void move_lds_by_rows(const Instruction& in, const Gang& gang, u32 offset, unsigned index) {
  if (gang.ledger) {  // Each wave of a convoy has its own LDS, and that is no business of the ledger's.
    for (unsigned i = 0; i < gang.waves.size(); ++i) {
      Gang single = gang.only_wave(i);
      single.ledger = nullptr;
      move_lds_by_rows<kIsWrite>(in, single, offset, index);
    }
    return;
  }
  const Shape shape = in.operation->shape;
  gang.file().prepare_to_read(in.sources[0].index);
  const LaneAddresses addresses(gang, kLdsAperture, gang.row(in.sources[0]), nullptr, offset);
  if constexpr (kIsWrite) {
    gang.file().prepare_to_read(index, shape.registers());
    store(gang, addresses, kToLds, shape, gang.row(index));
  } else {
    gang.file().prepare_to_change(index, shape.registers());
    load(gang, addresses, kToLds, shape, gang.row(index));
  }
}

// Loads or stores the registers from `index` on, at `offset` past each lane's address.
template <bool kIsWrite>
[[gnu::always_inline]] inline void move_lds(const Instruction& in, const Gang& gang, u32 offset, unsigned index) {
  const std::span<std::byte> lds = gang.lds;
  const Pattern* pattern = address_pattern(in, gang);
  if (!pattern || u64{pattern->last()} + offset + in.operation->shape.bytes > lds.size()) {
    return move_lds_by_rows<kIsWrite>(in, gang, offset, index);
  }
  std::byte* const first = &lds[pattern->first + offset];
  if (gang.lds_pitch == 0) return in.operation->move_by_pattern(gang, *pattern, first, index);
  in.operation->move_by_pattern(gang, *pattern + Pattern::by_wave(gang.wave_size, gang.lds_pitch), first, index);
}

void read_lds(const Instruction& in, Gang& gang) { move_lds<false>(in, gang, in.immediate, in.result.index); }
void write_lds(const Instruction& in, Gang& gang) { move_lds<true>(in, gang, in.immediate, in.sources[1].index); }

// An instruction with two addresses has two offsets, in units of `kStride` elements.
template <unsigned kStride>
u32 pair_offset(const Instruction& in, unsigned which) {
  return field(in.immediate, 8 * which, 8) * kStride * in.operation->shape.bytes;
}

template <unsigned kStride>
void read_two(const Instruction& in, Gang& gang) {
  const unsigned registers = in.operation->shape.registers();
  // If one of the results replaces the address, it comes last.
  const unsigned first = static_cast<unsigned>(in.sources[0].index - in.result.index) < registers ? 1 : 0,
                 second = 1 - first;
  move_lds<false>(in, gang, pair_offset<kStride>(in, first), in.result.index + first * registers);
  move_lds<false>(in, gang, pair_offset<kStride>(in, second), in.result.index + second * registers);
}

// Equal offsets are the way to write only the first value.
template <unsigned kStride>
void write_two(const Instruction& in, Gang& gang) {
  const u32 first = pair_offset<kStride>(in, 0), second = pair_offset<kStride>(in, 1);
  move_lds<true>(in, gang, first, in.sources[1].index);
  if (second != first) move_lds<true>(in, gang, second, in.sources[2].index);
}

u64 update_lds(const Instruction& in, const Gang& gang, unsigned lane, u32 address, u64 data, u64 compare = 0) {
  return update(gang, lane, kLdsAperture + address, *in.operation, data, compare);
}

template <unsigned kStride>
void exchange_two(const Instruction& in, Gang& gang) {
  const unsigned bytes = in.operation->shape.bytes;
  gang.for_each_active_lane([&](unsigned lane) {
    std::array<u64, 2> old{};
    for (const unsigned which : {0, 1}) {
      const u32 address = gang.row(in.sources[0])[lane] + pair_offset<kStride>(in, which);
      old[which] = update_lds(in, gang, lane, address, read_value(gang, in.sources[1 + which].index, lane, bytes));
    }
    for (const unsigned which : {0, 1}) write_value(gang, in.result.index + which * bytes / 4, lane, bytes, old[which]);
  });
}

template <bool kReturns, u32 kAddressBits = ~0U>
void atomic_lds(const Instruction& in, Gang& gang) {
  const unsigned bytes = in.operation->shape.bytes;
  gang.for_each_active_lane([&](unsigned lane) {
    const u64 old = update_lds(in, gang, lane, (gang.row(in.sources[0])[lane] + in.immediate) & kAddressBits,
                               read_value(gang, in.sources[1].index, lane, bytes),
                               read_value(gang, in.sources[2].index, lane, bytes));
    if (kReturns) write_value(gang, in.result.index, lane, bytes, old);
  });
}

// The data comes from a second place in LDS, at a distance in dwords that the offset or the address gives.
void atomic_within_lds(const Instruction& in, Gang& gang) {
  const Shape shape = in.operation->shape;
  const bool distance_in_address = field(in.immediate, 15);
  Rows<4> rows{};
  u32 *targets = rows[2], *origins = rows[3];
  for (unsigned lane = 0; lane < gang.lanes; ++lane) {
    const u32 address = gang.row(in.sources[0])[lane];
    targets[lane] = distance_in_address ? field(address, 0, 17) : address;
    origins[lane] =
        targets[lane] + 4 * (distance_in_address ? signed_field(address, 17, 15) : signed_field(in.immediate, 0, 15));
  }
  load(gang, {gang, kLdsAperture, origins}, kToLds, shape, rows[0]);
  gang.for_each_active_lane(
      [&](unsigned lane) { update_lds(in, gang, lane, targets[lane], rows[0][lane] | u64{rows[1][lane]} << 32); });
}

void read_by_lane(const Instruction& in, Gang& gang) { load_lds_by_lane(gang, in.immediate, gang.row(in.result)); }
void write_by_lane(const Instruction& in, Gang& gang) {
  store_lds_by_lane(gang, in.immediate, gang.row(in.sources[1]));
}

// M0 has the address and the type of a value that all lanes get.
void read_directly(const Instruction& in, Gang& gang) {
  static constexpr Rows<1> kZeros{};
  gang.for_each_part_that_agrees_on({.kind = Operand::Kind::scalar, .index = kM0}, [&](const Gang& part) {
    const u32 m0 = part.waves[0].scalars[kM0];
    const Shape shape{.bytes = static_cast<u8>(field(m0, 17) ? 4 : 1 + field(m0, 16)),
                      .is_signed = field(m0, 17, 2) == 2};
    load(part, {part, kLdsAperture, kZeros[0], nullptr, field(m0, 0, 16)}, kToLds, shape, part.row(in.result));
  });
}

// Moves a counter by the number of active lanes, and gives them all its old value.
void count_active_lanes(const Instruction& in, Gang& gang) {
  for (unsigned i = 0; i < gang.waves.size(); ++i) {
    const Gang single = gang.only_wave(i);
    const Wave& wave = single.waves[0];
    const u32 old =
        update_lds(in, single, 0, field(wave.scalars[kM0], 0, 16) + in.immediate, std::popcount(wave.mask(kExec)));
    single.for_each_active_lane([&](unsigned lane) { single.row(in.result)[lane] = old; });
  }
}

// Each 16 lanes read a block of 16 columns, row after row, and each lane gets one column.
template <unsigned kColumnsPerLane>
Provenance column_of_block(unsigned lane, unsigned row) {
  return {(lane & ~15U) + (16 * row + lane % 16) / kColumnsPerLane, lane % kColumnsPerLane};
}

// With six bits, the two blocks of each 32 lanes take turns after four rows.
Provenance column_of_interleaved_block(unsigned lane, unsigned row) {
  return {(lane & 32) + row / 4 * 8 + lane / 16 % 2 * 4 + row % 4, lane % 16};
}

template <unsigned kElementBits, Transposition kTransposition>
void read_transposed(const Instruction& in, Gang& gang) {
  load_transposed(in, gang, LaneAddresses(gang, kLdsAperture, gang.row(in.sources[0]), nullptr, in.immediate), kToLds,
                  kElementBits, kTransposition);
}

Semantics executed_by(Handler execute, Semantics operation) {
  operation.execute = execute;
  return operation;
}

void add_lds_atomics(SemanticsTable& table) {
  for (const Atomic& atomic : atomics()) {
    const Semantics operation{.traits = atomic.traits(), .shape = {atomic.bytes}, .atomic = atomic.function};
    for (const std::string_view name : words_of(atomic.lds_names)) {
      table.add("ds_" + std::string(name), "", executed_by(atomic_lds<false>, operation));
      const bool aligns_itself = name.starts_with("condxchg");
      table.add("ds_" + std::string(name), "_rtn",
                executed_by(aligns_itself ? atomic_lds<true, 0xfff8> : atomic_lds<true>, operation));
      table.add("ds_" + std::string(name), "_src2", executed_by(atomic_within_lds, operation));
    }
  }
  table.add("ds_append", executed_by(count_active_lanes, table["ds_add_u32"]));
  table.add("ds_consume", executed_by(count_active_lanes, table["ds_sub_u32"]));
}

void add_lds_pairs(SemanticsTable& table, const std::string& type) {
  const Semantics exchange = table["ds_wrxchg_rtn_" + type];
  table.add("ds_read2_* ds_load_2addr_*", type, load_operation(read_two<1>, exchange.shape).with(kTwoAddresses));
  table.add("ds_read2st64_* ds_load_2addr_stride64_*", type,
            load_operation(read_two<64>, exchange.shape).with(kTwoAddresses));
  table.add("ds_write2_* ds_store_2addr_*", type, store_operation(write_two<1>, exchange.shape));
  table.add("ds_write2st64_* ds_store_2addr_stride64_*", type, store_operation(write_two<64>, exchange.shape));
  table.add("ds_wrxchg2_rtn_* ds_storexchg_2addr_rtn_*", type, executed_by(exchange_two<1>, exchange));
  table.add("ds_wrxchg2st64_rtn_* ds_storexchg_2addr_stride64_rtn_*", type, executed_by(exchange_two<64>, exchange));
  table.add("ds_write_src2_*", type, executed_by(atomic_within_lds, exchange));
}

}  // namespace

void add_lds_operations(SemanticsTable& table) {
  using enum Shape::Half;
  const auto add_read = [&](std::string_view type, Shape shape) {
    table.add("ds_read_* ds_load_*", type, load_operation(read_lds, shape));
  };
  const auto add_write = [&](std::string_view type, Shape shape) {
    table.add("ds_write_* ds_store_*", type, store_operation(write_lds, shape));
  };
  for (const u8 bytes : {1, 2, 4, 8, 12, 16}) {
    const std::string bits = std::to_string(8 * bytes);
    add_write("b" + bits, {bytes});
    if (bytes >= 4) {
      add_read("b" + bits, {bytes});
      continue;
    }
    add_write("b" + bits + "_d16_hi", {bytes, false, high});
    for (const bool is_signed : {false, true}) {
      const std::string type = (is_signed ? "i" : "u") + bits;
      add_read(type, {bytes, is_signed});
      add_read(type + "_d16", {bytes, is_signed, low});
      add_read(type + "_d16_hi", {bytes, is_signed, high});
    }
  }
  table.add("ds_read_addtid_b32 ds_load_addtid_b32", {read_by_lane});
  table.add("ds_write_addtid_b32 ds_store_addtid_b32", {write_by_lane, kStores});
  table.add("ds_read_b64_tr_b4", transposing(read_transposed<4, column_of_block<16>>, 8));
  table.add("ds_read_b96_tr_b6", transposing(read_transposed<6, column_of_interleaved_block>, 12));
  table.add("ds_read_b64_tr_b8", transposing(read_transposed<8, column_of_block<8>>, 8));
  table.add("ds_read_b64_tr_b16", transposing(read_transposed<16, column_of_block<4>>, 8));
  table.add("lds_direct", {read_directly});
  add_lds_atomics(table);
  add_lds_pairs(table, "b32");
  add_lds_pairs(table, "b64");
}

}  // namespace hsarr::isa
