#include "analysis/dump/dump.h"

#include <fmt/core.h>

#include "analysis/dump/event_json.h"
#include "analysis/wording.h"
#include "hsa/kernel_names.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

constexpr std::string_view kContinuation = "\n                           ";

std::string plain(const Json& value);

// The items of a list, or name=value for those of an object.
std::string items_text(const Json& json, std::string_view separator) {
  std::string text;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (item != json.begin()) text += separator;
    if (json.is_object()) text.append(item.key()).append("=");
    text += plain(*item);
  }
  return text;
}

std::string plain(const Json& value) {
  if (value.is_object()) return "{" + items_text(value, " ") + "}";
  if (value.is_array()) return "[" + items_text(value, ", ") + "]";
  if (value.is_number_unsigned()) {
    const uint64_t number = value;
    return number >> 46 != 0 ? hex(number) : std::to_string(number);
  }
  if (!value.is_string()) return value.dump();
  const auto& text = value.get_ref<const std::string&>();
  return text.empty() || text.find_first_of(" ,=") != text.npos ? '"' + text + '"' : text;
}

std::string call_text(const Json& call) {
  const std::string phase = call.value("phase", "");
  std::string text = (phase == "returned" ? "... " : "") + plain(call["function"]);
  text += "(" + items_text(call["arguments"], ", ") + ")";
  if (phase == "entered") text += " ...";
  if (call.contains("result")) text += " = " + plain(call["result"]);
  if (call.contains("repeats")) text += fmt::format(" [{} more times]", plain(call["repeats"]));
  return text;
}

// Takes a packet's kernargs and stack out of it, as lines of their own, and shortens its kernel's name.
std::string take_long_parts(Json& packet) {
  std::string lines;
  for (const Json& argument : packet["kernargs"]) {
    lines += fmt::format("{}  {} = {}", kContinuation, argument.value("name", ""), argument.value("value", ""));
    if (argument.contains("points_to")) lines += fmt::format(" ({})", argument.value("points_to", ""));
  }
  for (const Json& frame : packet["stack"]) lines += fmt::format("{}  at {}", kContinuation, frame.get<std::string>());
  if (packet.contains("kernel")) packet["kernel"] = shown_name(packet.value("kernel", ""));
  packet.erase("kernargs");
  packet.erase("stack");
  return lines;
}

// A library's code object has thousands of blocks, whose hashes tell a person nothing.
void sum_up_blocks(Json& file) {
  if (file.size() <= 1 || std::ranges::all_of(file, [](const Json& block) { return !block.contains("hash"); })) return;
  uint64_t size = 0;
  for (const Json& block : file) size += block.value("size", uint64_t{0});
  file = {{"size", size}, {"blocks", file.size()}};
}

std::string effect_text(const std::string& effect, Json details) {
  if (details.is_null()) return effect;
  if (effect == "load_code" && details.contains("file")) sum_up_blocks(details["file"]);
  const std::string more = effect == "packet" ? take_long_parts(details) : "";
  return effect + " " + (details.is_object() ? items_text(details, " ") : plain(details)) + more;
}

std::string event_text(Json event) {
  const uint64_t time = event["time"];
  std::string text = fmt::format("{:>7} {:>5}.{:06} t{:<4} ", event["event"].get<uint64_t>(), time / 1'000'000,
                                 time % 1'000'000, event["thread"].get<uint32_t>());
  if (event.contains("call")) text += call_text(event["call"]);
  if (event.contains("effect")) {
    if (event.contains("call")) text += kContinuation;
    const std::string effect = event["effect"];
    text += effect_text(effect, std::move(event["details"]));
  }
  return text;
}

}  // namespace

void dump(TraceReader& trace, DumpStyle style, std::FILE* out) {
  TraceState state(trace);
  EventDescriber describer(trace, state, style.data);
  walk(trace, state, [&](Event event) {
    if (style.effects_only && event.isNone()) return;
    Json json = describer.describe(event);
    fmt::print(out, "{}\n", style.json ? json.dump() : event_text(std::move(json)));
  });
}

}  // namespace hsarr::analysis
