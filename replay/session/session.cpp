#include "replay/session/session.h"

#include <fmt/format.h>

#include "model/submission.h"
#include "replay/schedule/blame.h"
#include "replay/verify/verdict.h"

namespace hsarr::replay {

Session::Session(const Request& request, TraceReader& trace, const Survey& survey, const ReplayerEnd& engine)
    : engine_(engine), context_(request, trace, survey), events_(trace) {
  const RuntimeInfo runtime = survey_runtime(context_.runtime.caller());
  context_.result.runtime = runtime.path;
  context_.result.runtime_version = runtime.version;
}

Position Session::position() {
  const bool submits = has_event() && is_submission(event());
  return {context_.state.events(), submits ? operation_of(event()) : 0, context_.state.dispatches()};
}

void Session::step_to(uint64_t operation) {
  while (arrive() && (!is_submission(event()) || operation_of(event()) < operation)) pass();
  scheduler_.run_all_or_give_way();
}

// Does what the coming of the next event settles of the earlier ones. False if the replay goes no further.
bool Session::arrive() {
  if (!has_event()) return false;
  if (std::exchange(has_arrived_, true)) return !is_stopped_;
  shares_.advance_to(event());
  hostcalls_.advance_to(event());
  turns_.advance_to(event());
  peers_.await_turn_for(event(), scheduler_);
  for (const auto& postponed : turns_.take_checks(event())) check(postponed->getRoot<schema::Check>());
  if (context_.request.early_event == context_.state.events()) send_early_memory();
  is_stopped_ = stops_here();
  return !is_stopped_;
}

void Session::send_early_memory() {
  scheduler_.run_all_or_give_way();
  if (!is_still() || !turns_.is_settled()) return;
  for (const Range range : context_.request.early_memory) send_memory(range);
  context_.result.sent_early_memory = true;
}

bool Session::stops_here() {
  const Request& request = context_.request;
  if (!request.stop_before_event || context_.state.events() < *request.stop_before_event) return false;
  if (!request.passes_waits) return true;
  scheduler_.run_all_or_give_way();
  return !scheduler_.oldest_running();
}

void Session::pass() {
  follow_in_model([&](Event event) {
    reference_.take(event);
    overwrites_.before(event);
    // The work that the end of its queue cuts short must first get its chance to run, as unfinished work.
    const bool ends_work = event.isDestroyQueue() || event.isStop();
    if (!ends_work) context_.progress.apply(event);
    replay(event);
    if (ends_work) context_.progress.apply(event);
    overwrites_.after(event);
  });
}

Result Session::finish() {
  while (arrive()) pass();
  turns_.end_look();
  if (!context_.request.stop_before_event) peers_.await_end(scheduler_);
  scheduler_.finish();
  for (const auto& postponed : turns_.take_checks()) check(postponed->getRoot<schema::Check>());
  const Request& request = context_.request;
  for (const Range range : request.wanted_memory) send_memory(range);
  if (!request.stop_before_event) {
    if (auto hang = host_hang_.find(context_.survey, scheduler_.lanes())) throw Stop{Outcome::hang, *hang};
    reference_.before_release_of_all();
  }
  scheduler_.check_for_error();
  if (!request.stop_before_event) replacements_.note_if_unused();
  return conclude(std::nullopt);
}

Result Session::stopped_by(Stop stop) {
  // A fault makes later calls fail too, and is the real cause.
  if (error() && stop.outcome != Outcome::fault)
    return conclude(stop_for(*error(), scheduler_.lanes(), context_.state));
  if (stop.outcome == Outcome::hang && stop.failure.operation) {
    if (const std::optional<std::string> wait = host_hang_.describe_first()) stop.failure.message.add(*wait);
  }
  return conclude(stop);
}

Result Session::abandon(FunctionId stuck_in) {
  if (const GpuError* error = context_.runtime.error())
    return conclude(stop_for(*error, scheduler_.lanes(), context_.state));
  const std::string message =
      fmt::format("{} did not return within {} s", function_of(stuck_in).name, context_.request.timeout);
  context_.lookout.request_description();
  const ScheduledOperation* running = scheduler_.oldest_running();
  return conclude(Stop{Outcome::hang,
                       running ? running->failure(FindingKind::hang, message) : Finding{FindingKind::hang, message}});
}

Result Session::conclude(std::optional<Stop> stop) {
  overwrites_.conclude();
  audit_.conclude();
  context_.result.mendings = context_.request.mendings;
  context_.result.digest = checker_.digest();
  context_.result.sufficient_tolerances = checker_.sufficient_tolerances();
  context_.result.gpus = context_.machine.working_gpus();
  context_.result.began_with_first_gpu = context_.machine.began_with_first_gpu();
  context_.result.runtime_lacking = stop && stop->runtime_lacking;
  context_.result.dispatches += scheduler_.lanes().unreaped_dispatches();
  for (auto& [kernel, time] : kernel_times_) {
    context_.result.kernel_times.push_back({kernel, time.dispatches, time.seconds});
  }
  if (stop && !stop->failure.event) stop->failure.event = context_.state.events();
  const bool stuck_in_recording =
      stop && (!stop->failure.operation || context_.progress.is_unfinished(*stop->failure.operation));
  reference_.finish();
  const bool only_outputs_differ = !checker_.first_divergence() && checker_.first_other_output();
  if (only_outputs_differ) {
    context_.result.replacement->differs_from_reference = true;
    ++context_.result.checks_failed;
  }
  // The recorder misses a store that the kernel overwrites at once.
  const bool may_lack_store = stop && stop->outcome == Outcome::hang && !stuck_in_recording &&
                              scheduler_.waits_for_host() && !context_.request.allowed_supplies &&
                              context_.request.code_object.empty();
  give_verdict(context_,
               {.stop = std::move(stop),
                .divergence = only_outputs_differ ? checker_.first_other_output() : checker_.first_divergence(),
                .timing_mattered = contested_.timing_mattered() ||
                                   (context_.result.supplied_shared_pages && !context_.request.allowed_supplies) ||
                                   hostcalls_.fell_out_of_step() || may_lack_store,
                .stuck_in_recording = stuck_in_recording,
                .waits_for_outsider = peers_.may_wait_for_outsider(context_.lookout.polled()),
                .doubt = replacements_.first_left_out() ? replacements_.first_left_out() : checker_.first_undecided(),
                .outputs_uncompared = !reference_.covers_everything()});
  return context_.result;
}

}  // namespace hsarr::replay
