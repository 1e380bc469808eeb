#pragma once

// Loads and stores at any addresses, with any lanes active.

#include "emulator/isa/execute/addresses.h"

namespace hsarr::isa {

struct Route {
  bool has_apertures = false;  // Addresses may lead to LDS and private memory.
  bool coherent = false;
};

constexpr Route kToLds{.has_apertures = true};

// For addresses that may be private, or kNowhere.
inline Route route_anywhere(const Instruction& in) { return {.has_apertures = true, .coherent = in.coherent}; }

// `rows` is the first of as many rows as the shape needs. Only active lanes take part.
void load(const Gang& gang, const LaneAddresses& addresses, Route route, Shape shape, u32* rows);
void store(const Gang& gang, const LaneAddresses& addresses, Route route, Shape shape, const u32* rows);

// Tells the turn that the gang has looked at memory that others may change.
void note_poll(const Gang& gang, const LaneAddresses& addresses, unsigned bytes);

}  // namespace hsarr::isa
