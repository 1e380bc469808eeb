#pragma once

// Moves data between registers and memory, once an instruction has worked out each lane's address.

#include <string>

#include "emulator/isa/wave.h"

namespace hsarr::isa {

struct alignas(64) Addresses : std::array<u64, kRowLanes> {};

// Reads as zero and ignores writes, as all LDS beyond a workgroup's share does.
constexpr u64 kNowhere = kLdsAperture + 0xffff0000;

struct Route {
  bool has_apertures = false;  // Addresses may lead to LDS and private memory.
  bool coherent = false;
};

// `rows` is the first of as many rows as the shape needs. Only active lanes take part.
void load(const Gang& gang, const Addresses& addresses, Route route, Shape shape, u32* rows);
void store(const Gang& gang, const Addresses& addresses, Route route, Shape shape, const u32* rows);
void load_lds(const Gang& gang, const u32* addresses, u32 offset, Shape shape, u32* rows);
void store_lds(const Gang& gang, const u32* addresses, u32 offset, Shape shape, const u32* rows);

// Changes 4 or 8 bytes and gives their old value.
u64 update(const Gang& gang, unsigned lane, u64 address, const Operation& operation, u64 data, u64 compare);

// Whole instructions of the flat, global, scratch and buffer families, but for their addresses.
void finish_load(const Instruction& in, const Gang& gang, const Addresses& addresses, Route route);
void finish_store(const Instruction& in, const Gang& gang, const Addresses& addresses, Route route);
void finish_atomic(const Instruction& in, const Gang& gang, const Addresses& addresses, Route route);

// Adds `prefix`_load_*, `prefix`_store_* or `prefix`_atomic_* in every size and spelling.
void add_loads(Operations& table, const std::string& prefix, Handler execute);
void add_stores(Operations& table, const std::string& prefix, Handler execute);
void add_atomics(Operations& table, const std::string& prefix, Handler execute);

u64 read_value(const Gang& gang, unsigned first_register, unsigned lane, unsigned bytes);
void write_value(const Gang& gang, unsigned first_register, unsigned lane, unsigned bytes, u64 value);

}  // namespace hsarr::isa
