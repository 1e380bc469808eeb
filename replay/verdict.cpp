#include "replay/verdict.h"

#include <fmt/core.h>

#include <cstring>

namespace hsarr::replay {
namespace {

using FailureKind = schema::Failure::Kind;

bool is_recorded_failure(const RecordedFailure& recorded, const GpuError& error) {
  if (!error.is_memory_fault) return recorded.kind == FailureKind::QUEUE_ERROR && recorded.code == error.status;
  return recorded.kind == FailureKind::MEMORY_FAULT && recorded.address / kPageSize == error.address / kPageSize;
}

std::string describe(const RecordedFailure& recorded) {
  if (recorded.kind == FailureKind::MEMORY_FAULT) return fmt::format("a memory fault at {:#x}", recorded.address);
  return recorded.kind == FailureKind::QUEUE_ERROR ? "the queue error " + status_name(recorded.code)
                                                   : "a hardware exception";
}

// A difference proves nothing when the trace lacks part of what the work depended on.
void excuse(Context& context, const Evidence& evidence) {
  Result& result = context.result;
  const bool excusable = result.outcome == Outcome::diverged ||
                         (result.outcome == Outcome::hang && !result.reproduced) ||
                         (result.outcome == Outcome::hang && evidence.timing_mattered);
  if (result.outcome == Outcome::fault) {
    for (const std::string& remark : context.survey.remarks) context.note(remark);
  }
  if (!excusable || result.failure->kind == "status") return;
  if (!evidence.timing_mattered && context.survey.unseen.empty()) {
    for (const std::string& remark : context.survey.remarks) context.note(remark);
    return;
  }
  result.outcome = Outcome::unsupported;
  result.reproduced = false;
  result.failure->kind = evidence.timing_mattered ? "timing_dependent" : "unsupported";
  const std::string reason = evidence.timing_mattered
                                 ? "The trace depends on timing: the host and a running kernel exchanged data, and the "
                                   "recorder did not see every step."
                                 : context.survey.unseen;
  result.failure->message = fmt::format("{} So this proves nothing: {}", reason, result.failure->message);
}

}  // namespace

void give_verdict(Context& context, Evidence evidence) {
  Result& result = context.result;
  const Survey& survey = context.survey;
  // A fault outranks a hang, and a hang a divergence.
  const bool stop_wins = evidence.stop && !(evidence.stop->outcome == Outcome::diverged && evidence.divergence);
  if (stop_wins) {
    result.outcome = evidence.stop->outcome;
    result.failure = evidence.stop->failure;
    if (evidence.divergence) context.note("Before that, " + evidence.divergence->message + ".");
  } else if (evidence.divergence) {
    result.outcome = Outcome::diverged;
    result.failure = evidence.divergence;
  } else {
    context.trace.verify_contents();  // A replay that agrees never reads the expected bytes.
    const bool verified = result.checks_passed != 0 && context.trace.damage().empty();
    result.outcome = verified ? Outcome::match : Outcome::unverified;
  }

  if (const GpuError* error = context.runtime.error(); error && survey.failure) {
    result.reproduced = is_recorded_failure(*survey.failure, *error);
  }
  if (result.outcome == Outcome::hang) result.reproduced = evidence.stuck_in_recording && survey.was_interrupted();
  excuse(context, evidence);

  if (survey.failure && !result.reproduced && !context.request.stop_before_event) {
    context.note(
        fmt::format("The recording ended in {}, which this replay did not bring back.", describe(*survey.failure)));
  }
  if (survey.crashed_on_host()) {
    context.note(fmt::format("The recorded program died on the host, of signal {} ({}), with no failure on the GPU.",
                             survey.ending_code, strsignal(static_cast<int>(survey.ending_code))));
  }
  if (result.supplied_bytes != 0) {
    context.note(
        fmt::format("{} bytes were taken from the trace, not computed: they changed while a kernel could have "
                    "written them, and none did here.",
                    result.supplied_bytes));
  }
  if (const std::string shortfall = context.trace.shortfall(); !shortfall.empty()) {
    context.note(fmt::format("The trace is incomplete ({}).", shortfall));
  }
}

}  // namespace hsarr::replay
