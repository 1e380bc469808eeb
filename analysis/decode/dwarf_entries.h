#pragma once

// Small conveniences over libdw's entries. Attributes are also sought in what an entry is an instance of.

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <vector>

namespace hsarr::analysis {

uint64_t number_in(Dwarf_Die entry, unsigned attribute);  // 0 if it has none.
std::optional<Dwarf_Die> reference_in(Dwarf_Die entry, unsigned attribute);
std::string name_of(Dwarf_Die entry);  // Printable.
std::vector<Dwarf_Die> children_of(Dwarf_Die entry);

// The file of DW_AT_call_file, printable. Empty unless the entry is an inlined call.
std::string calling_file(Dwarf_Die entry);

}  // namespace hsarr::analysis
