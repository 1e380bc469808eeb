#pragma once

// The types that HSA's arguments have, with the names of their constants.

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace hsarr {

enum class ValueKind {
  nothing,
  unsigned_integer,
  signed_integer,
  enumeration,
  handle,  // Of an object that replay makes again, and so translates.
  opaque,  // A host pointer, or a handle that means nothing to replay.
  callback,
  address,  // The same in the recording and in the replay.
  string,   // A pointer to characters.
  text,     // As an output, a pointer to characters that the runtime owns.
  character,
  bits,  // Counted in bits.
  info,
};

struct Enumerator {
  uint32_t value = 0;
  std::string_view name;  // Without the prefix.
  std::string_view prefix;

  // For an attribute, what the query returns. A count of 0 is a length that another attribute gives.
  std::string_view type = "u32";
  uint32_t count = 1;
  bool recent = false;  // ROCr 5.2 does not answer it, or the answer depends on the driver.
};

struct ValueType {
  std::string_view name;
  ValueKind kind = ValueKind::nothing;
  uint32_t size = 0;
  std::vector<Enumerator> enumerators;

  const Enumerator* find(uint32_t value) const;

  // Drops what a register holds beyond this type's width.
  uint64_t narrow(uint64_t word) const { return size >= 8 ? word : word & ((uint64_t{1} << (8 * size)) - 1); }
};

const std::map<std::string_view, ValueType>& all_value_types();
const ValueType& value_type(std::string_view name);

}  // namespace hsarr
