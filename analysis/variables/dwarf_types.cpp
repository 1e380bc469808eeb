#include "analysis/variables/dwarf_types.h"

namespace hsarr::analysis {
namespace {

using TypeKind = Type::Kind;

// Of pointers to pointers and arrays of arrays, which in a stranger's file may go round in a circle.
constexpr unsigned kDeepestType = 8;

Type described(Dwarf_Die entry, unsigned depth);

Type referred(Dwarf_Die entry, unsigned depth) {
  const std::optional<Dwarf_Die> type = reference_in(entry, DW_AT_type);
  return type && depth < kDeepestType ? described(*type, depth + 1) : Type();
}

Type base_type_of(Dwarf_Die entry) {
  Type type{.name = name_of(entry), .size = number_in(entry, DW_AT_byte_size)};
  const uint64_t encoding = number_in(entry, DW_AT_encoding);
  type.is_character = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
  type.is_bfloat = type.name == "__bf16";
  type.kind = encoding == DW_ATE_boolean                                    ? TypeKind::boolean
              : encoding == DW_ATE_float                                    ? TypeKind::real
              : encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? TypeKind::signed_integer
                                                                            : TypeKind::unsigned_integer;
  return type;
}

// Upstream clang has DW_AT_address_class, with 1 for private memory and 2 for LDS until those became 5 and 3.
Type pointer_type_of(Dwarf_Die entry, bool is_reference, unsigned depth) {
  constexpr unsigned kLlvmAddressSpace = 0x3e0e;
  const uint64_t space = number_in(entry, kLlvmAddressSpace) + number_in(entry, DW_AT_address_class);
  const uint64_t stated_size = number_in(entry, DW_AT_byte_size);
  const bool is_private = space == 5 || (space == 1 && stated_size == 4);
  Type type = pointer_to(referred(entry, depth), space == 2 || space == 3 ? Store::lds
                                                 : is_private             ? Store::private_memory
                                                                          : Store::generic);
  type.target = [entry] { return referred(entry, 0); };
  type.size = type.points_into == Store::generic ? 8 : 4;
  if (is_reference) {
    type.kind = TypeKind::reference;
    type.name.back() = '&';
  }
  return type;
}

Type array_type_of(Dwarf_Die entry, unsigned depth) {
  std::vector<uint64_t> counts;
  for (Dwarf_Die& range : children_of(entry)) {
    const bool has_bound = dwarf_hasattr(&range, DW_AT_upper_bound) != 0;
    if (counts.size() < kDeepestType)
      counts.push_back(has_bound ? number_in(range, DW_AT_upper_bound) + 1 : number_in(range, DW_AT_count));
  }
  Type type = referred(entry, depth);
  for (auto count = counts.rbegin(); count != counts.rend(); ++count) type = array_of(type, *count);
  return type;
}

std::vector<Member> members_of(Dwarf_Die entry) {
  std::vector<Member> members;
  for (Dwarf_Die& child : children_of(entry)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_enumerator) members.push_back({name_of(child), {}, number_in(child, DW_AT_const_value)});
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(&child, DW_AT_declaration) != 0) continue;
    Member member{name_of(child), referred(child, 0),
                  8 * number_in(child, DW_AT_data_member_location) + number_in(child, DW_AT_data_bit_offset),
                  number_in(child, DW_AT_bit_size)};
    // Before version 4, bits are counted from the top of their word.
    if (dwarf_hasattr(&child, DW_AT_bit_offset) != 0)
      member.first_bit += 8 * member.type.size - number_in(child, DW_AT_bit_offset) - member.bits;
    members.push_back(std::move(member));
  }
  return members;
}

Type described(Dwarf_Die entry, unsigned depth) {
  std::string alias = dwarf_tag(&entry) == DW_TAG_typedef ? name_of(entry) : "";
  if (dwarf_peel_type(&entry, &entry) != 0) return {};
  Type type;
  switch (const int tag = dwarf_tag(&entry)) {
    case DW_TAG_base_type:
      type = base_type_of(entry);
      break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      type = pointer_type_of(entry, tag != DW_TAG_pointer_type, depth);
      break;
    case DW_TAG_array_type:
      type = array_type_of(entry, depth);
      break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
      type = {.name = name_of(entry), .size = number_in(entry, DW_AT_byte_size), .members = [entry] {
                return members_of(entry);
              }};
      if (dwarf_hasattr(&entry, DW_AT_declaration) == 0)
        type.kind = tag == DW_TAG_enumeration_type ? TypeKind::enumeration : TypeKind::structure;
      break;
    default:
      break;
  }
  if (!alias.empty()) type.name = std::move(alias);
  return type;
}

}  // namespace

Type type_described_by(Dwarf_Die entry) { return described(entry, 0); }
Type type_of(Dwarf_Die variable) { return referred(variable, 0); }

}  // namespace hsarr::analysis
