#include "emulator/isa/decode/semantics.h"

#include <stdexcept>

namespace hsarr::isa {
namespace {

SemanticsTable all_operations() {
  SemanticsTable table;
  add_scalar_operations(table);
  add_control_operations(table);
  add_integer_operations(table);
  add_float_operations(table);
  add_conversions(table);
  add_comparisons(table);
  add_packed_operations(table);
  add_cross_lane_operations(table);
  add_scalar_memory_operations(table);
  add_lds_operations(table);
  add_flat_operations(table);
  add_buffer_operations(table);
  add_format_buffer_operations(table);
  add_image_operations(table);
  add_sampling_operations(table);
  add_matrix_operations(table);
  add_float8_conversions(table);
  add_wave_sync_operations(table);
  return table;
}

}  // namespace

Semantics Semantics::with(u32 more_traits) const {
  Semantics copy = *this;
  copy.traits |= more_traits;
  return copy;
}

Semantics Semantics::giving(Type new_result) const {
  Semantics copy = *this;
  copy.result = new_result;
  return copy;
}

void SemanticsTable::add(std::string_view names, std::string_view part, const Semantics& operation) {
  for (const std::string_view pattern : words_of(names)) {
    std::string name(pattern);
    if (const size_t star = name.find('*'); star != std::string::npos) name.replace(star, 1, part);
    if (!by_name_.emplace(name, operation).second) throw std::logic_error(name + " is defined twice");
  }
}

const Semantics* SemanticsTable::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &found->second;
}

const Semantics& SemanticsTable::operator[](std::string_view name) const { return by_name_.at(std::string(name)); }

const Semantics* find_semantics(std::string_view name) {
  // Never destroyed, since a queue may still be running when the process exits.
  static const SemanticsTable& table = *new SemanticsTable(all_operations());
  constexpr std::string_view kDual = "v_dual_";
  return name.starts_with(kDual) ? table.find("v_" + std::string(name.substr(kDual.size()))) : table.find(name);
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(" \n", start), text.size());
    if (end > start) words.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

}  // namespace hsarr::isa
