#pragma once

// Values as bytes, for another process of the same build. They never reach a file that outlives the command, so their
// layout is free to change. This is slow to compile, so only the files that instantiate it include it.

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "base/connection.h"

namespace hsarr {

template <typename T>
std::string encode(const T& value) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive archive(bytes);
  archive(value);
  return std::move(bytes).str();
}

template <typename T>
void decode(std::string bytes, T& value) {
  std::istringstream stream(std::move(bytes));
  cereal::BinaryInputArchive archive(stream);
  archive(value);
}

}  // namespace hsarr
