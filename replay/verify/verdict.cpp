#include "replay/verify/verdict.h"

#include <fmt/core.h>

#include <cstring>

#include "base/debug_log.h"

namespace hsarr::replay {
namespace {

using RecordedKind = schema::Failure::Kind;

bool is_recorded_failure(const RecordedFailure& recorded, const GpuError& error) {
  if (!error.is_memory_fault) return recorded.kind == RecordedKind::QUEUE_ERROR && recorded.code == error.status;
  return recorded.kind == RecordedKind::MEMORY_FAULT && recorded.address / kPageSize == error.address / kPageSize;
}

std::string describe(const RecordedFailure& recorded) {
  if (recorded.kind == RecordedKind::MEMORY_FAULT) return fmt::format("a memory fault at {:#x}", recorded.address);
  return recorded.kind == RecordedKind::QUEUE_ERROR ? "the queue error " + status_name(recorded.code)
                                                    : "a hardware exception";
}

// With XNACK the program's plain memory was there for its kernels, and here it is not.
bool lacked_plain_memory(const Context& context) {
  const Survey& survey = context.survey;
  const Finding& failure = *context.result.failure;
  const bool faulted_then = survey.failure && survey.failure->kind == RecordedKind::MEMORY_FAULT;
  return survey.has_xnack && !faulted_then && failure.kind == FindingKind::memory_fault && failure.address &&
         !context.state.buffer_at(*failure.address);
}

// What the trace lacks that the failure may be due to, or nothing.
std::string excuse_for(const Context& context, const Evidence& evidence) {
  const Result& result = context.result;
  const std::string& unseen = context.job.outsiders.empty() ? context.survey.unseen : context.job.outsiders;
  if (result.outcome == Outcome::hang && evidence.waits_for_outsider && !evidence.timing_mattered) {
    return "The work waits for memory that it shares with a peer, and needs that peer's trace too.";
  }
  if (result.outcome != Outcome::fault) {
    return evidence.timing_mattered ? "The trace depends on timing: the host and a running kernel exchanged data, and "
                                      "the recorder did not see every step."
                                    : unseen;
  }
  if (lacked_plain_memory(context)) {
    return "The program ran with XNACK, which lets the GPU use plain host memory, and such memory is not in the trace. "
           "To record it, take it from hipMallocManaged or hipHostMalloc, or pass it to hipHostRegister.";
  }
  return context.survey.failure ? "" : unseen;
}

// A failure proves nothing when the trace lacks part of what the work depended on.
void excuse(Context& context, const Evidence& evidence) {
  Result& result = context.result;
  const bool excusable = result.outcome == Outcome::diverged || result.outcome == Outcome::fault ||
                         (result.outcome == Outcome::hang && (!result.reproduced || evidence.waits_for_outsider));
  if (!excusable || result.failure->kind == FindingKind::status) return;
  const std::string reason = excuse_for(context, evidence);
  if (reason.empty() || result.outcome == Outcome::fault) {
    for (const std::string& remark : context.survey.remarks) context.note(remark);
  }
  if (reason.empty()) return;
  const bool is_timing = evidence.timing_mattered && result.outcome != Outcome::fault;
  result.outcome = Outcome::unsupported;
  result.reproduced = false;
  result.failure->kind = is_timing ? FindingKind::timing_dependent : FindingKind::unsupported;
  result.failure->message = result.failure->message.after(reason + " So this proves nothing: ");
}

// Work that is still waiting where the trace breaks off may have been released by what is missing.
bool waits_at_the_break(const Context& context, const Evidence& evidence) {
  return evidence.stop && evidence.stop->outcome == Outcome::hang && evidence.stuck_in_recording &&
         context.trace.partial() && context.survey.ending == schema::End::How::LOST &&
         context.state.events() == context.survey.events;
}

// Some runtimes now and then lose a fault. The program then waits for the work that faulted, until it is ended.
bool explains_recorded_hang(const Context& context, const Evidence& evidence) {
  const Survey& survey = context.survey;
  return evidence.stop && evidence.stop->submitted && evidence.stuck_in_recording && survey.was_interrupted() &&
         !context.trace.partial() && context.request.code_object.empty() &&
         survey.end_time - *evidence.stop->submitted >= kStuckMicroseconds;
}

}  // namespace

void give_verdict(Context& context, Evidence evidence) {
  Result& result = context.result;
  const Survey& survey = context.survey;
  if (waits_at_the_break(context, evidence)) {
    context.note(fmt::format("Where the trace breaks off, {}.", evidence.stop->failure.message));
    evidence.stop.reset();
  }
  // A fault outranks a hang, and a hang a divergence.
  const bool stop_wins = evidence.stop && !(evidence.stop->outcome == Outcome::diverged && evidence.divergence);
  if (stop_wins) {
    result.outcome = evidence.stop->outcome;
    result.failure = evidence.stop->failure;
    if (evidence.divergence) context.note(fmt::format("Before that, {}.", evidence.divergence->message));
  } else if (evidence.divergence) {
    result.outcome = Outcome::diverged;
    result.failure = evidence.divergence;
  } else if (evidence.doubt) {
    result.outcome = Outcome::unsupported;
    result.failure = evidence.doubt;
  } else {
    context.trace.verify_contents();  // A replay that agrees never reads the expected bytes.
    const bool verified = result.checks_passed != 0 && !context.trace.partial() && !evidence.outputs_uncompared;
    result.outcome = verified ? Outcome::match : Outcome::unverified;
    if (evidence.outputs_uncompared) {
      context.note("The original kernels do not get to the end, so the last outputs have nothing to be compared with.");
    }
  }
  result.partial = context.trace.partial() && !context.request.stop_before_event;

  if (const GpuError* error = context.runtime.error(); error && survey.failure) {
    result.reproduced = is_recorded_failure(*survey.failure, *error);
    const bool both_faulted = error->is_memory_fault && survey.failure->kind == RecordedKind::MEMORY_FAULT;
    if (!result.reproduced && both_faulted && evidence.stuck_in_recording)
      result.recorded_fault = survey.failure->address;
  }
  if (result.outcome == Outcome::hang) result.reproduced = evidence.stuck_in_recording && survey.was_interrupted();
  result.reproduced |= explains_recorded_hang(context, evidence);
  excuse(context, evidence);
  if (!context.job.missing.empty() && result.outcome != Outcome::fault) {
    result.outcome = Outcome::unsupported;
    result.failure = unsupported(context.job.missing).failure;
    result.reproduced = false;
  }
  if (result.outcome == Outcome::fault && explains_recorded_hang(context, evidence)) {
    context.note(
        "The recorded program hung, and this fault is why: the work never finished there either, and the runtime did "
        "not report the fault.");
  }

  if (survey.failure && !result.reproduced && !result.recorded_fault && !context.request.stop_before_event) {
    context.note(
        fmt::format("The recording ended in {}, which this replay did not bring back.", describe(*survey.failure)));
  }
  if (survey.crashed_on_host()) {
    context.note(fmt::format("The recorded program died on the host, of signal {} ({}), with no failure on the GPU.",
                             survey.ending_code, strsignal(static_cast<int>(survey.ending_code))));
  }
  if (result.supplied_bytes != 0) {
    context.note(fmt::format("{} bytes were taken from the trace as the host's, which {}.", result.supplied_bytes,
                             result.doubts.overwrote
                                 ? "overwrote what kernels had written before any call showed their end"
                                 : "wrote them while kernels were in flight"));
  }
  if (const std::string shortfall = context.trace.shortfall(); !shortfall.empty()) {
    context.note(fmt::format("The trace is incomplete ({}).", shortfall));
  }
  debug_log("replay: the outcome is {} after {} events and {} dispatches; {} checks passed, and {} failed",
            name(result.outcome), context.state.events(), result.dispatches, result.checks_passed,
            result.checks_failed);
  // The message of a divergence shows the program's data.
  if (result.failure) {
    debug_log("replay: the failure is of kind {}, at event {}: {}", name(result.failure->kind),
              result.failure->event.value_or(0),
              result.failure->values.empty() ? result.failure->message.text() : "results differ");
  }
}

}  // namespace hsarr::replay
