#include "analysis/decode/packets.h"

#include "base/text.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

using FieldType = PacketField::Type;

struct FieldLayout {
  std::string_view name;
  unsigned byte;
  unsigned bits;
  FieldType type = FieldType::number;
  unsigned first_bit = 0;
};

constexpr FieldLayout kHeaderFields[] = {
    {"barrier", 0, 1, FieldType::number, HSA_PACKET_HEADER_BARRIER},
    {"acquire_fence", 0, 2, FieldType::number, HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE},
    {"release_fence", 0, 2, FieldType::number, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE},
};
constexpr FieldLayout kDispatchFields[] = {
    {"setup", 2, 16},
    {"workgroup_size_x", 4, 16},
    {"workgroup_size_y", 6, 16},
    {"workgroup_size_z", 8, 16},
    {"grid_size_x", 12, 32},
    {"grid_size_y", 16, 32},
    {"grid_size_z", 20, 32},
    {"private_segment_size", 24, 32},
    {"group_segment_size", 28, 32},
    {"kernel_object", 32, 64, FieldType::address},
    {"kernarg_address", 40, 64, FieldType::address},
};
constexpr FieldLayout kAgentDispatchFields[] = {
    {"function", 2, 16},
    {"return_address", 8, 64, FieldType::address},
    {"arg0", 16, 64, FieldType::address},
    {"arg1", 24, 64, FieldType::address},
    {"arg2", 32, 64, FieldType::address},
    {"arg3", 40, 64, FieldType::address},
};
constexpr FieldLayout kBarrierFields[] = {
    {"dep_signal0", 8, 64, FieldType::address},  {"dep_signal1", 16, 64, FieldType::address},
    {"dep_signal2", 24, 64, FieldType::address}, {"dep_signal3", 32, 64, FieldType::address},
    {"dep_signal4", 40, 64, FieldType::address},
};
constexpr FieldLayout kBarrierValueFields[] = {
    {"signal", 8, 64, FieldType::address},
    {"value", 16, 64, FieldType::signed_number},
    {"mask", 24, 64, FieldType::address},
    {"cond", 32, 32, FieldType::condition},
};
constexpr FieldLayout kPm4Fields[] = {{"commands", 8, 48, FieldType::address}, {"command_words", 16, 20}};
constexpr FieldLayout kOtherFields[] = {{"packet_type", 0, 8}, {"vendor_format", 2, 8}};

std::span<const FieldLayout> body_layout(Packet::Kind kind) {
  switch (kind) {
    case Packet::Kind::dispatch:
      return kDispatchFields;
    case Packet::Kind::agent_dispatch:
      return kAgentDispatchFields;
    case Packet::Kind::barrier_and:
    case Packet::Kind::barrier_or:
      return kBarrierFields;
    case Packet::Kind::barrier_value:
      return kBarrierValueFields;
    case Packet::Kind::pm4:
      return kPm4Fields;
    default:
      return kOtherFields;
  }
}

}  // namespace

std::vector<std::string> host_stack_of(TraceReader& trace, schema::Blob::Reader blob) {
  const Bytes bytes = blob.getSize() != 0 ? stored_bytes(trace, blob).value_or(Bytes()) : Bytes();
  const std::string stack(bytes.begin(), bytes.end());
  std::vector<std::string> frames;
  for (const std::string_view frame : split(stack, "\n")) {
    frames.push_back(printable(frame.substr(0, frame.find_last_not_of(' ') + 1)));
  }
  return frames;
}

std::vector<PacketField> fields_of(const Packet& packet) {
  std::vector<PacketField> fields;
  fields.reserve(std::size(kHeaderFields) + body_layout(packet.kind()).size() + 1);
  for (const auto layouts : {std::span<const FieldLayout>(kHeaderFields), body_layout(packet.kind())}) {
    for (const FieldLayout& layout : layouts) {
      const uint64_t word = value_at<uint64_t>(packet.bytes(), layout.byte) >> layout.first_bit;
      fields.push_back({layout.name, layout.type, word & UINT64_MAX >> (64 - layout.bits)});
    }
  }
  fields.push_back({"completion_signal", FieldType::address, packet.completion_signal()});
  return fields;
}

}  // namespace hsarr::analysis
