#include "engine/replay/report.h"

#include <fmt/format.h>

#include "analysis/check/findings.h"
#include "analysis/decode/own_line.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "engine/replay/doubts.h"

namespace hsarr::engine {
namespace {

using analysis::counted;
using analysis::Json;
using analysis::or_null;

Json site_json(const Site& site) {
  return {{"workgroup", site.workgroup},
          {"thread", site.thread},
          {"lane", site.lane},
          {"kernel_offset", site.kernel_offset},
          {"instruction", site.instruction},
          {"source", site.source},
          {"line", site.source.empty() ? Json() : Json(analysis::own_line(site.source))}};
}

void add_detail(const Detail& detail, Json& json) {
  if (detail.site) json.update(site_json(*detail.site));
  for (const WaveGroup& group : detail.waves) {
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
  if (!detail.freed_from.empty()) json["freed_from"] = detail.freed_from;
  if (!detail.operands.empty()) json["operands"] = detail.operands;
  if (detail.relative)
    json.update({{"argument", detail.relative->argument}, {"argument_offset", detail.relative->offset}});
  if (detail.count != 0) json["count"] = detail.count;
  if (detail.other_event)
    json["other"] = {{"dispatch", or_null(detail.other_dispatch)}, {"event", *detail.other_event}};
  if (detail.other_site) json["other"].update(site_json(*detail.other_site));
  if (detail.other_rank) json["other"]["rank"] = *detail.other_rank;
  if (const auto& poll = detail.poll) {
    constexpr const char* kRelations[] = {"unknown", "equal", "other_than", "at_least", "at_most"};
    json["poll"] = {{"value", poll->value},
                    {"relation", kRelations[static_cast<size_t>(poll->relation)]},
                    {"awaited", poll->relation == PolledWord::Relation::unknown ? Json() : Json(poll->awaited)}};
  }
}

Json failure_json(const Finding& failure) {
  Json json = analysis::finding_json(failure);
  if (failure.buffer && failure.address) {
    json["buffer"] = analysis::hex(*failure.buffer);
    json["offset"] = *failure.address - *failure.buffer;
  }
  add_detail(failure.detail, json);
  return json;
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

}  // namespace

FateWords words_for(replay::Fate fate) {
  constexpr FateWords kWords[] = {{"replaced", "replaced"},
                                  {"identical", "the same code"},
                                  {"absent", "not replaced, since the file lacks it"},
                                  {"namesake", "not replaced, since the file's kernel of that name stands for another"},
                                  {"other_signature", "not replaced, since its signature has changed"}};
  return kWords[static_cast<size_t>(fate)];
}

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

Json to_json(const std::vector<Finding>& findings) {
  Json json = Json::array();
  for (const Finding& finding : findings) json.push_back(failure_json(finding));
  return json;
}

Json to_json(const replay::Result& result, DeviceKind device) {
  Json json{{"outcome", name(result.outcome)},
            {"device", name(device)},
            {"dispatches", result.dispatches},
            {"checks", {{"passed", result.checks_passed}, {"failed", result.checks_failed}}},
            {"digest", result.digest},
            {"reproduced", result.reproduced},
            {"partial", result.partial},
            {"recorded_fault", result.recorded_fault ? Json(analysis::hex(*result.recorded_fault)) : Json()},
            {"failure", result.failure ? failure_json(*result.failure) : Json()},
            {"findings", to_json(result.findings)},
            {"hints", to_json(result.hints)},
            {"supplied_bytes", result.supplied_bytes},
            {"replacement", result.replacement ? replacement_json(*result.replacement) : Json()},
            {"doubtful_bytes", result.failure ? 0 : result.doubts.bytes},
            {"notes", result.notes},
            {"device_output", result.device_output},
            {"runtime", printable(result.runtime)},
            {"runtime_version", printable(result.runtime_version)},
            {"gpus", result.gpus}};
  if (result.rank) json["rank"] = *result.rank;
  for (const replay::Result& rank : result.ranks) json["ranks"].push_back(to_json(rank, device));
  return json;
}

Json to_json(const Repeats& repeats) {
  return {{"runs", repeats.runs}, {"failures", repeats.failures}, {"seed", or_null(repeats.seed)}};
}

}  // namespace hsarr::engine
