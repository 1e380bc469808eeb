#pragma once

// A dispatch's arguments, read by its kernel's metadata.

#include <optional>
#include <string>
#include <vector>

#include "model/trace_state.h"

namespace hsarr::analysis {

struct DecodedArgument {
  std::string name;  // The metadata's; else "arg0", "arg1"..., or the kind of a hidden one. Printable.
  bool hidden = false;
  uint32_t offset = 0;
  ByteView bytes;                   // Within the kernargs that were decoded.
  std::optional<uint64_t> pointer;  // If the metadata says that it is one.

  std::string value() const;
  // Where it points, if it is a pointer or holds the address of a buffer; Tensile passes its own as numbers.
  std::optional<uint64_t> address(const TraceState& state) const;
};

// The metadata gives sizes but no types, so a number that looks like a float is shown as both.
std::string value_text(ByteView bytes);

// Those that lie within `kernargs`, without padding. With no kernel or no metadata, every 8 bytes are an argument.
std::vector<DecodedArgument> decode_kernargs(const Kernel* kernel, ByteView kernargs);

// A line for each argument that the source names, and for each pointer within a structure:
// "arg0 = 0x7f... (offset 0 of the 4096-byte device buffer at ...)".
std::vector<std::string> describe_kernargs(const TraceState& state, schema::Packet::Reader packet);

}  // namespace hsarr::analysis
