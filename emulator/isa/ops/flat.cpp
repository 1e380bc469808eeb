// Flat, global and scratch instructions.

#include "emulator/isa/ops/transfer.h"
#include "emulator/isa/ops/vector_alu.h"

namespace hsarr::isa {
namespace {

// A 64-bit address in each lane, or a scalar base and a 32-bit offset in each lane.
void flat_addresses(const Instruction& in, const Gang& gang, Addresses& addresses) {
  const i64 offset = in.immediate;
  for (size_t first = 0; first < gang.lanes; first += kChunk) {
    const u32* lanes = gang.row(in.sources[0]) + first;
    u64* chunk = &addresses[first];
    if (in.base) {
      const u64 base = gang.wave_of(first).get<u64>(in.base.index) + offset;
      for (size_t lane = 0; lane < kChunk; ++lane) chunk[lane] = base + lanes[lane];
    } else {
      for (size_t lane = 0; lane < kChunk; ++lane) chunk[lane] = load_lane<u64>(lanes + lane) + offset;
    }
  }
}

void scratch_addresses(const Instruction& in, const Gang& gang, Addresses& addresses) {
  for (unsigned first = 0; first < gang.lanes; first += kChunk) {
    const u32 base = gang.wave_of(first).read<u32>(in.base) + in.immediate;
    const u32* lanes = gang.row(in.sources[0]) + first;
    const u32 used = in.sources[0] ? ~0U : 0;
    for (size_t lane = 0; lane < kChunk; ++lane)
      addresses[first + lane] = kScratchAperture + (base + (lanes[lane] & used));
  }
}

void addresses_by_lane(const Instruction& in, const Gang& gang, Addresses& addresses) {
  for (unsigned lane = 0; lane < gang.lanes; ++lane) {
    addresses[lane] = gang.wave_of(lane).read<u64>(in.base) + in.immediate + 4 * (lane % gang.wave_size);
  }
}

template <auto FindAddresses, bool kHasApertures, auto Finish>
void execute_flat(const Instruction& in, Gang& gang) {
  static const auto find_addresses = widest<FindAddresses>();
  Addresses addresses;
  find_addresses(in, gang, addresses);
  Finish(in, gang, addresses, {kHasApertures, in.coherent});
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
