// Each function of the runtime is called, found in the trace with its arguments and status, and replayed.
#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using Words = std::set<std::string>;

const Arguments kCallScenarios = {"calls_amd_memory",  "calls_amd_profiling", "calls_amd_queues",   "calls_amd_sharing",
                                  "calls_amd_signals", "calls_amd_vmem",      "calls_code_objects", "calls_executables",
                                  "calls_finalizer",   "calls_images",        "calls_isa",          "calls_queues",
                                  "calls_regions",     "calls_signals",       "calls_system"};

// A call as words: its function, whether it failed, and the values of its arguments, numbers in decimal.
std::vector<Words> recorded_calls(const std::string& trace) {
  std::vector<Words> calls;
  std::istringstream lines(run_hsarr({"dump", "--json", trace}).out);
  for (std::string line; std::getline(lines, line);) {
    const nlohmann::json call = nlohmann::json::parse(line)["call"];
    if (call.is_null()) continue;
    Words& words = calls.emplace_back();
    for (const nlohmann::json& value : call.flatten()) {
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      const bool is_number = text.starts_with("0x") && text.size() <= 18;
      words.insert(is_number ? std::to_string(std::stoull(text, nullptr, 16)) : text);
    }
    if (call.contains("result") && call["result"].dump().find("_ERROR") != std::string::npos) words.insert("failed");
  }
  return calls;
}

// The same, from the lines that tests/programs/hsa/calls.h prints.
std::vector<Words> reported_calls(const std::string& output) {
  std::vector<Words> calls;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::string label, function;
    int status;
    if (!(fields >> label >> function >> status) || label != "call") continue;
    Words& words = calls.emplace_back(std::istream_iterator<std::string>(fields), std::istream_iterator<std::string>());
    words.insert(function);
    if (status >= 0x1000) words.insert("failed");
  }
  return calls;
}

// Returns every word of every recorded call.
Words record_and_replay_all_calls(const Arguments& flags) {
  Words seen;
  for (const std::string& name : kCallScenarios) {
    SCOPED_TRACE(name);
    const Recording recording(scenario(name), flags);
    EXPECT_TRUE(passed(recording.result));
    const std::vector<Words> recorded = recorded_calls(recording.trace);
    const std::vector<Words> reported = reported_calls(recording.result.out);
    EXPECT_TRUE(!reported.empty() || name == "calls_amd_vmem");  // ROCr 5 has none of those.
    for (const Words& call : reported) {
      const auto has_all_of_call = [&](const Words& candidate) { return std::ranges::includes(candidate, call); };
      EXPECT_TRUE(std::ranges::any_of(recorded, has_all_of_call)) << testing::PrintToString(call);
    }
    for (const Words& call : recorded) seen.insert(call.begin(), call.end());
    EXPECT_TRUE(matched(replay(recording.trace, flags)));
  }
  return seen;
}

TEST(Calls, AreRecordedAndReplayedOnTheSystemRuntime) { record_and_replay_all_calls({}); }

TEST(FullCalls, AreRecordedAndReplayedOnRocr61) { record_and_replay_all_calls(on_runtime("6.1.0")); }

TEST(FullCalls, OnRocr63CoverEveryFunctionThatItHas) {
  const Words seen = record_and_replay_all_calls(on_runtime("6.3.3") + Arguments{"--driver", "current"});
  const std::string library = runtime_directory("6.3.3") + "/libhsa-runtime64.so";
  const std::string exported = run({"nm", "--dynamic", "--defined-only", "--without-symbol-versions", library}).out;
  int functions = 0;
  const nlohmann::json api = run_hsarr({"api", "--json"}).json();
  for (const nlohmann::json& function : api["functions"]) {
    const std::string name = function["name"];
    if (name.starts_with("hsa_ven_amd_pcs_")) continue;  // ROCr's exported ones go through no table that a tool gets.
    if (exported.find(" " + name + "\n") == std::string::npos) continue;
    EXPECT_TRUE(seen.contains(name)) << name;
    ++functions;
  }
  EXPECT_EQ(functions, 215 - 3);  // Its tables, less the three that only a tool can call.
}

}  // namespace
}  // namespace hsarr::test
