#pragma once

// The layouts of AQL packets, and the checks that the command processor makes of them.

#include <hsa/hsa.h>

#include <array>
#include <bit>
#include <cstdint>

#include "emulator/queues/page_table.h"

namespace hsarr::emulator {

// What all packets have in common.
struct alignas(64) Packet {
  uint16_t header;
  uint8_t vendor_format;
  std::array<uint8_t, 53> body;
  uint64_t completion_signal;

  uint8_t type() const { return header & 0xff; }

  template <typename Layout>
  Layout as() const {
    return std::bit_cast<Layout>(*this);
  }
};

constexpr uint8_t kPm4Format = 1;
constexpr uint8_t kBarrierValueFormat = 2;

struct Pm4Packet {
  uint32_t header;
  uint32_t jump_header, address_low, address_high, control;
  std::array<uint32_t, 11> rest;
};

struct BarrierValuePacket {
  uint64_t header;
  uint64_t signal;
  int64_t value;
  int64_t mask;
  uint32_t condition;
  std::array<uint32_t, 7> rest;
};

// These throw MalformedPacket.
void check_dispatch(const hsa_kernel_dispatch_packet_t& packet);
bool condition_holds(const BarrierValuePacket& packet, int64_t signal_value);
// With no caches to flush, the commands that ROCr sends need only be recognised.
void check_pm4(const Pm4Packet& packet, const PageTable& memory);

}  // namespace hsarr::emulator
