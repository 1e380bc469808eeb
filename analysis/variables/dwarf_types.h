#pragma once

#include "analysis/decode/dwarf_entries.h"
#include "analysis/variables/value.h"

namespace hsarr::analysis {

// These may be used for as long as the entry's file is open.
Type type_described_by(Dwarf_Die entry);
Type type_of(Dwarf_Die variable);

}  // namespace hsarr::analysis
