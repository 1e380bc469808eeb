#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "analysis/export/chart_data.h"
#include "analysis/export/html_report.h"
#include "analysis/export/perfetto.h"
#include "analysis/reproducer/reproducer.h"
#include "tests/analysis/trace_script.h"

namespace hsarr::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

void finish_through(TraceScript& script, const std::vector<uint64_t>& operations) {
  script.add([&](auto event) { event.initFinished().setThrough({operations.data(), operations.size()}); });
}

std::vector<json> with_phase(const json& events, std::string_view phase) {
  std::vector<json> chosen;
  std::ranges::copy_if(events, std::back_inserter(chosen), [&](const json& event) { return event.at("ph") == phase; });
  return chosen;
}

TEST(Perfetto, DrawsWorkInItsOrderWithAnArrowForEachSignal) {
  TraceScript script;
  const uint64_t one = script.queue();
  const uint64_t two = script.queue();
  const uint64_t done = script.signal();
  const uint64_t producer = script.dispatch(one, {.kernel = "scale", .completion = done});
  script.barrier(two, {done});
  finish_through(script, {producer, script.dispatch(two)});
  script.dispatch(one, {.kernel = "look_up"});
  TraceReader trace(script.finish());
  const TemporaryDirectory folder;
  analysis::export_perfetto({{trace}}, folder / "out.json");

  const json events = json::parse(test::read_file(folder / "out.json")).at("traceEvents");
  const std::vector<json> slices = with_phase(events, "X");
  ASSERT_EQ(slices.size(), 4);
  const auto end_of = [](const json& slice) { return slice.at("ts").get<double>() + slice.at("dur").get<double>(); };
  for (size_t i = 0; i < 3; ++i) {
    EXPECT_EQ(slices[i].at("name"), (std::array{"scale", "barrier_and", "reverse"}[i]));
    EXPECT_LE(end_of(slices[i]), slices[i + 1].at("ts").get<double>() + 1e-6);
  }
  EXPECT_EQ(slices[3].at("args"), json({{"event", 11}, {"dispatch", 2}, {"finished", false}}));
  ASSERT_EQ(with_phase(events, "s").size(), 1);
  EXPECT_EQ(with_phase(events, "s")[0].at("tid"), slices[0].at("tid"));
  EXPECT_EQ(with_phase(events, "f").at(0).at("tid"), slices[1].at("tid"));
  EXPECT_EQ(with_phase(events, "C").at(0).at("args").at("host"), kPageSize);
}

TEST(ChartData, StaysWithinItsLimitAndKeepsEveryDispatchAndThePeak) {
  TraceScript script;
  const uint64_t queue = script.queue();
  for (int i = 0; i < 1000; ++i) {
    script.free(script.allocate(i == 500 ? kMiB : 64));
    finish_through(script, {script.dispatch(queue)});
  }
  TraceReader trace(script.finish());
  const analysis::Json data = analysis::chart_data({{trace}}, 200);
  const auto& bars = data.at("tracks").at(0).at("bars");
  EXPECT_THAT(bars.size(), testing::AllOf(testing::Ge(50), testing::Le(200)));
  uint64_t dispatches = 0;
  for (const auto& bar : bars) dispatches += bar.at(5).get<uint64_t>();
  EXPECT_EQ(dispatches, 1000);
  EXPECT_LE(data.at("memory").size(), 20);
  EXPECT_TRUE(std::ranges::any_of(data.at("memory"), [](const auto& point) { return point.at(1) == kMiB; }));
}

TEST(Reproducer, TakesMemoryOfTheRecordedGrain) {
  using Kind = schema::Allocation::Kind;
  TraceScript script;
  script.allocate(11, Kind::LOCKED);
  script.allocate(22, Kind::MANAGED);
  TraceReader trace(script.finish());
  const TemporaryDirectory folder;
  analysis::write_reproducer(trace, {}, folder.path());
  EXPECT_THAT(test::read_file(folder / "main.cpp"),
              testing::AllOf(HasSubstr("11, kHost, kOtherGrain)"), HasSubstr("22, kHost)")));
}

TEST(HtmlReport, ShowsTheVerdictAndKeepsATracesTextAsText) {
  const std::string hostile = "</script><img src=x>@facts@";
  TraceScript script;
  script.add([&](auto event) { event.initNote().setText(hostile); });
  TraceReader trace(script.finish());
  analysis::Summary summary = analysis::summarize(trace, {});
  summary.kernels.push_back({.name = hostile});
  const replay::Result result{.outcome = replay::Outcome::fault,
                              .failure = Finding{FindingKind::memory_fault, hostile, 7, hostile},
                              .device_output = {hostile}};
  const std::string page = analysis::html_report({{trace}}, {summary}, {result, hostile});
  EXPECT_THAT(page, HasSubstr("Verdict: fault"));
  EXPECT_THAT(page, HasSubstr("memory_fault in dispatch 7, &lt;/script&gt;&lt;img src=x&gt;@facts@"));
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_THAT(page, Not(HasSubstr("://")));
}

}  // namespace
}  // namespace hsarr::test
