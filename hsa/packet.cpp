#include "hsa/packet.h"

#include <xmmintrin.h>

namespace hsarr {
namespace {

constexpr uint8_t kVendorPm4 = 1;
constexpr uint8_t kVendorBarrierValue = 2;

}  // namespace

bool condition_holds(uint32_t condition, int64_t value, int64_t compare_to) {
  switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ:
      return value == compare_to;
    case HSA_SIGNAL_CONDITION_NE:
      return value != compare_to;
    case HSA_SIGNAL_CONDITION_LT:
      return value < compare_to;
    case HSA_SIGNAL_CONDITION_GTE:
      return value >= compare_to;
    default:
      return true;  // Let whoever is handed the bad condition report it.
  }
}

Packet::Kind Packet::kind() const {
  switch (bytes()[0]) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
      return Kind::dispatch;
    case HSA_PACKET_TYPE_AGENT_DISPATCH:
      return Kind::agent_dispatch;
    case HSA_PACKET_TYPE_BARRIER_AND:
      return Kind::barrier_and;
    case HSA_PACKET_TYPE_BARRIER_OR:
      return Kind::barrier_or;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
      if (bytes()[2] == kVendorPm4) return Kind::pm4;
      return bytes()[2] == kVendorBarrierValue ? Kind::barrier_value : Kind::unknown_vendor;
    default:
      return Kind::malformed;
  }
}

std::string_view Packet::kind_name() const {
  constexpr std::string_view kNames[] = {"dispatch", "agent_dispatch", "barrier_and", "barrier_or", "barrier_value",
                                         "pm4",      "unknown_vendor", "malformed"};
  return kNames[static_cast<size_t>(kind())];
}

bool Packet::is_barrier() const { return dependency_slots() != 0; }

size_t Packet::dependency_slots() const {
  const Kind own = kind();
  if (own == Kind::barrier_value) return 1;
  return own == Kind::barrier_and || own == Kind::barrier_or ? 5 : 0;
}

Gate Packet::gate() const {
  Gate gate{.any = kind() == Kind::barrier_or};
  for (size_t i = 1; i <= dependency_slots(); ++i) {
    if (words_[i] != 0) gate.dependencies.push_back({words_[i]});
  }
  if (kind() == Kind::barrier_value && words_[1] != 0) {
    gate.dependencies[0] = {words_[1], static_cast<uint32_t>(words_[4]), static_cast<int64_t>(words_[2]),
                            static_cast<int64_t>(words_[3])};
  }
  return gate;
}

Range Packet::pm4_commands() const {
  // An INDIRECT_BUFFER command starts at byte 4: header, address low, address high, then the count of words.
  const uint64_t address = value_at<uint64_t>(bytes(), 8) & 0xffff'ffff'fffc;
  return Range::of(address, uint64_t{4} * (value_at<uint32_t>(bytes(), 16) & 0xfffff));
}

Packet Packet::hollowed() const {
  Packet barrier;
  barrier.words_[0] = (header() & 0xff00U) | HSA_PACKET_TYPE_BARRIER_AND;
  barrier.set_completion_signal(completion_signal());
  return barrier;
}

void Packet::release_to_system() {
  words_[0] &= ~(uint64_t{3} << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
  words_[0] |= HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

void Packet::publish(void* slot) const {
  std::memcpy(static_cast<uint8_t*>(slot) + 4, bytes().data() + 4, sizeof words_ - 4);
  // ROCr puts a ring in VRAM if HSA_ALLOCATE_QUEUE_DEV_MEM asks, and stores to that may pass one another.
  _mm_sfence();
  __atomic_store_n(static_cast<uint32_t*>(slot), static_cast<uint32_t>(words_[0]), __ATOMIC_RELEASE);
}

}  // namespace hsarr
