// Flat, global and scratch instructions.

#include "emulator/isa/ops/transfer.h"

namespace hsarr::isa {
namespace {

// A 64-bit address in each lane, or a scalar base and a 32-bit offset in each lane.
LaneAddresses flat_addresses(const Instruction& in, const Gang& gang) {
  const u32* low = gang.row(in.sources[0]);
  return {gang, gang.waves[0].read<u64>(in.base) + in.immediate, low, in.base ? nullptr : low + kRowStride};
}

LaneAddresses scratch_addresses(const Instruction& in, const Gang& gang) {
  static constexpr Rows<1> kZeros{};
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

template <auto FindAddresses, bool kHasApertures>
void add_segment(Operations& table, const std::string& prefix) {
  add_loads(table, prefix, execute_flat<FindAddresses, kHasApertures, finish_load>);
  add_stores(table, prefix, execute_flat<FindAddresses, kHasApertures, finish_store>);
  add_atomics(table, prefix, execute_flat<FindAddresses, kHasApertures, finish_atomic>);
}

}  // namespace

void add_flat_operations(Operations& table) {
  add_segment<flat_addresses, true>(table, "flat");
  add_segment<flat_addresses, false>(table, "global");
  add_segment<scratch_addresses, true>(table, "scratch");
  table.add("global_load_dword_addtid global_load_addtid_b32", {execute_flat<addresses_by_lane, false, finish_load>});
  table.add("global_store_dword_addtid global_store_addtid_b32",
            {execute_flat<addresses_by_lane, false, finish_store>, kStores});
}

}  // namespace hsarr::isa
