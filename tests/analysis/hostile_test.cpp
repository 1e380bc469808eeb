// Traces whose checksums are sound and whose events are nonsense.

#include <fcntl.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "analysis/check/lint.h"
#include "analysis/diff/diff.h"
#include "analysis/dump/dump.h"
#include "analysis/export/chart_data.h"
#include "analysis/info/summary.h"
#include "hsarr/error.h"
#include "tests/analysis/trace_script.h"

namespace hsarr::test {
namespace {

std::string write_a_bit_of_everything(TraceScript& script) {
  const uint64_t one = script.queue();
  const uint64_t two = script.queue();
  const uint64_t done = script.signal();
  const uint64_t buffer = script.allocate(1000);
  script.write(buffer, Bytes(1000, 1));
  script.call(FunctionId::hsa_agent_get_info, {1, HSA_AGENT_INFO_NAME, 2}, {{}, {}, Bytes(64, 'x')});
  script.barrier(two, {done});
  const uint64_t dispatch = script.dispatch(one, {.kernargs = {buffer}, .completion = done, .stack = "main"});
  script.add([&](auto event) { event.initFinished().setThrough({dispatch}); });
  script.check(buffer, Bytes(1000, 2), dispatch, true);
  script.wait(done);
  script.change(done, 1);
  script.check(0x5000, Bytes(8, 2), script.copy(0x5000, buffer, 8, done, {script.signal(0)}));
  script.free(buffer);
  return script.finish();
}

void write_mutant(TraceReader& original, const std::string& path, std::mt19937& random) {
  const File file = File::open(path, O_WRONLY | O_CREAT);
  ChunkWriter chunks(file, 0);
  EventBuilder builder;
  for (const Event event : original.events()) {
    for (const auto blob : blobs_of(event)) {
      if (hash_of(blob) != Hash{}) chunks.add_content(hash_of(blob), original.read(blob));
    }
    builder.start(event);
    const ByteView sound = builder.encode();
    Bytes bytes(sound.begin(), sound.end());
    if (random() % 6 == 0)
      bytes[8 + random() % (bytes.size() - 8)] = std::array<uint32_t, 3>{0, 0xff, uint32_t(random())}[random() % 3];
    try {
      chunks.add_event(bytes);
    } catch (const kj::Exception&) {  // NOLINT(bugprone-empty-catch): too broken to write, so it is left out.
    }
  }
  chunks.finish();
}

TEST(HostileTrace, GivesAnAnswerOrNamesTheDamage) {
  TraceScript script;
  TraceReader original(write_a_bit_of_everything(script));
  const TemporaryDirectory folder;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> nowhere(std::fopen("/dev/null", "w"), &std::fclose);
  size_t with_findings = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::string path = folder / std::to_string(seed);
    write_mutant(original, path, random);
    TraceReader trace(path);
    with_findings += !analysis::lint(trace).listed.empty();
    const auto summary = analysis::summarize(trace, [](std::string_view, ByteView) { return analysis::CodeFacts{}; });
    ASSERT_NE(summary_text(summary) + summary_json(summary).dump() + analysis::chart_data({{trace}}).dump(), "");
    for (const bool json : {false, true}) analysis::dump(trace, {.json = json, .data = true}, nowhere.get());
    try {
      comparison_json(analysis::compare(original, trace)).dump();
    } catch (const Error&) {
      ASSERT_NE(trace.damage(), "");
    }
  }
  EXPECT_GT(with_findings, 50);
}

}  // namespace
}  // namespace hsarr::test
