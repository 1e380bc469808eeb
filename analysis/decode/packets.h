#pragma once

// Reading a recorded packet.

#include <string>
#include <string_view>
#include <vector>

#include "format/trace_reader.h"
#include "hsa/packet.h"
#include "model/submission.h"

namespace hsarr::analysis {

// The frames of the host's call stack, printable; none unless they were recorded and can be read.
std::vector<std::string> host_stack_of(TraceReader& trace, schema::Blob::Reader blob);

struct PacketField {
  enum class Type { number, signed_number, address, condition };

  std::string_view name;
  Type type = Type::number;
  uint64_t value = 0;
};

// Every field of the packet's kind but the reserved ones, under the names that HSA's headers give them.
std::vector<PacketField> fields_of(const Packet& packet);

}  // namespace hsarr::analysis
