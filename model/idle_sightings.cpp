#include "model/idle_sightings.h"

#include <cstring>

#include "hsa/hip.h"

namespace hsarr {

void IdleSightings::apply(Event event) {
  if (event.isLoadCode() && !is_hip_) is_hip_ = holds_hips_kernels(event.getLoadCode());
  if (event.isObserve() && !event.hasCall()) begin_handler(event);
  const auto handling = handled_by_thread_.find(event.getThread());
  handling == handled_by_thread_.end() ? follow_program(event) : follow_handler(event, handling->second);
  if (event.isChangeSignal()) forget(event.getChangeSignal().getSignal());
  if (event.isDestroySignal()) forget(event.getDestroySignal());
  ++number_;
}

bool IdleSightings::holds_hips_kernels(schema::Code::Reader code) {
  const Bytes file = trace_.read(code.getFile());
  return !file.empty() && memmem(file.data(), file.size(), kHipKernelPrefix.data(), kHipKernelPrefix.size()) != nullptr;
}

void IdleSightings::begin_handler(Event event) {
  const uint64_t signal = handled_by_thread_[event.getThread()] = event.getObserve().getSignal();
  if (is_hip_ && !asked_about_.contains(signal)) runs_[signal] = {};
}

void IdleSightings::follow_handler(Event event, uint64_t signal) {
  const auto found = runs_.find(signal);
  if (found == runs_.end()) return;
  HandlerRun& run = found->second;
  if (event.isChangeSignal() || event.isPacket() || event.isCopy()) {
    runs_.erase(found);
    return;
  }
  if (event.isObserve()) run.sightings.push_back(number_);
  const Function* function = function_of(event);
  run.read_time |= function && function->id == FunctionId::hsa_amd_profiling_get_dispatch_time &&
                   arguments_of(event.getCall())[*function->position_of("signal")] == signal;
  judge(run);
}

void IdleSightings::follow_program(Event event) {
  if (event.isWait()) {
    for (const auto condition : event.getWait()) asked_about_.insert(condition.getSignal());
  }
  if (!event.isObserve()) return;
  asked_about_.insert(event.getObserve().getSignal());
  if (const auto found = runs_.find(event.getObserve().getSignal()); found != runs_.end()) {
    found->second.looked_at_later = true;
    judge(found->second);
  }
}

void IdleSightings::judge(HandlerRun& run) {
  if (!run.read_time || !run.looked_at_later) return;
  idle_.insert(run.sightings.begin(), run.sightings.end());
  run.sightings.clear();
}

void IdleSightings::forget(uint64_t signal) {
  runs_.erase(signal);
  asked_about_.erase(signal);
}

std::unordered_set<uint64_t> idle_sightings(TraceReader& trace) {
  IdleSightings sightings(trace);
  for (const Event event : trace.events()) sightings.apply(event);
  return sightings.found();
}

}  // namespace hsarr
