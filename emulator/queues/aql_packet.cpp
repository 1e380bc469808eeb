#include "emulator/queues/aql_packet.h"

#include "emulator/queues/queue.h"

namespace hsarr::emulator {
namespace {

constexpr uint64_t kMaxWorkgroupSize = 1024;
constexpr uint32_t kMaxGroupSegmentSize = 64 * 1024;
constexpr uint64_t kDescriptorAlignment = 64;

enum Pm4Opcode { kPm4Nop = 0x10, kPm4IndirectBuffer = 0x3f, kPm4AcquireMem = 0x58 };

bool is_pm4(uint32_t header, Pm4Opcode opcode) { return header >> 30 == 3 && (header >> 8 & 0xff) == opcode; }

void require(bool sound, QueueError error, const char* field, uint64_t value) {
  if (!sound) throw MalformedPacket{error, field, value};
}

}  // namespace

void check_dispatch(const hsa_kernel_dispatch_packet_t& packet) {
  const unsigned dimensions = packet.setup & 3;
  require(dimensions != 0, QueueError::dimensions, "setup", packet.setup);
  require(packet.workgroup_size_x != 0, QueueError::dimensions, "workgroup_size_x", 0);
  require(packet.workgroup_size_y != 0, QueueError::dimensions, "workgroup_size_y", 0);
  require(packet.workgroup_size_z != 0, QueueError::dimensions, "workgroup_size_z", 0);
  const uint64_t size = uint64_t{packet.workgroup_size_x} * packet.workgroup_size_y * packet.workgroup_size_z;
  require(size <= kMaxWorkgroupSize, QueueError::workgroup_size, "workgroup_size", size);
  require(packet.group_segment_size <= kMaxGroupSegmentSize, QueueError::group_segment, "group_segment_size",
          packet.group_segment_size);
  require(packet.kernel_object != 0 && packet.kernel_object % kDescriptorAlignment == 0, QueueError::code,
          "kernel_object", packet.kernel_object);
}

bool condition_holds(const BarrierValuePacket& packet, int64_t signal_value) {
  const int64_t masked = signal_value & packet.mask;
  switch (packet.condition) {
    case HSA_SIGNAL_CONDITION_EQ:
      return masked == packet.value;
    case HSA_SIGNAL_CONDITION_NE:
      return masked != packet.value;
    case HSA_SIGNAL_CONDITION_LT:
      return masked < packet.value;
    case HSA_SIGNAL_CONDITION_GTE:
      return masked >= packet.value;
    default:
      throw MalformedPacket{QueueError::vendor_packet, "cond", packet.condition};
  }
}

void check_pm4(const Pm4Packet& packet, const PageTable& memory) {
  require(is_pm4(packet.jump_header, kPm4IndirectBuffer), QueueError::vendor_packet, "ib_jump_cmd", packet.jump_header);
  const uint64_t buffer = uint64_t{packet.address_high & 0xffff} << 32 | (packet.address_low & ~3U);
  const uint32_t words = packet.control & 0xfffff;
  for (uint32_t i = 0; i < words;) {
    const auto header = memory.read<uint32_t>(buffer + i * sizeof(uint32_t));
    require(is_pm4(header, kPm4Nop) || is_pm4(header, kPm4AcquireMem), QueueError::vendor_packet, "PM4 command",
            header);
    const uint32_t count = header >> 16 & 0x3fff;
    i += count == 0x3fff ? 1 : count + 2;
  }
}

}  // namespace hsarr::emulator
