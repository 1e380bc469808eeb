#pragma once

// DWARF's location expressions and lists, with the extensions and the habits of the compilers for AMD's GPUs. libdw
// refuses those. The bytes may be a stranger's.

#include "analysis/variables/value.h"

namespace hsarr::analysis {

// What a compilation unit's expressions and lists refer to.
struct UnitTables {
  unsigned version = 5;
  uint64_t base_address = 0;
  ByteView addresses;                       // From the unit's first in .debug_addr.
  ByteView lists;                           // All of .debug_loclists, or before version 5 of .debug_loc.
  uint64_t list_table = 0;                  // Where the unit's offsets start in that.
  std::function<Type(uint64_t)> base_type;  // By its offset in the unit.
};

// Both throw Error for what is damaged or not understood.

// The expression of a list that holds at `address`. It is empty if none does. The list is named by offset or by index.
ByteView expression_at(const UnitTables& unit, uint64_t list, bool is_index, uint64_t address);

// Where a value of `size` bytes is.
std::vector<Piece> locate(ByteView expression, uint64_t size, ByteView frame_base, const UnitTables& unit,
                          Machine& machine);

}  // namespace hsarr::analysis
