#include "engine/reduction/failure_test.h"

#include <fmt/format.h>

#include "analysis/wording.h"
#include "engine/replay/report.h"
#include "hsarr/error.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;
using replay::Outcome;

constexpr double kTimeoutForHang = 10;  // Seconds. Each trial that works for ever takes so long.
constexpr double kTimeoutForCommand = 600;
constexpr unsigned kRetriesIfFlaky = 2;

double default_timeout(const fs::path& path) {
  TraceReader trace(path);
  for (const Event event : trace.events()) {
    const bool exited = event.isEnd() && event.getEnd().getHow() == schema::End::How::EXITED;
    if (exited || event.isFailure()) return replay::Request().timeout;
  }
  return kTimeoutForHang;
}

const Finding* failure_in(const replay::Result& result) {
  if (!result.findings.empty()) return &result.findings.front();
  const bool crashed = result.failure && result.failure->kind == FindingKind::crash;
  return result.outcome == Outcome::fault || result.outcome == Outcome::hang || crashed ? &*result.failure : nullptr;
}

}  // namespace

FailureTest::FailureTest(const ReductionOptions& options, const FailureCriteria& criteria, const ReplayRunner& runner)
    : options_(options),
      criteria_(criteria),
      runner_(runner),
      timeout_(criteria.timeout ? *criteria.timeout : default_timeout(options.trace)) {
  const bool deterministic = runner.device().kind() == DeviceKind::emulator &&
                             runner.device().settings().threads == 1 && criteria.test.empty();
  retries_ = criteria.retries.value_or(deterministic ? 0 : kRetriesIfFlaky);
  if (!criteria.against.empty()) {
    DeviceOptions other = options.device;
    other.runtime = criteria.against;
    other_runtime_.emplace(options.trace, other);
  }
  for (unsigned attempt = 0; !learn(); ++attempt) {
    if (attempt == retries_) throw Error(fmt::format("{} does not fail: {}", options.trace.string(), description_));
  }
}

// Leaves in the description how the trace fails, or why not.
bool FailureTest::learn() {
  if (!criteria_.test.empty()) {
    const bool satisfied = satisfies_command(options_.trace);
    description_ =
        satisfied ? "the --test command succeeds" : "the --test command must exit with 0 for it, and does not";
    if (!satisfied) return false;
  }
  replay::Request request = request_for(options_.trace);
  request.list_supplies = true;
  ++replays_;
  clues_ = {.needs_checks = !criteria_.test.empty() || other_runtime_};
  InvestigationOptions asked = asking_for(clues_.footprints, options_.dependencies);
  asked.checks = criteria_.checks;
  const replay::Result result = investigate(runner_, request, asked);
  clues_.supplies = supplies_of(result);
  if (!criteria_.value.empty()) learn_value(result);
  if (!criteria_.test.empty() || !criteria_.value.empty()) return true;
  if (other_runtime_) {
    const bool differs = differs_on_other_runtime(options_.trace, result);
    description_ = fmt::format("the two runtimes give {} results", differs ? "different" : "the same");
    return differs;
  }

  const Finding* failure = failure_in(result);
  if (!failure && result.outcome == Outcome::unsupported) throw Unsupported(result.failure->message.text());
  if (!failure) {
    description_ = fmt::format("it replays to {}; to say what else counts as failing, use --check, --against or --test",
                               outcome_text(result));
    return false;
  }
  signature_ = signature_of(*failure);
  description_ = failure->message.text();
  // An unwritten value is found only where it is used, which may be where the host looks at it.
  clues_.needs_checks = failure->kind == FindingKind::uninit;
  const std::optional<uint64_t> last =
      failure->kind == FindingKind::uninit ? std::max(failure->event, failure->detail.other_event) : failure->event;
  clues_.culprit = failure->operation ? last : std::nullopt;
  return true;
}

// As the bytes are when their buffer goes, or else before the failure, or at the end.
void FailureTest::learn_value(const replay::Result& whole) {
  const Range bytes = criteria_.value;
  const uint64_t limit = stopped_early(whole) ? whole.failure->event.value_or(0) : UINT64_MAX;
  TraceReader trace(options_.trace);
  TraceState state(trace);
  std::optional<uint64_t> last;
  walk(trace, state, [&](Event) {
    const Buffer* buffer = state.buffer_at(bytes.begin);
    if (!buffer || !buffer->range.contains(bytes) || state.events() > limit) return;
    last = state.events();
    description_ = fmt::format("{} at {}", analysis::counted(bytes.size(), "byte"), state.describe(bytes.begin));
  });
  if (!last) {
    throw Error(fmt::format("the {} at {:#x} are in no buffer of the replay; `hsarr dump` shows the recorded addresses",
                            analysis::counted(bytes.size(), "byte"), bytes.begin));
  }
  replay::Request request = request_for(options_.trace);
  request.stop_before_event = last;
  request.wanted_memory = {bytes};
  File memory;
  ++replays_;
  const replay::Result result = investigate(runner_, request, {.memory = &memory});
  clues_.value = {*last, bytes.begin, Bytes(bytes.size())};
  if (!memory.read_at(0, clues_.value->bytes))
    throw Error(fmt::format("the replay does not get as far as those bytes: {}", outcome_text(result)));
}

bool FailureTest::fails(const fs::path& trace) const {
  if (!criteria_.test.empty()) return satisfies_command(trace);
  ++replays_;
  const replay::Result result = investigate(runner_, request_for(trace), {.checks = criteria_.checks});
  if (other_runtime_) return differs_on_other_runtime(trace, result);
  if (clues_.value) return !result.failure && result.checks_failed == 0;
  const auto is_same = [&](const Finding& failure) { return signature_of(failure) == signature_; };
  return (result.failure && is_same(*result.failure)) || std::ranges::any_of(result.findings, is_same);
}

FailureTest::Signature FailureTest::signature_of(const Finding& failure) const {
  // Waves that hang are caught anywhere in their loop.
  const Site site = failure.kind == FindingKind::hang ? Site() : failure.detail.site.value_or(Site());
  // A GPU's waves come in any order, so the same overrun may fault on another page.
  const uint64_t page = runner_.device().kind() == DeviceKind::gpu ? 0 : failure.address.value_or(0) / kPageSize;
  return {failure.kind, failure.operation, page, {site.kernel_offset, site.workgroup, site.thread}};
}

replay::Request FailureTest::request_for(const fs::path& trace) const { return {.trace = trace, .timeout = timeout_}; }

bool FailureTest::satisfies_command(const fs::path& trace) const {
  const std::string script =
      criteria_.test.find("$1") == std::string::npos ? criteria_.test + " \"$1\"" : criteria_.test;
  Command command{.arguments = {"sh", "-c", script, "sh", fs::absolute(trace)}, .capture_output = true};
  command.timeout = Seconds(criteria_.timeout.value_or(kTimeoutForCommand));
  ++replays_;
  return run(command).status == 0;
}

bool FailureTest::differs_on_other_runtime(const fs::path& trace, const replay::Result& here) const {
  ++replays_;
  const replay::Result there = investigate(*other_runtime_, request_for(trace));
  const auto ending = [](const replay::Result& result) {
    const bool stopped = stopped_early(result) || (result.failure && result.failure->kind == FindingKind::status);
    return stopped ? fmt::format("{} {}", name(result.failure->kind), result.failure->operation.value_or(0)) : "";
  };
  // The first answer sets how they must differ from then on.
  const std::pair endings(ending(here), ending(there));
  if (endings.first == endings.second && here.digest == there.digest) return false;
  if (!endings_) endings_ = endings;
  return endings == endings_;
}

}  // namespace hsarr::engine
