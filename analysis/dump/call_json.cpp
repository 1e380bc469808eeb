#include "analysis/dump/call_json.h"

#include "analysis/wording.h"
#include "base/text.h"

namespace hsarr::analysis {
namespace {

Json value_json(const ValueType& type, uint64_t word) {
  word = type.narrow(word);
  switch (type.kind) {
    case ValueKind::unsigned_integer:
      return type.name == "bool" ? Json(word != 0) : Json(word);
    case ValueKind::signed_integer:
      return type.size == 4 ? int64_t{static_cast<int32_t>(word)} : static_cast<int64_t>(word);
    case ValueKind::enumeration:
      return constant_name(type, word);
    default:
      return hex(word);
  }
}

Json pointee_json(const ValueType& type, ByteView data, bool is_list) {
  if (type.kind == ValueKind::string || type.kind == ValueKind::text || type.kind == ValueKind::character) {
    return printable(std::string(data.begin(), std::ranges::find(data, 0)));
  }
  if (type.name == "byte" && is_list) return hex(data);
  const size_t step = std::clamp<size_t>(type.size, 1, sizeof(uint64_t));
  Json values = Json::array();
  for (size_t offset = 0; offset < data.size(); offset += step) {
    values.push_back(value_json(type, value_at<uint64_t>(data, offset)));
  }
  return is_list || values.size() > 1 ? values : values[0];
}

// A pointer stands for itself where nothing was read through it: it was null, or the call failed or has not returned.
Json argument_json(const Function& function, size_t position, const Arguments& arguments, ByteView data) {
  const Parameter& parameter = function.parameters[position];
  if (!parameter.has_data()) return value_json(*parameter.type, arguments[position]);
  if (data.empty()) return hex(arguments[position]);
  const Pointee pointee = pointee_of(function, position, arguments);
  return pointee_json(*pointee.type, data, pointee.count != 1 || parameter.count_from);
}

}  // namespace

Json object_with_room(size_t fields) {
  Json object(Json::value_t::object);
  object.get_ref<Json::object_t&>().reserve(fields);
  return object;
}

Json call_json(schema::Call::Reader call) {
  using Phase = schema::Call::Phase;
  const Function* function = find_function(call.getFunction());
  Json json = object_with_room(5);
  json["function"] = function ? std::string(function->name) : "function_" + std::to_string(call.getFunction());
  if (call.getPhase() != Phase::WHOLE) json["phase"] = call.getPhase() == Phase::ENTERED ? "entered" : "returned";

  const Arguments arguments = arguments_of(call);
  const size_t count = std::min<size_t>(call.getArguments().size(), function ? function->parameters.size() : 16);
  Json& named = json["arguments"] = object_with_room(count);
  for (size_t i = 0; i < count; ++i) {
    if (function) {
      named[std::string(function->parameters[i].name)] = argument_json(*function, i, arguments, data_of(call, i));
    } else {
      named["arg" + std::to_string(i)] = hex(arguments[i]);
    }
  }

  const ValueType& result = function ? *function->result : value_type("ptr");
  if (call.getPhase() != Phase::ENTERED && result.kind != ValueKind::nothing) {
    json["result"] = value_json(result, call.getResult());
  }
  if (call.getRepeats() != 0) json["repeats"] = call.getRepeats();
  return json;
}

}  // namespace hsarr::analysis
