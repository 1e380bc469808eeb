#include "analysis/variables/variables.h"

#include <gelf.h>

#include "analysis/variables/dwarf_types.h"
#include "analysis/variables/location.h"

namespace hsarr::analysis {
namespace {

// libdw has decompressed those that it knows.
ByteView section_named(Elf* elf, std::string_view wanted) {
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section));) {
    GElf_Shdr header;
    const char* name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : nullptr;
    const Elf_Data* data = name && name == wanted ? elf_getdata(section, nullptr) : nullptr;
    if (data && data->d_buf) return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
  }
  return {};
}

UnitTables tables_for(Elf* elf, Dwarf_Die entry) {
  Dwarf_Die unit;
  Dwarf_Half version = 0;
  if (!dwarf_cu_die(entry.cu, &unit, &version, nullptr, nullptr, nullptr, nullptr, nullptr)) return {};
  Dwarf_Addr base = 0;
  dwarf_lowpc(&unit, &base);
  const ByteView addresses = section_named(elf, ".debug_addr");
  const Dwarf_Off start = dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit);
  return {version,
          base,
          addresses.subspan(std::min<uint64_t>(number_in(unit, DW_AT_addr_base), addresses.size())),
          section_named(elf, version < 5 ? ".debug_loc" : ".debug_loclists"),
          number_in(unit, DW_AT_loclists_base),
          [start, dwarf = dwarf_cu_getdwarf(entry.cu)](uint64_t offset) {
            Dwarf_Die type;
            return dwarf_offdie(dwarf, start + offset, &type) ? type_described_by(type) : Type();
          }};
}

std::optional<ByteView> block_in(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Block block;
  if (dwarf_formblock(dwarf_attr_integrate(&entry, name, &attribute), &block) != 0) return std::nullopt;
  return ByteView(block.data, block.length);
}

ByteView expression_in(Dwarf_Die entry, unsigned name, const UnitTables& unit, uint64_t address) {
  if (const auto block = block_in(entry, name)) return *block;
  Dwarf_Attribute attribute;
  if (!dwarf_attr_integrate(&entry, name, &attribute)) return {};
  return expression_at(unit, number_in(entry, name), dwarf_whatform(&attribute) == DW_FORM_loclistx, address);
}

Value constant_of(Dwarf_Die entry, const Type& type) {
  const std::optional<ByteView> block = block_in(entry, DW_AT_const_value);
  if (!block) return Value::of_bits(type, number_in(entry, DW_AT_const_value));
  return {type, {{Store::constant, 0, block->size(), {block->begin(), block->end()}}}};
}

Variable variable_of(Elf* elf, Dwarf_Die entry, std::optional<Dwarf_Die> function, uint64_t address) {
  const bool is_constant = dwarf_hasattr_integrate(&entry, DW_AT_const_value) != 0;
  constexpr std::array<uint8_t, 3> kInLds{DW_OP_lit2, DW_OP_swap, DW_OP_xderef};
  const ByteView fixed = block_in(entry, DW_AT_location).value_or(ByteView());
  Variable variable{name_of(entry), type_of(entry), dwarf_tag(&entry) == DW_TAG_formal_parameter,
                    is_constant || dwarf_hasattr_integrate(&entry, DW_AT_location) != 0,
                    fixed.size() > kInLds.size() && std::ranges::equal(fixed.last(kInLds.size()), kInLds)};
  variable.value = [=, type = variable.type](Machine& machine) {
    if (is_constant) return constant_of(entry, type);
    const UnitTables unit = tables_for(elf, entry);
    const ByteView frame_base = function ? expression_in(*function, DW_AT_frame_base, unit, address) : ByteView();
    return Value{type,
                 locate(expression_in(entry, DW_AT_location, unit, address), type.size, frame_base, unit, machine)};
  };
  return variable;
}

// An instance of an inlined function may leave out what has no location in it.
std::vector<Dwarf_Die> declared_in(Dwarf_Die scope) {
  std::vector<Dwarf_Die> own = children_of(scope);
  const std::optional<Dwarf_Die> origin = reference_in(scope, DW_AT_abstract_origin);
  std::vector<Dwarf_Die> all = origin ? children_of(*origin) : std::vector<Dwarf_Die>();
  for (const Dwarf_Die& entry : own) {
    const std::optional<Dwarf_Die> abstract = reference_in(entry, DW_AT_abstract_origin);
    const auto same = abstract ? std::ranges::find(all, abstract->addr, &Dwarf_Die::addr) : all.end();
    same == all.end() ? all.push_back(entry) : static_cast<void>(*same = entry);
  }
  std::erase_if(all, [](Dwarf_Die entry) {
    const int tag = dwarf_tag(&entry);
    return tag != DW_TAG_formal_parameter && (tag != DW_TAG_variable || name_of(entry).empty());
  });
  return all;
}

}  // namespace

std::vector<Variable> variables_in(const SourceLines& file, const std::vector<SourceFrame>& frames, size_t frame,
                                   uint64_t address) {
  std::vector<Variable> variables;
  const std::vector<Dwarf_Die>&scopes = frames.at(frame).scopes, &outermost = frames[0].scopes;
  const auto function = outermost.empty() ? std::nullopt : std::optional(outermost[0]);
  ptrdiff_t in_blocks = 0;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    in_blocks = std::ssize(variables);
    for (const Dwarf_Die& entry : declared_in(*scope))
      variables.push_back(variable_of(file.elf(), entry, function, address));
  }
  const std::span outermost_block = std::span(variables).subspan(in_blocks);
  const auto first_parameter = std::ranges::find(outermost_block, true, &Variable::is_parameter);
  for (auto variable = outermost_block.begin(); first_parameter != outermost_block.end() && variable != first_parameter;
       ++variable)
    variable->is_static = true;
  return variables;
}

std::optional<Variable> global_variable(const SourceLines& file, const std::string& name) {
  for (std::vector<Dwarf_Die> left = file.units(); !left.empty();) {
    const Dwarf_Die scope = left.back();
    left.pop_back();
    for (Dwarf_Die& entry : children_of(scope)) {
      if (dwarf_tag(&entry) == DW_TAG_namespace) left.push_back(entry);
      if (dwarf_tag(&entry) != DW_TAG_variable || name_of(entry) != name) continue;
      if (Variable found = variable_of(file.elf(), entry, std::nullopt, 0); found.has_location) return found;
    }
  }
  return std::nullopt;
}

}  // namespace hsarr::analysis
