#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace hsarr::analysis {

// Keeps its fields in the order that they were set. Text from a trace goes through printable() on its way in.
using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace hsarr::analysis
