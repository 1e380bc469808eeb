#include "analysis/decode/dwarf_entries.h"

#include "base/text.h"

namespace hsarr::analysis {

uint64_t number_in(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr_integrate(&entry, attribute, &found), &number) == 0 ? number : 0;
}

std::optional<Dwarf_Die> reference_in(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Die target;
  return dwarf_formref_die(dwarf_attr_integrate(&entry, attribute, &found), &target) ? std::optional(target)
                                                                                     : std::nullopt;
}

std::string name_of(Dwarf_Die entry) {
  const char* name = dwarf_diename(&entry);
  return printable(name ? name : "");
}

std::vector<Dwarf_Die> children_of(Dwarf_Die entry) {
  std::vector<Dwarf_Die> children;
  for (bool more = dwarf_child(&entry, &entry) == 0; more; more = dwarf_siblingof(&entry, &entry) == 0)
    children.push_back(entry);
  return children;
}

std::string calling_file(Dwarf_Die entry) {
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  if (dwarf_tag(&entry) != DW_TAG_inlined_subroutine || !dwarf_diecu(&entry, &unit, nullptr, nullptr) ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0)
    return "";
  const char* file = dwarf_filesrc(files, number_in(entry, DW_AT_call_file), nullptr, nullptr);
  return printable(file ? file : "");
}

}  // namespace hsarr::analysis
