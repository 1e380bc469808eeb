#pragma once

// The fields of a packet under the names that HSA's headers give them.

#include <string_view>
#include <vector>

#include "format/packet.h"

namespace hsarr::analysis {

struct PacketField {
  enum class Type { number, signed_number, address, condition };

  std::string_view name;
  Type type = Type::number;
  uint64_t value = 0;
};

// Every field of the packet's kind but the reserved ones.
std::vector<PacketField> fields_of(const Packet& packet);

}  // namespace hsarr::analysis
