#include "emulator/isa/decode/semantics.h"

#include <stdexcept>

#include "emulator/isa/decode/table_for.h"

namespace hsarr::isa {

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

// Later operations are made from earlier ones.
SemanticsTable::SemanticsTable(Processor gpu) : target_(target_of(gpu)) {
  for (const auto add_group : {add_scalar_operations,
                               add_control_operations,
                               add_integer_operations,
                               add_float_operations,
                               add_conversions,
                               add_comparisons,
                               add_packed_operations,
                               add_cross_lane_operations,
                               add_scalar_memory_operations,
                               add_lds_operations,
                               add_flat_operations,
                               add_buffer_operations,
                               add_format_buffer_operations,
                               add_image_operations,
                               add_sampling_operations,
                               add_matrix_operations,
                               add_float8_conversions,
                               add_wave_sync_operations,
                               add_dot_products,
                               add_scaled_conversions,
                               add_scalar_floats,
                               add_interpolations,
                               add_barriers}) {
    add_group(*this);
  }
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

const Semantics* find_semantics(Processor gpu, std::string_view name) {
  const auto& table = table_for<SemanticsTable>(gpu);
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
