// Flat, global and scratch instructions.

#include "emulator/isa/execute/ledger.h"
#include "emulator/isa/execute/memory_view.h"
#include "emulator/isa/ops/memory/atomics.h"
#include "emulator/isa/ops/memory/pattern_move.h"
#include "emulator/isa/ops/memory/transfer.h"
#include "emulator/isa/ops/memory/transpose.h"

namespace hsarr::isa {
namespace {

// A 64-bit address in each lane, or a scalar base and a 32-bit offset in each lane.
LaneAddresses flat_addresses(const Instruction& in, const Gang& gang) {
  gang.file().prepare_to_read(in.sources[0].index, in.base ? 1 : 2);
  const u32* low = gang.row(in.sources[0]);
  return {gang, gang.waves[0].read<u64>(in.base) + in.immediate, low, in.base ? nullptr : low + kRowStride};
}

LaneAddresses scratch_addresses(const Instruction& in, const Gang& gang) {
  static constexpr Rows<1> kZeros{};
  gang.file().prepare_to_read(in.sources[0].index, in.sources[0].registers());
  const u32* lanes = in.sources[0] ? gang.row(in.sources[0]) : kZeros[0];
  return {gang, kScratchAperture, lanes, nullptr, gang.waves[0].read<u32>(in.base) + in.immediate};
}

LaneAddresses addresses_by_lane(const Instruction& in, const Gang& gang) {
  return {gang, gang.waves[0].read<u64>(in.base) + in.immediate, dword_of_each_lane(gang)};
}

template <auto FindAddresses, bool kHasApertures, auto Finish>
void execute_flat(const Instruction& in, Gang& gang) {
  gang.for_each_part_that_agrees_on(
      in.base, [&](const Gang& part) { Finish(in, part, FindAddresses(in, part), {kHasApertures, in.coherent}); });
}

// False if the instruction must go the long way, which is also the only one to fault or to be observed.
bool try_by_pattern(const Instruction& in, const Gang& gang, bool is_write) {
  if (in.coherent || in.to_lds || gang.observers) return false;
  const Pattern* low = address_pattern(in, gang);
  if (!low) return false;
  u64 address = gang.waves[0].read<u64>(in.base) + in.immediate + low->first;
  const Pattern offsets = in.base ? *low + gang.pattern_of_pair(in.base) : *low;  // Only its steps count.
  if (offsets.span == Pattern::kSignBit) return false;
  if (!in.base) {
    const Pattern* high = gang.file().find_pattern(in.sources[0].index + 1);
    if (!high || !high->is_uniform()) return false;
    address += u64{high->first} << 32;
  }
  const size_t bytes = in.operation->shape.bytes, size = offsets.span + bytes;
  std::byte* memory =
      in_aperture(address) ? nullptr : gang.memory->find(address, size, is_write ? Intent::write : Intent::read);
  if (!memory) return false;
  if (size == bytes * gang.lanes) gang.memory->prefetch_ahead(in.pc, {memory, size});
  if (gang.ledger && is_write) {
    gang.ledger->put_off_store(gang, address, offsets, in);
    return true;
  }
  if (gang.ledger) gang.ledger->note_load(gang, address, offsets, bytes);
  in.operation->move_by_pattern(gang, offsets, memory, is_write ? in.sources[1].index : in.result.index);
  return true;
}

template <bool kHasApertures, bool kIsWrite>
void move_flat(const Instruction& in, Gang& gang) {
  if (try_by_pattern(in, gang, kIsWrite)) return;
  execute_flat<flat_addresses, kHasApertures, kIsWrite ? finish_store : finish_load>(in, gang);
}

// Each eight lanes read a square.
template <unsigned kElementBits>
void finish_transposed(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route) {
  load_transposed(in, gang, addresses, route, kElementBits,
                  [](unsigned lane, unsigned element) { return Provenance{(lane & ~7U) + element, lane % 8}; });
}

// Each bit of M0 stands for one of 32 registers, and for the dword that many further on.
template <auto FindAddresses, bool kHasApertures, bool kIsWrite>
void move_block(const Instruction& in, Gang& gang) {
  for (unsigned index = 0; index < gang.waves.size(); ++index) {
    const Gang wave = gang.only_wave(index);
    const LaneAddresses first = FindAddresses(in, wave);
    Addresses starts;  // A load may replace the registers that they came from.
    for (unsigned lane = 0; lane < wave.lanes; ++lane) starts.set(lane, first[lane]);
    for_each_lane(wave.waves[0].scalars[kM0], [&](unsigned dword) {
      LaneAddresses addresses = starts.of(wave);
      addresses.base += 4 * dword;
      const Route route{kHasApertures, in.coherent};
      kIsWrite ? store(wave, addresses, route, {}, wave.row(in.sources[1].index + dword))
               : load(wave, addresses, route, {}, wave.row(in.result.index + dword));
    });
  }
}

template <auto FindAddresses, bool kHasApertures>
void add_blocks(SemanticsTable& table, std::string_view prefix) {
  table.add("*_load_block", prefix, {move_block<FindAddresses, kHasApertures, false>, kRelativeResult});
  table.add("*_store_block", prefix, {move_block<FindAddresses, kHasApertures, true>, kStores | kRelativeSource});
}

template <bool kHasApertures>
void add_segment(SemanticsTable& table, const std::string& prefix) {
  add_loads(table, prefix, move_flat<kHasApertures, false>);
  add_stores(table, prefix, move_flat<kHasApertures, true>);
  add_atomics(table, prefix, execute_flat<flat_addresses, kHasApertures, finish_atomic>, kKnowsShorthand);
}

}  // namespace

void add_flat_operations(SemanticsTable& table) {
  add_segment<true>(table, "flat");
  add_segment<false>(table, "global");
  add_loads(table, "scratch", execute_flat<scratch_addresses, true, finish_load>);
  add_stores(table, "scratch", execute_flat<scratch_addresses, true, finish_store>);
  add_atomics(table, "scratch", execute_flat<scratch_addresses, true, finish_atomic>);
  add_blocks<flat_addresses, false>(table, "global");
  add_blocks<scratch_addresses, true>(table, "scratch");
  table.add("global_load_tr_b64", transposing(execute_flat<flat_addresses, false, finish_transposed<8>>, 8));
  table.add("global_load_tr_b128", transposing(execute_flat<flat_addresses, false, finish_transposed<16>>, 16));
  table.add("global_load_dword_addtid global_load_addtid_b32", {execute_flat<addresses_by_lane, false, finish_load>});
  table.add("global_store_dword_addtid global_store_addtid_b32",
            {execute_flat<addresses_by_lane, false, finish_store>, kStores});
}

}  // namespace hsarr::isa
