#pragma once

// What memory instructions of all families do once they have worked out each lane's address.

#include <string>

#include "emulator/isa/ops/memory/move.h"

namespace hsarr::isa {

// A row with four times each lane's number in its wave.
const u32* dword_of_each_lane(const Gang& gang);

// Gives each lane a place in LDS, from `offset` past where M0 points.
void store_lds_by_lane(const Gang& gang, u32 offset, const u32* row, u8 bytes = 4);
void load_lds_by_lane(const Gang& gang, u32 offset, u32* row);

// Changes 4 or 8 bytes and gives their old value.
u64 update(const Gang& gang, unsigned lane, u64 address, const Semantics& operation, u64 data, u64 compare);

// Whole instructions of the flat, global, scratch and buffer families, but for their addresses.
void finish_load(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route);
void finish_store(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route);
void finish_atomic(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route);

// Adds `prefix`_load_* or `prefix`_store_* in every size and spelling.
void add_loads(SemanticsTable& table, const std::string& prefix, Handler execute);
void add_stores(SemanticsTable& table, const std::string& prefix, Handler execute);

u64 read_value(const Gang& gang, unsigned first_register, unsigned lane, unsigned bytes);
void write_value(const Gang& gang, unsigned first_register, unsigned lane, unsigned bytes, u64 value);

}  // namespace hsarr::isa
