#include "engine/reduction/failure_test.h"

#include <fmt/format.h>

#include "analysis/wording.h"
#include "engine/reduction/shortcut.h"
#include "engine/replay/report.h"
#include "engine/replay/variation.h"
#include "hsarr/error.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;
using replay::Outcome;

constexpr double kTimeoutForHang = 10;  // Seconds. Each trial that works for ever takes so long.
constexpr double kTimeoutForCommand = 600;
constexpr unsigned kRetriesIfFlaky = 2;
constexpr Seconds kWorthSaving(0.1);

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

FailureTest::FailureTest(Paths traces, const ReductionOptions& options, const FailureCriteria& criteria,
                         const ReplayRunner& runner)
    : traces_(std::move(traces)),
      options_(options),
      criteria_(criteria),
      runner_(runner),
      timeout_(criteria.timeout ? *criteria.timeout : default_timeout(traces_.front())) {
  const bool deterministic = runner.device().kind() == DeviceKind::emulator &&
                             runner.device().settings().threads == 1 && criteria.test.empty();
  retries_ = criteria.retries.value_or(deterministic ? 0 : kRetriesIfFlaky);
  if (!criteria.against.empty()) {
    DeviceOptions other = options.device;
    other.runtime = criteria.against;
    other_runtime_.emplace(request_for(traces_), other);
  }
  const auto start = std::chrono::steady_clock::now();
  for (unsigned attempt = 0; !learn(); ++attempt) {
    if (attempt == retries_) throw Error(fmt::format("{} does not fail: {}", options.trace.string(), description_));
  }
  const bool is_slow = std::chrono::steady_clock::now() - start > 4 * kWorthSaving;
  if (is_slow && deterministic && retries_ == 0 && traces_.size() == 1 && !criteria.checks.any())
    head_starts_ = std::make_unique<HeadStarts>(kWorthSaving);
}

// Leaves in the description how the trace fails, or why not.
bool FailureTest::learn() {
  if (!criteria_.test.empty()) {
    const bool satisfied = satisfies_command(traces_);
    description_ =
        satisfied ? "the --test command succeeds" : "the --test command must exit with 0 for it, and does not";
    if (!satisfied) return false;
  }
  Requests ranks = ranks_of(request_for(traces_));
  for (replay::Request& rank : ranks) rank.list_supplies = rank.lists_shared_uses = true;
  ++replays_;
  clues_.assign(ranks.size(), {.needs_checks = !criteria_.test.empty() || other_runtime_});
  if (ranks.size() == 1 && !clues_[0].needs_checks && !criteria_.checks.any() && criteria_.value.empty()) {
    Shortcut shortcut = find_shortcut(runner_, request_for(traces_));
    replays_ += shortcut.replays;
    clues_[0].left_out = ranks[0].left_out = std::move(shortcut.left_out);
  }
  InvestigationOptions asked{.checks = criteria_.checks};
  if (options_.dependencies == Dependencies::accesses) {
    asked.on_accesses = [&](size_t place, uint64_t operation, const analysis::KernelAccesses& accesses) {
      clues_[place].footprints[operation] = footprint_of(accesses);
    };
  }
  const replay::Result result = examine(focus_on(std::move(ranks), 0), asked);
  learn_clues(result);
  if (!criteria_.value.empty()) learn_value(result);
  if (!criteria_.test.empty() || !criteria_.value.empty()) return true;
  if (other_runtime_) {
    const bool differs = differs_on_other_runtime(traces_, result);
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
  signature_ = signature_of(*failure, result);
  description_ = failure->message.text();
  learn_culprits(*failure, result);
  return true;
}

void FailureTest::learn_clues(const replay::Result& whole) {
  const Job job = Job::of(traces_);
  for (size_t place = 0; place < clues_.size(); ++place) {
    analysis::Clues& clues = clues_[place];
    clues.supplies = supplies_of(part_of(whole, place));
    std::ranges::copy_if(job.ranks()[place].shares, std::back_inserter(clues.shared_pages), [&](const Share& share) {
      return share.kind == Share::Kind::HOST_FILE && job.is_joined(share.object);
    });
    for (const replay::SharedUse& use : part_of(whole, place).shared_uses) {
      const auto holds_it = [&](const Share& share) { return share.local.contains(use.bytes); };
      if (use.operation == 0 && std::ranges::any_of(clues.shared_pages, holds_it))
        clues.supplies[use.event].add(use.bytes);
    }
  }
}

void FailureTest::learn_culprits(const Finding& failure, const replay::Result& whole) {
  // An unwritten value is found only where it is used, which may be where the host looks at it.
  const bool is_uninit = failure.kind == FindingKind::uninit;
  for (size_t place = 0; place < clues_.size(); ++place) {
    const std::optional<uint32_t> rank = part_of(whole, place).rank;
    clues_[place].needs_checks = is_uninit;
    // Missing workgroups would leave bytes unwritten, and others waiting.
    clues_[place].shrinks_grids = clues_.size() == 1 && !is_uninit && failure.kind != FindingKind::hang;
    if (rank == failure.rank && failure.operation) {
      clues_[place].culprit = is_uninit ? std::max(failure.event, failure.detail.other_event) : failure.event;
    } else if (rank && rank == failure.detail.other_rank) {
      clues_[place].culprit = failure.detail.other_event;
    }
  }
}

// As the bytes are when their buffer goes, or else before the failure, or at the end.
void FailureTest::learn_value(const replay::Result& whole) {
  const Range bytes = criteria_.value;
  const uint64_t limit = stopped_early(whole) ? whole.failure->event.value_or(0) : UINT64_MAX;
  TraceReader trace(traces_.front());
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
  replay::Request request = request_for(traces_);
  request.stop_before_event = last;
  request.wanted_memory = {bytes};
  File memory;
  ++replays_;
  const replay::Result result = investigate(runner_, request, {.memory = &memory});
  clues_.front().value = {*last, bytes.begin, Bytes(bytes.size())};
  if (!memory.read_at(0, clues_.front().value->bytes))
    throw Error(fmt::format("the replay does not get as far as those bytes: {}", outcome_text(result)));
}

replay::Result FailureTest::examine(const replay::Request& request, const InvestigationOptions& asked) const {
  replay::Result result = investigate(runner_, request, asked);
  if (result.recorded_fault && runner_.device().kind() == DeviceKind::emulator)
    allow_for_variation(request, options_.device, result);
  return result;
}

bool FailureTest::fails(const Paths& traces) const {
  if (!criteria_.test.empty()) return satisfies_command(traces);
  ++replays_;
  const replay::Result result =
      examine(request_for(traces), {.checks = criteria_.checks, .head_starts = head_starts_.get()});
  if (other_runtime_) return differs_on_other_runtime(traces, result);
  if (clues_.front().value) return !result.failure && result.checks_failed == 0;
  const auto is_same = [&](const Finding& failure) { return signature_of(failure, result) == signature_; };
  return (result.failure && is_same(*result.failure)) || std::ranges::any_of(result.findings, is_same);
}

bool FailureTest::confirm(const Paths& best) {
  const std::unique_ptr<HeadStarts> used = std::move(head_starts_);
  return !used || used->taken() == 0 || fails(best);
}

FailureTest::Signature FailureTest::signature_of(const Finding& failure, const replay::Result& whole) const {
  // Waves that hang are caught anywhere in their loop.
  const Site site = failure.kind == FindingKind::hang ? Site() : failure.detail.site.value_or(Site());
  // A GPU's waves come in any order, so the same overrun may fault on another page.
  const bool is_emulated = runner_.device().kind() == DeviceKind::emulator;
  const uint64_t page = is_emulated ? failure.address.value_or(0) / kPageSize : 0;
  const Detail& detail = failure.detail;
  const auto peer = std::ranges::find(whole.ranks, detail.other_rank, &replay::Result::rank);
  const bool peer_waits = failure.kind == FindingKind::hang && peer != whole.ranks.end() && peer->failure;
  return {failure.kind,
          failure.operation,
          page,
          {site.kernel_offset, site.workgroup, site.thread},
          failure.rank,
          detail.other_rank,
          detail.poll,
          peer_waits ? peer->failure->operation : std::nullopt,
          is_emulated && whole.recorded_fault && whole.reproduced};
}

replay::Request FailureTest::request_for(const Paths& traces) const {
  return join({.trace = traces.front(), .timeout = timeout_}, {{traces.begin() + 1, traces.end()}});
}

bool FailureTest::satisfies_command(const Paths& traces) const {
  const std::string& test = criteria_.test;
  const bool names_traces = test.find("$1") != std::string::npos || test.find("$@") != std::string::npos;
  Command command{.arguments = {"sh", "-c", names_traces ? test : test + " \"$@\"", "sh"}, .capture_output = true};
  for (const fs::path& trace : traces) command.arguments.push_back(fs::absolute(trace));
  command.timeout = Seconds(criteria_.timeout.value_or(kTimeoutForCommand));
  ++replays_;
  return run(command).status == 0;
}

bool FailureTest::differs_on_other_runtime(const Paths& traces, const replay::Result& here) const {
  ++replays_;
  const replay::Result there = investigate(*other_runtime_, request_for(traces));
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
