#include "tools/replay/report.h"

#include <fmt/format.h>

#include "analysis/check/findings.h"
#include "analysis/wording.h"
#include "format/kernel_names.h"
#include "format/text.h"
#include "tools/console.h"
#include "tools/replay/doubts.h"
#include "tools/replay/explanation.h"

namespace hsarr::tools {
namespace {

using analysis::counted;
using analysis::Json;
using analysis::or_null;

Json site_json(const replay::Site& site) {
  return {{"workgroup", site.workgroup},         {"thread", site.thread},           {"lane", site.lane},
          {"kernel_offset", site.kernel_offset}, {"instruction", site.instruction}, {"source", site.source}};
}

void add_detail(const replay::Detail& detail, Json& json) {
  if (detail.site) json.update(site_json(*detail.site));
  for (const replay::WaveGroup& group : detail.waves) {
    Json& waves = json["waves"].emplace_back(Json{{"count", group.count}, {"at_barrier", group.at_barrier}});
    waves.update(site_json(group.site));
  }
  if (const auto& approximation = detail.approximation) {
    json["operations"] = approximation->operations;
    json["largest_error"] = or_null(approximation->largest_error);
    json["tolerance"] = or_null(approximation->tolerance);
  }
  if (!detail.arguments.empty()) json["arguments"] = detail.arguments;
  if (!detail.host_stack.empty()) json["host_stack"] = detail.host_stack;
  if (detail.other_event)
    json["other"] = {{"dispatch", or_null(detail.other_dispatch)}, {"event", *detail.other_event}};
}

std::string section(std::string_view title, const std::vector<std::string>& lines) {
  return lines.empty() ? "" : fmt::format("  {}:\n    {}\n", title, fmt::join(lines, "\n    "));
}

std::string detail_text(const replay::Detail& detail) {
  std::vector<std::string> waves;
  waves.reserve(detail.waves.size());
  for (const auto& [site, count, at_barrier] : detail.waves) {
    waves.push_back(fmt::format("{} {} {}, first {}", counted(count, "wave"), at_barrier ? "waiting at" : "running at",
                                code_text(site), thread_text(site)));
  }
  const bool inlined = detail.site && detail.site->source.size() > 1;  // The message has one of the lines.
  return section("waves", waves) + (inlined ? section("source, innermost first", detail.site->source) : "") +
         section("arguments", detail.arguments) + section("submitted from", detail.host_stack);
}

// A clause to a line, since one message may have several.
std::string message_text(const replay::Failure& failure) {
  std::string text = printable(failure.message);
  for (size_t at = 0; (at = text.find("; ", at)) != std::string::npos;) text.replace(at, 2, ";\n    ");
  return text + "\n";
}

Json failure_json(const replay::Failure& failure) {
  Json json = analysis::finding_json(failure);
  if (failure.buffer && failure.address) {
    json["buffer"] = analysis::hex(*failure.buffer);
    json["offset"] = *failure.address - *failure.buffer;
  }
  add_detail(failure.detail, json);
  return json;
}

struct FateWords {
  const char* name;
  const char* sentence;
};

FateWords words_for(replay::Fate fate) {
  constexpr FateWords kWords[] = {{"replaced", "replaced"},
                                  {"identical", "the same code"},
                                  {"absent", "not replaced, since the file lacks it"},
                                  {"namesake", "not replaced, since the file's kernel of that name stands for another"},
                                  {"other_signature", "not replaced, since its signature has changed"}};
  return kWords[static_cast<size_t>(fate)];
}

Json replacement_json(const replay::ReplacementReport& report) {
  Json json{{"replaced", Json::array()}, {"not_replaced", Json::array()}};
  for (const replay::KernelFate& kernel : report.kernels) {
    const bool is_files = kernel.fate == replay::Fate::replaced || kernel.fate == replay::Fate::identical;
    json[is_files ? "replaced" : "not_replaced"].push_back({{"kernel", kernel.kernel},
                                                            {"code_object", kernel.code_object},
                                                            {"dispatches", kernel.dispatches},
                                                            {"status", words_for(kernel.fate).name}});
  }
  json["initialisers"] = report.initialisers;
  json["compared_bytes"] = report.compared_bytes;
  return json;
}

std::string replacement_text(const replay::ReplacementReport& report) {
  std::vector<replay::KernelFate> kernels = report.kernels;
  std::ranges::stable_sort(kernels, {}, &replay::KernelFate::fate);
  std::string text;
  for (const replay::KernelFate& kernel : kernels) {
    text +=
        fmt::format("{}: {}, of code object {}, in {}\n", words_for(kernel.fate).sentence, shown_name(kernel.kernel),
                    kernel.code_object, counted(kernel.dispatches, "dispatch", "dispatches"));
  }
  for (const std::string& name : report.initialisers) text += fmt::format("replaced: the initial value of {}\n", name);
  return text;
}

}  // namespace

bool stopped_early(const replay::Result& result) {
  using enum replay::Outcome;
  return result.outcome == fault || result.outcome == hang || result.outcome == unsupported;
}

std::string why_inconclusive(const replay::Result& result) {
  if (result.failure || !result.findings.empty()) return "";
  if (!result.partial) return result.doubts.bytes == 0 ? "" : describe_doubts(result.doubts);
  return "the trace is damaged or ends before its program did, and shows no failure up to there, which proves "
         "nothing; copy or record it again";
}

std::string outcome_text(const replay::Result& result) {
  return result.failure ? fmt::format("{}: {}", name(result.outcome), result.failure->message) : name(result.outcome);
}

int exit_status(const replay::Result& result) {
  switch (result.outcome) {
    case replay::Outcome::diverged:
      return kExitDiffers;
    case replay::Outcome::fault:
      return kExitFault;
    case replay::Outcome::hang:
      return kExitHang;
    case replay::Outcome::unsupported:
      return kExitUnsupported;
    default:
      return !result.findings.empty() ? kExitDiffers : result.partial ? kExitUsage : kExitOk;
  }
}

Json to_json(const replay::Result& result, DeviceKind device) {
  Json findings = Json::array();
  for (const replay::Failure& finding : result.findings) findings.push_back(failure_json(finding));
  return {{"outcome", name(result.outcome)},
          {"device", name(device)},
          {"dispatches", result.dispatches},
          {"checks", {{"passed", result.checks_passed}, {"failed", result.checks_failed}}},
          {"digest", result.digest},
          {"reproduced", result.reproduced},
          {"partial", result.partial},
          {"recorded_fault", result.recorded_fault ? Json(analysis::hex(*result.recorded_fault)) : Json()},
          {"failure", result.failure ? failure_json(*result.failure) : Json()},
          {"findings", findings},
          {"supplied_bytes", result.supplied_bytes},
          {"replacement", result.replacement ? replacement_json(*result.replacement) : Json()},
          {"doubtful_bytes", result.failure ? 0 : result.doubts.bytes},
          {"notes", result.notes},
          {"device_output", result.device_output},
          {"runtime", printable(result.runtime)},
          {"runtime_version", printable(result.runtime_version)},
          {"gpus", result.gpus}};
}

std::string to_text(const replay::Result& result, DeviceKind device) {
  std::string text;
  for (const std::string& line : result.device_output) text += fmt::format("device output: {}\n", line);
  text +=
      fmt::format("{}: {} on the {}, {} passed, {} failed\n", name(result.outcome),
                  counted(result.dispatches, "dispatch", "dispatches"), device == DeviceKind::gpu ? "GPU" : "emulator",
                  counted(result.checks_passed, "check"), result.checks_failed);
  if (result.failure) text += "  " + message_text(*result.failure);
  if (result.reproduced) text += "  This is the failure that was recorded.\n";
  if (result.failure) text += detail_text(result.failure->detail);
  for (const replay::Failure& finding : result.findings) {
    text += finding.kind + ": " + message_text(finding) + detail_text(finding.detail);
  }
  if (result.replacement) text += replacement_text(*result.replacement);
  for (const std::string& note : result.notes) text += fmt::format("note: {}\n", note);
  // One emulated GPU is like another, so they are named only if the user chose among them.
  if (!result.gpus.empty() && (device == DeviceKind::gpu || !result.gpus[0].starts_with("GPU 0 "))) {
    text += fmt::format("ran on: {}\n", fmt::join(result.gpus, ", "));
  }
  if (result.checks_passed + result.checks_failed != 0) text += fmt::format("digest: {}\n", result.digest);
  return text;
}

Json to_json(const Repeats& repeats) {
  return {{"runs", repeats.runs}, {"failures", repeats.failures}, {"seed", or_null(repeats.seed)}};
}

std::string to_text(const Repeats& repeats) {
  const std::string advice =
      repeats.seed ? fmt::format("; --schedule random --seed {} brings this one back", *repeats.seed) : "";
  return fmt::format("{} of {} failed ({}%){}\n", repeats.failures, counted(repeats.runs, "replay"),
                     100 * repeats.failures / repeats.runs, advice);
}

}  // namespace hsarr::tools
