#pragma once

// The buffer through which a running kernel calls the host, as ROCm's device library and HIP lay it out. Exported C++
// projects get a copy of this file, so it needs only the standard library.

#include <array>
#include <cstdint>

namespace hsarr::hostcall {

// Each stack links headers by the bits of `index_mask`. Headers, payloads and doorbell are addresses.
struct Buffer {
  uint64_t headers, payloads, doorbell, free_stack, ready_stack, index_mask;
};

enum Service : uint32_t { kPrintf = 2, kDeviceMemory = 3 };

struct Header {
  uint64_t next, lanes;
  uint32_t service;
  uint32_t control;  // The wave waits for its lowest bit to clear.
};

using Slot = std::array<uint64_t, 8>;  // One lane's part of a call, and then of the answer.
using Payload = std::array<Slot, 64>;

}  // namespace hsarr::hostcall
