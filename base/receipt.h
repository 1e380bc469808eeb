#pragma once

// A receipt says what a dispatch was given and what it left. Whoever submits it can write one, and so can an emulated
// GPU. If the two agree, the runtime between them changed nothing.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "base/fields.h"

namespace hsarr {

// The memory that the receipt of one dispatch covers.
struct Probe {
  struct Span {
    uint64_t address = 0;
    uint64_t size = 0;
  };
  friend HSARR_FIELDS(Span, address, size);

  Span arguments;
  std::vector<Span> memory;
};
HSARR_FIELDS(Probe, arguments, memory);
using Probes = std::map<uint64_t, Probe>;  // By the packet's reserved2 field.

// Of fingerprints. Each is 0, or left out, if its side could not take it.
struct Receipt {
  uint64_t correlation = 0;  // The packet's reserved2 field.
  uint64_t packet = 0;
  uint64_t arguments = 0;
  std::vector<uint64_t> before, after;  // Of each span of the probe's memory.
};
HSARR_FIELDS(Receipt, correlation, packet, arguments, before, after);

inline uint64_t fingerprint_of(const void* bytes, size_t size) {
  return std::hash<std::string_view>()({static_cast<const char*>(bytes), size}) | 1;
}

// Without the header, whose fences a runtime may strengthen, and the completion signal.
template <typename Packet>
uint64_t fingerprint_of(const Packet& packet) {
  return fingerprint_of(&packet.setup, offsetof(Packet, reserved2) - offsetof(Packet, setup));
}

}  // namespace hsarr
