#include "analysis/dump/event_json.h"

#include <fmt/core.h>

#include <set>

#include "analysis/decode/kernargs.h"
#include "analysis/decode/packets.h"
#include "analysis/dump/call_json.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kBytesAlwaysShown = 32;

// The schema's numbers that are addresses, handles or masks.
const std::set<std::string_view> kHexadecimalFields = {"address",
                                                       "agent",
                                                       "completion",
                                                       "dependencies",
                                                       "destroy_executable",
                                                       "destroy_queue",
                                                       "destroy_signal",
                                                       "doorbell",
                                                       "executable",
                                                       "free",
                                                       "freeze_executable",
                                                       "handle",
                                                       "host_address",
                                                       "hostcall_buffer",
                                                       "origin",
                                                       "pattern",
                                                       "pool",
                                                       "queue",
                                                       "signal",
                                                       "local",
                                                       "object",
                                                       "boot",
                                                       "job",
                                                       "location"};

std::string snake_case(capnp::Text::Reader name) {
  std::string result;
  for (const char letter : name) {
    if (std::isupper(letter)) result += '_';
    result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

Json field_json(const PacketField& field) {
  switch (field.type) {
    case PacketField::Type::signed_number:
      return static_cast<int64_t>(field.value);
    case PacketField::Type::address:
      return hex(field.value);
    case PacketField::Type::condition:
      return constant_name(value_type("condition"), field.value);
    default:
      return field.value;
  }
}

}  // namespace

Json EventDescriber::describe(Event event) {
  Json json = object_with_room(6);
  json["event"] = state_.events();
  json["time"] = event.getTime();
  json["thread"] = event.getThread();
  if (event.hasCall()) json["call"] = call_json(event.getCall());
  if (event.isNone()) return json;

  const capnp::DynamicStruct::Reader fields = event;
  KJ_IF_MAYBE (effect, fields.which()) {
    const std::string name = snake_case(effect->getProto().getName());
    json["effect"] = name;
    json["details"] = event.isPacket() ? packet_json(event) : value_json(fields.get(*effect), name);
  } else {
    json["effect"] = "unknown";
  }
  if (event.isFree() && event.hasStack()) json["stack"] = host_stack_of(trace_, event.getStack());
  return json;
}

Json EventDescriber::value_json(const capnp::DynamicValue::Reader& value, std::string_view field) {
  using Value = capnp::DynamicValue;
  switch (value.getType()) {
    case Value::BOOL:
      return value.as<bool>();
    case Value::INT:
      return value.as<int64_t>();
    case Value::UINT:
      if (field == "condition") return constant_name(value_type("condition"), value.as<uint32_t>());
      return kHexadecimalFields.contains(field) ? Json(hex(value.as<uint64_t>())) : Json(value.as<uint64_t>());
    case Value::TEXT:
      return printable(view(value.as<capnp::Text>()));
    case Value::DATA:
      return hex(view(value.as<capnp::Data>()));
    case Value::ENUM:
      KJ_IF_MAYBE (known, value.as<capnp::DynamicEnum>().getEnumerant()) return snake_case(known->getProto().getName());
      return value.as<capnp::DynamicEnum>().getRaw();
    case Value::STRUCT:
      return struct_json(value.as<capnp::DynamicStruct>());
    case Value::LIST: {
      Json items = Json::array();
      for (const auto item : value.as<capnp::DynamicList>()) items.push_back(value_json(item, field));
      return items;
    }
    default:
      return nullptr;
  }
}

Json EventDescriber::struct_json(const capnp::DynamicStruct::Reader& value) {
  if (value.getSchema() == capnp::Schema::from<schema::Blob>()) return blob_json(value.as<schema::Blob>());
  Json json = object_with_room(value.getSchema().getFields().size());
  for (const auto field : value.getSchema().getFields()) {
    if (!value.has(field)) continue;
    const std::string name = snake_case(field.getProto().getName());
    json[name] = value_json(value.get(field), name);
  }
  return json;
}

Json EventDescriber::blob_json(schema::Blob::Reader blob) {
  Json json = {{"size", blob.getSize()}};
  if (content_hash(blob) == Hash{}) {
    json["zeros"] = true;
  } else if (const auto bytes =
                 with_data_ || blob.getSize() <= kBytesAlwaysShown ? stored_bytes(trace_, blob) : std::nullopt) {
    json["bytes"] = hex(*bytes);
  } else {
    const Hash hash = content_hash(blob);
    json["hash"] = fmt::format("{:016x}{:016x}", hash.high, hash.low);
    json["stored"] = trace_.has(blob);
  }
  return json;
}

Json EventDescriber::packet_json(Event event) {
  const auto recorded = event.getPacket();
  const Packet packet = packet_of(recorded);
  const uint64_t kernel_object = packet.dispatch().kernel_object;
  Json json = object_with_room(24);
  json["type"] = packet.kind_name();
  if (state_.is_dispatch(event)) {
    json["dispatch"] = state_.dispatches();
    json["kernel"] = state_.kernel_name(kernel_object);
  }
  json["operation"] = recorded.getOperation();
  json["queue"] = hex(recorded.getQueue());
  json["index"] = recorded.getIndex();
  for (const PacketField& field : fields_of(packet)) json[std::string(field.name)] = field_json(field);
  if (with_data_ || packet.kind() >= Packet::Kind::pm4) json["bytes"] = hex(packet.bytes());
  if (recorded.hasKernargs()) {
    json["kernargs"] = kernargs_json(state_.kernel_at(kernel_object), view(recorded.getKernargs()));
  }
  for (const auto span : recorded.getUncompared())
    json["uncompared"].push_back({{"address", hex(span.getAddress())}, {"size", span.getSize()}});
  for (std::string& frame : host_stack_of(trace_, recorded.getStack())) json["stack"].push_back(std::move(frame));
  return json;
}

Json EventDescriber::kernargs_json(const Kernel* kernel, ByteView kernargs) const {
  Json arguments = Json::array();
  for (const DecodedArgument& argument : decode_kernargs(kernel, kernargs)) {
    if (argument.hidden && all_zero(argument.bytes)) continue;
    Json json = object_with_room(5);
    json["name"] = argument.name;
    json["offset"] = argument.offset;
    json["size"] = argument.bytes.size();
    json["value"] = argument.value();
    if (const uint64_t address = argument.address(state_).value_or(0)) json["points_to"] = state_.describe(address);
    arguments.push_back(std::move(json));
  }
  return arguments;
}

}  // namespace hsarr::analysis
