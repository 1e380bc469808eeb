#include "engine/replay/doubts.h"

#include <fmt/core.h>

#include "analysis/decode/packets.h"
#include "analysis/wording.h"
#include "emulator/report.h"
#include "hsa/kernel_names.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

// What the emulator or a good runtime shows: nothing, that the bytes were the host's, or that a kernel owed them.
struct DoubtRuling {
  bool is_given = false;
  std::optional<Finding> failure;
  std::vector<Supply> hosts;  // The supplies that are known to be the host's.
};

uint64_t doubted_bytes(const replay::Result& result) { return result.doubts.bytes + result.doubts.unreached_bytes; }

std::string not_computed(const replay::Result& result) {
  if (doubted_bytes(result) == 0) return "the recording has other results from " + result.doubts.place + " on";
  return fmt::format("this replay did not compute {} that the recording has, from {} on",
                     analysis::counted(doubted_bytes(result), "byte"), result.doubts.place);
}

// `failure` says what was wrong in the end.
Finding blame_dispatch(const std::string& path, uint64_t operation, std::string_view mishap, Finding failure) {
  failure.operation = operation;
  failure.exact = true;
  TraceReader trace(path);
  TraceState state(trace);
  walk(trace, state, [&](Event event) {
    if (!state.is_dispatch(event) || event.getPacket().getOperation() != operation) return;
    failure.dispatch = state.dispatches();
    failure.event = state.events();
    failure.kernel = state.kernel_name(packet_of(event.getPacket()).dispatch().kernel_object);
    if (const Buffer* buffer = state.buffer_at(failure.address.value_or(0))) failure.buffer = buffer->range.begin;
  });
  failure.message = failure.message.after(
      fmt::format("dispatch {} ({}) {}, and ", failure.dispatch.value_or(0), shown_name(failure.kernel), mishap));
  return failure;
}

// What became of a dispatch between the replayer and the GPU, or nothing.
std::string_view mishap_of(const Receipt& sent, const std::vector<Receipt>& received) {
  const auto agree = [](uint64_t one, uint64_t other) { return one == 0 || other == 0 || one == other; };
  const auto all_agree = [&](const std::vector<uint64_t>& ours, const std::vector<uint64_t>& theirs) {
    return ours.empty() || std::ranges::equal(ours, theirs, agree);
  };
  if (received.size() != 1) return received.empty() ? "never reached the GPU" : "ran more than once";
  if (sent.packet != received[0].packet) return "reached the GPU with another packet than was submitted";
  if (!agree(sent.arguments, received[0].arguments)) return "reached the GPU with other arguments than were submitted";
  if (!all_agree(sent.before, received[0].before)) return "found other bytes in host memory than it was given";
  return all_agree(sent.after, received[0].after) ? "" : "left other bytes in host memory than the host then found";
}

// A replay in which the replayer and the emulated GPU both write receipts.
struct Audited {
  replay::Result result;
  std::optional<Finding> harm;  // To the first dispatch whose two receipts differ.
};

Audited audit(const ReplayRunner& runner, const replay::Request& request, const Finding& symptom) {
  emulator::Settings settings = runner.device().settings();
  settings.probes = request.probes;
  ReplayOutput output = runner.run(request, settings);
  Audited audited{std::move(output.result)};

  std::map<uint64_t, std::vector<Receipt>> received;
  for (emulator::Record& record : output.records) {
    if (auto* receipt = std::get_if<Receipt>(&record)) received[receipt->correlation].push_back(std::move(*receipt));
  }
  for (const Receipt& sent : audited.result.receipts) {
    const std::string_view mishap = mishap_of(sent, received[sent.correlation]);
    if (mishap.empty()) continue;
    audited.harm = blame_dispatch(request.trace, sent.correlation, mishap, symptom);
    break;
  }
  return audited;
}

bool is_excused_difference(const replay::Result& result) {
  if (!result.failure || result.failure->values.empty()) return false;
  return result.failure->kind == FindingKind::timing_dependent ||
         (result.failure->kind == FindingKind::unsupported && result.has_uncompared);
}

// Timing, or a kernel that strayed, excuses a difference only if every dispatch reached the GPU as it was submitted.
void test_excuse(const ReplayRunner& runner, replay::Request request, replay::Result& result) {
  request.probes.emplace();
  TraceReader trace(request.trace);
  TraceState state(trace);
  walk(trace, state, [&](Event event) {
    if (!state.is_dispatch(event)) return;
    const auto packet = event.getPacket();
    (*request.probes)[packet.getOperation()] = {{packet_of(packet).kernarg_address(), packet.getKernargs().size()}};
  });
  const Finding& excused = *result.failure;
  const Finding symptom{.kind = FindingKind::divergence,
                        .message = "results differ: " + excused.values,
                        .address = excused.address,
                        .values = excused.values};
  if (std::optional<Finding> harm = audit(runner, request, symptom).harm) {
    result.outcome = replay::Outcome::diverged;
    result.failure = std::move(harm);
  }
}

// If every dispatch ran as it was submitted, and its results reached the host unchanged, then bytes that no dispatch
// wrote are the host's.
DoubtRuling ask_emulator(const ReplayRunner& runner, replay::Request request, const replay::Result& result) {
  request.probes = result.doubts.probes;
  request.check_copies = !result.doubts.timed && request.schedule == replay::Schedule::serial;
  const auto [second, harm] =
      audit(runner, request,
            {.kind = FindingKind::divergence, .message = not_computed(result), .address = result.doubts.address});
  if (harm) return {true, harm};
  if (second.outcome == replay::Outcome::diverged) return {true, second.failure};
  if (second.failure) return {};
  if (result.doubts.timed || doubted_bytes(second) >= doubted_bytes(result)) return {true};
  return {true, Finding{.kind = FindingKind::divergence,
                        .message = not_computed(result) + ", and a second one computed some of them",
                        .address = result.doubts.address}};
}

DoubtRuling ask_good_runtime(const ReplayRunner& good_runtime, replay::Request request, const replay::Result& result) {
  request.list_supplies = true;
  replay::Result good = good_runtime.run(request);
  if (good.failure) return {};
  if (doubted_bytes(good) >= doubted_bytes(result)) return {true};
  if (result.doubts.timed) return {};
  return {true,
          Finding{.kind = FindingKind::divergence,
                  .message = not_computed(result) + ", and the good runtime computes some of them",
                  .address = result.doubts.address},
          std::move(good.supplies)};
}

// The checks and the digest are made again without the bytes that were owed, unless a kernel would wait for some.
void mark_as_diverged(const ReplayRunner& runner, replay::Request request, DoubtRuling ruling, replay::Result& result) {
  if (!result.doubts.timed) {
    request.allowed_supplies = result.supplies = std::move(ruling.hosts);
    const replay::Result strict = runner.run(request);
    if (strict.outcome == replay::Outcome::diverged) {
      result.checks_passed = strict.checks_passed;
      result.checks_failed = strict.checks_failed;
      result.digest = strict.digest;
      result.supplied_bytes = strict.supplied_bytes;
      result.notes = strict.notes;
    }
  }
  result.outcome = replay::Outcome::diverged;
  result.checks_failed = std::max<uint64_t>(result.checks_failed, 1);
  result.failure = std::move(ruling.failure);
}

}  // namespace

std::unique_ptr<ReplayRunner> runner_under(const std::filesystem::path& runtime, const replay::Request& request,
                                           DeviceOptions options) {
  options.runtime = runtime;
  return runtime.empty() ? nullptr : std::make_unique<ReplayRunner>(request, options);
}

void settle_doubts(const ReplayRunner& runner, const replay::Request& request, const Witnesses& witnesses,
                   replay::Result& result) {
  if (!request.wanted_memory.empty()) return;
  const replay::Request bare = bare_request(request);
  const bool is_emulated = runner.device().kind() == DeviceKind::emulator;
  if (is_emulated && is_excused_difference(result)) test_excuse(runner, bare, result);
  if (result.failure || result.doubts.place.empty()) return;
  DoubtRuling ruling = witnesses.good_runtime && doubted_bytes(result) != 0
                           ? ask_good_runtime(*witnesses.good_runtime, bare, result)
                           : DoubtRuling();
  if (!ruling.failure && is_emulated) {
    if (DoubtRuling emulators = ask_emulator(runner, bare, result); emulators.is_given) ruling = std::move(emulators);
  }
  const bool is_as_before = uncomputed_bytes(result) <= witnesses.uncomputed_in_baseline;

  if (ruling.failure) {
    mark_as_diverged(runner, bare, std::move(ruling), result);
  } else if (result.doubts.guessed) {
    result.outcome = replay::Outcome::unsupported;
    result.failure = {.kind = FindingKind::timing_dependent,
                      .message = fmt::format("results differ at {}, but the host may have overwritten them before the "
                                             "recorder saw them; record with --checkpoints to tell",
                                             result.doubts.place),
                      .address = result.doubts.address};
  } else if (!ruling.is_given && !is_as_before && result.doubts.bytes != 0) {
    result.outcome = replay::Outcome::unverified;
    result.notes.push_back(fmt::format("The replay is not verified: {}.", describe_doubts(result.doubts)));
    return;
  }
  result.doubts = {.differing_bytes = result.doubts.differing_bytes};
}

std::string describe_doubts(const replay::Doubts& doubts) {
  return fmt::format(
      "no kernel computed {} that the recording has, from {} on, and either the host wrote them or a kernel failed to; "
      "to tell, give --good-runtime, test with a --baseline from a stack that works, or record with --checkpoints",
      analysis::counted(doubts.bytes, "byte"), doubts.place);
}

}  // namespace hsarr::engine
