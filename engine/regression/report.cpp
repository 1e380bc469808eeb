#include "engine/regression/report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>

#include "analysis/wording.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/replay/report.h"
#include "hsarr/error.h"

namespace hsarr::engine {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimeSpread, dispatches, fastest, slowest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measurement, outcome, failure, digest, supplied_bytes, tolerated_statuses, replays,
                                   kernels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stack, device, runtime, runtime_version, driver)

namespace {

constexpr const char* kNothingRan = "no trace was replayed; check the paths and --shard, and that traces end in .hsarr";

nlohmann::json verdict_json(const Verdict& verdict, DeviceKind device) {
  nlohmann::json json = to_json(verdict.result, device);
  json.update({{"path", verdict.trace.path},
               {"peers", verdict.trace.peers},
               {"name", printable(verdict.trace.name)},
               {"id", verdict.id},
               {"outcome", verdict.outcome()},
               {"expected", verdict.expected},
               {"passed", verdict.passed()},
               {"problems", verdict.problems},
               {"seconds", verdict.seconds},
               {"measurement", verdict.measurement}});
  return json;
}

void set_attribute(pugi::xml_node node, const char* name, std::string_view text) {
  node.append_attribute(name) = printable(text).c_str();
}

pugi::xml_node add_test_case(pugi::xml_node suite, const std::string& name, double seconds) {
  pugi::xml_node test = suite.append_child("testcase");
  set_attribute(test, "classname", "hsarr");
  set_attribute(test, "name", name);
  set_attribute(test, "time", fmt::format("{:.3f}", seconds));
  return test;
}

// Each of the sentences on lines of its own.
std::string as_lines(const std::vector<std::string>& sentences, std::string_view indent) {
  std::string text;
  for (const std::string& sentence : sentences) text += analysis::printable_lines(sentence, indent);
  return text;
}

void add_failure(pugi::xml_node test, const std::string& type, const std::vector<std::string>& problems) {
  pugi::xml_node failure = test.append_child("failure");
  set_attribute(failure, "type", type);
  set_attribute(failure, "message", problems.front());
  failure.text() = as_lines(problems, "").c_str();
}

}  // namespace

std::string Stack::describe() const {
  return printable(runtime.empty() ? driver : fmt::format("ROCr {} ({}) on {}", runtime_version, runtime, driver));
}

Stack TestReport::stack() const {
  const auto loaded = std::ranges::find_if(verdicts, [](auto& verdict) { return !verdict.result.runtime.empty(); });
  if (loaded == verdicts.end()) return {.device = name(device), .driver = driver};
  return {name(device), loaded->result.runtime, loaded->result.runtime_version, driver};
}

std::string TestReport::json() const {
  nlohmann::json json = stack();
  json.update({{"passed", verdicts.size() - failed()}, {"failed", failed()}, {"traces", nlohmann::json::array()}});
  for (const Verdict& verdict : verdicts) json["traces"].push_back(verdict_json(verdict, device));
  if (nothing_ran()) json["error"] = kNothingRan;
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

std::string TestReport::junit() const {
  // A CI system that reads only this file must not see a pass in an empty run.
  const bool idle = nothing_ran() && failed() == 0;
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  set_attribute(suite, "name", "hsarr");
  suite.append_attribute("tests") = verdicts.size() + idle;
  suite.append_attribute("failures") = failed() + idle;
  suite.append_attribute("errors") = 0;

  pugi::xml_node properties = suite.append_child("properties");
  for (const nlohmann::json json = stack(); const auto& [name, value] : json.items()) {
    const pugi::xml_node property = properties.append_child("property");
    set_attribute(property, "name", name);
    set_attribute(property, "value", value.get<std::string>());
  }
  double seconds = 0;
  for (const Verdict& verdict : verdicts) {
    const pugi::xml_node test = add_test_case(suite, verdict.trace.path, verdict.seconds);
    if (!verdict.passed()) add_failure(test, verdict.outcome(), verdict.problems);
    seconds += verdict.seconds;
  }
  if (idle) add_failure(add_test_case(suite, "corpus", 0), "error", {kNothingRan});
  set_attribute(suite, "time", fmt::format("{:.3f}", seconds));

  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

std::string TestReport::summary() const {
  return fmt::format("{} passed, {} failed, with {}\n{}", verdicts.size() - failed(), failed(), stack().describe(),
                     nothing_ran() ? fmt::format("FAIL: {}\n", kNothingRan) : "");
}

std::string table_header() { return "RESULT  OUTCOME      EXPECTED     DISPATCHES  SECONDS  TRACE\n"; }

std::string table_row(const Verdict& verdict) {
  return fmt::format("{:6}  {:11}  {:11}  {:10}  {:7.2f}  {}\n{}", verdict.passed() ? "ok" : "FAIL", verdict.outcome(),
                     printable(verdict.expected), verdict.result.dispatches, verdict.seconds,
                     printable(verdict.trace.path.native()) + (verdict.trace.peers.empty() ? "" : " and its peers"),
                     as_lines(verdict.problems, "        "));
}

Baseline::Baseline(const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    try {
      const auto json = nlohmann::json::parse(read_file(file), nullptr, true, /*ignore_comments=*/true);
      stacks_.insert(json.get<Stack>().describe());
      for (const auto& trace : json.at("traces")) {
        if (trace.at("outcome") == "error") continue;
        entries_.push_back({trace.at("id"), trace.at("name"), json.at("device"), trace.at("measurement"),
                            trace.value("doubtful_bytes", uint64_t{0}) != 0});
      }
    } catch (const nlohmann::json::exception& error) {
      throw Error(
          fmt::format("{} is not a baseline ({}); make one with `hsarr test --save`", file, printable(error.what())));
    }
  }
}

const Baseline::Entry* Baseline::find(const CorpusEntry& trace, const std::string& id) const {
  auto found = std::ranges::find(entries_, id, &Entry::id);
  if (found == entries_.end()) found = std::ranges::find(entries_, printable(trace.name), &Entry::name);
  return found == entries_.end() ? nullptr : &*found;
}

}  // namespace hsarr::engine
