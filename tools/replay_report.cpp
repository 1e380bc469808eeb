#include "tools/replay_report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/json.h"
#include "analysis/wording.h"
#include "format/text.h"

namespace hsarr::tools {
namespace {

using analysis::counted;
using analysis::Json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json address_or_null(const std::optional<uint64_t>& address) {
  return address ? Json(analysis::hex(*address)) : Json();
}

}  // namespace

Json to_json(const replay::Failure& failure) {
  Json json{{"kind", failure.kind},
            {"dispatch", or_null(failure.dispatch)},
            {"kernel", failure.kernel.empty() ? Json() : Json(failure.kernel)},
            {"address", address_or_null(failure.address)},
            {"message", printable(failure.message)},
            {"event", or_null(failure.event)}};
  if (failure.buffer && failure.address) {
    json["buffer"] = analysis::hex(*failure.buffer);
    json["offset"] = *failure.address - *failure.buffer;
  }
  return json;
}

Json to_json(const replay::Result& result, DeviceKind device) {
  Json findings = Json::array();
  for (const replay::Failure& finding : result.findings) findings.push_back(to_json(finding));
  return {{"outcome", name(result.outcome)},
          {"device", name(device)},
          {"dispatches", result.dispatches},
          {"checks", {{"passed", result.checks_passed}, {"failed", result.checks_failed}}},
          {"digest", result.digest},
          {"reproduced", result.reproduced},
          {"failure", result.failure ? to_json(*result.failure) : Json()},
          {"findings", findings},
          {"supplied_bytes", result.supplied_bytes},
          {"notes", result.notes},
          {"device_output", result.device_output},
          {"runtime", printable(result.runtime)},
          {"runtime_version", printable(result.runtime_version)}};
}

std::string to_text(const replay::Result& result, DeviceKind device) {
  std::string text;
  for (const std::string& line : result.device_output) text += fmt::format("device output: {}\n", line);
  text +=
      fmt::format("{}: {} on the {}, {} passed, {} failed\n", name(result.outcome),
                  counted(result.dispatches, "dispatch", "dispatches"), device == DeviceKind::gpu ? "GPU" : "emulator",
                  counted(result.checks_passed, "check"), result.checks_failed);
  if (result.failure) text += fmt::format("  {}\n", printable(result.failure->message));
  if (result.reproduced) text += "  This is the failure that was recorded.\n";
  for (const replay::Failure& finding : result.findings) text += fmt::format("{}: {}\n", finding.kind, finding.message);
  for (const std::string& note : result.notes) text += fmt::format("note: {}\n", note);
  if (result.checks_passed + result.checks_failed != 0) text += fmt::format("digest: {}\n", result.digest);
  return text;
}

}  // namespace hsarr::tools
