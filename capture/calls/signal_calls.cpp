// Signals: their lives, the host's changes to them, and what the host learns from them.

#include <hsa/amd_hsa_signal.h>

#include "capture/calls/descriptors.h"
#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

using How = schema::SignalChange::How;

struct Condition {
  uint64_t signal;
  uint32_t condition;
  int64_t value;
};

void describe_observation(Builder event, uint64_t signal, int64_t value, bool timed_out = false) {
  auto observation = event.initObserve();
  observation.setSignal(signal);
  observation.setValue(value);
  observation.setTimedOut(timed_out);
}

// True if the signal is a doorbell of a GPU's queue, which takes the call.
bool ring_doorbell(Recording& recording, Call& call, std::shared_ptr<ProxyQueue>& needs_checkpoints) {
  ProxyQueue* queue = recording.objects.find_queue(call[0], &ProxyQueue::doorbell);
  if (!queue) return false;
  call.answer(0);
  recording.attempt([&] { recording.log.add(call); });
  queue->ring(static_cast<int64_t>(call[1]));
  if (recording.log.settings().checkpoints) {
    needs_checkpoints = queue->shared_from_this();
  } else {
    pass_packets_on(recording, *queue);
  }
  return true;
}

bool is_hardware_doorbell(uint64_t signal) {
  const auto kind = read_array<amd_signal_kind64_t>(signal, 1);
  return !kind.empty() && (kind[0] == AMD_SIGNAL_KIND_DOORBELL || kind[0] == AMD_SIGNAL_KIND_LEGACY_DOORBELL);
}

void describe_signal(Builder event, uint64_t handle, uint64_t attributes) {
  auto signal = event.initCreateSignal();
  signal.setHandle(handle);
  signal.setValue(signal_value(handle));
  signal.setAttributes(attributes);
}

void log_change(Recording& recording, Call& call, How how) {
  const uint64_t signal = call[0];
  Objects& objects = recording.objects;
  if (!objects.signals.contains(signal) && is_hardware_doorbell(signal)) return note_unknown_queue(recording);
  if (recording.work.completes_on(signal) || recording.work.waits_on(signal)) recording.poll();
  recording.scan_pointed_signals();
  // A kernel may be watching a signal that has a value pointer.
  if (recording.work.waits_on(signal) || objects.pointed_signals.contains(signal)) recording.memory.save_inputs_again();
  if (const auto soft = objects.soft_queues_by_doorbell.find(signal); soft != objects.soft_queues_by_doorbell.end()) {
    record_soft_packets(recording, soft->second, static_cast<int64_t>(call["value"]));
  }

  const bool returns = call.function().result->size != 0;
  recording.log.add(call, returns ? Phase::ENTERED : Phase::WHOLE, [&](Builder event) {
    auto change = event.initChangeSignal();
    change.setSignal(signal);
    change.setHow(how);
    change.setValue(static_cast<int64_t>(call["value"]));
    change.setExpected(static_cast<int64_t>(call["expected"]));
    recording.work.signal_will_change(change);
    const auto pointed = objects.pointed_signals.find(signal);
    if (pointed != objects.pointed_signals.end()) pointed->second = value_after(change, pointed->second);
  });
  // It cannot block, and under the lock the changes of several threads happen in the order of the log.
  call.forward();
  if (!returns) return;
  recording.poll();
  recording.log.add(call, Phase::RETURNED,
                    [&](Builder event) { describe_observation(event, signal, static_cast<int64_t>(call.result())); });
}

std::vector<Condition> conditions_of(Recorder& recorder, const Call& call) {
  const Action action = call.function().action;
  if (action == Action::signal_wait) return {{call[0], static_cast<uint32_t>(call[1]), static_cast<int64_t>(call[2])}};

  const bool grouped = action == Action::group_wait;
  std::vector<uint64_t> signals;
  if (grouped) signals = recorder.locked([&](Recording& recording) { return recording.objects.groups[call[0]]; });
  for_each_word(call.data("signals"), 8, [&](uint64_t signal, size_t) { signals.push_back(signal); });
  std::vector<Condition> conditions;
  conditions.reserve(signals.size());
  for (size_t i = 0; i < signals.size(); ++i) {
    conditions.push_back({signals[i], call.pointee<uint32_t>(grouped ? "conditions" : "conds", i),
                          call.pointee<int64_t>(grouped ? "compare_values" : "values", i)});
  }
  return conditions;
}

void log_wait_entry(Recording& recording, const Call& call, const std::vector<Condition>& conditions) {
  for (const auto& queue : recording.objects.queues) {
    if (!recording.log.settings().checkpoints) pass_packets_on(recording, *queue);
    const uint64_t count = queue->unrung_packets();
    if (count == 0 || queue->next_packet()) continue;
    recording.log.add([&](Builder event) {
      auto unrung = event.initUnrung();
      unrung.setQueue(queue->handle());
      unrung.setFirstIndex(queue->next_index());
      unrung.setCount(count);
    });
  }
  recording.scan_pointed_signals();
  if (recording.work.size() != 0) recording.memory.bar().close_all();
  recording.log.add(call, Phase::ENTERED, [&](Builder event) {
    auto list = event.initWait(conditions.size());
    for (size_t i = 0; i < conditions.size(); ++i) {
      list[i].setSignal(conditions[i].signal);
      list[i].setCondition(conditions[i].condition);
      list[i].setValue(conditions[i].value);
    }
  });
}

void log_wait_result(Recording& recording, const Call& call, const std::vector<Condition>& conditions) {
  const auto seen = [&](Builder event, size_t index, int64_t value) {
    const Condition& wanted = conditions[index];
    describe_observation(event, wanted.signal, value, !condition_holds(wanted.condition, value, wanted.value));
  };
  const Action action = call.function().action;
  if (action == Action::wait_all && call.result() == 0) {
    for (size_t i = 0; i < conditions.size(); ++i) {
      if (!recording.objects.signals.contains(conditions[i].signal)) continue;
      recording.log.add_by_thread([&](Builder event) { seen(event, i, signal_value(conditions[i].signal)); });
    }
  }
  recording.log.add(call, Phase::RETURNED, [&](Builder event) {
    if (action == Action::signal_wait) {
      seen(event, 0, static_cast<int64_t>(call.result()));
    } else if (action == Action::group_wait && call.succeeded()) {
      describe_observation(event, call.pointee("signal"), call.pointee<int64_t>("value"));
    } else if (action == Action::wait_any && call.result() < conditions.size()) {
      const uint64_t signal = conditions[call.result()].signal;
      const bool given = call["satisfying_value"] != 0 || !recording.objects.signals.contains(signal);
      describe_observation(event, signal, given ? call.pointee<int64_t>("satisfying_value") : signal_value(signal));
    } else if (call.result() != 0) {
      describe_observation(event, 0, 0, true);
    }
  });
}

struct Handler {
  Recorder& recorder;
  uint64_t signal;
  bool (*function)(int64_t value, void* argument);
  void* argument;
};

bool run_handler(int64_t value, void* wrapped) {
  const auto* handler = static_cast<Handler*>(wrapped);
  Recorder& recorder = handler->recorder;
  recorder.record([&](Recording& recording) {
    recording.poll();
    recording.memory.host().check_early();
    recording.log.add_by_thread([&](Builder event) { describe_observation(event, handler->signal, value); });
  });
  const preload::HiddenWriter program;
  const bool again = handler->function(value, handler->argument);
  if (!again) delete handler;
  return again;
}

}  // namespace

void on_signal_create(Recorder& recorder, Call& call) {
  const bool attaches = call.function().action == Action::signal_attach;
  record_after(recorder, call, [&](Recording& recording, Builder event) {
    const uint64_t handle = call.pointee("signal");
    // Attaching to a signal of this same process gives it again.
    if (!recording.objects.signals.insert(handle).second && attaches) return;
    describe_signal(event, handle, call["attributes"]);
  });
  if (attaches) log_sharing(recorder, call);
}

void on_signal_batch(Recorder& recorder, Call& call) {
  auto descriptors = read_descriptors<SignalDescriptor>(call["descs"], call["num_descs"]);
  record_creations(recorder, call, descriptors, [&](Recording& recording, const SignalDescriptor& made) {
    recording.objects.signals.insert(made.result);
    // One in VRAM raises no interrupt either.
    const uint64_t placement = (made.flags & SignalDescriptor::kInVram) != 0 ? HSA_AMD_SIGNAL_AMD_GPU_ONLY : 0;
    recording.log.add_by_thread(
        [&](Builder event) { describe_signal(event, made.result, made.attributes | placement); });
  });
}

void on_signal_destroy(Recorder& recorder, Call& call) {
  recorder.record([&](Recording& recording) {
    const uint64_t signal = call[0];
    if (recording.work.completes_on(signal) || recording.work.waits_on(signal)) {
      recording.poll();
      recording.report(recording.work.finish_signal(signal));
    }
    recording.objects.pointed_signals.erase(signal);
    const bool known = recording.objects.signals.erase(signal) != 0;
    recording.log.add(call, Phase::ENTERED, [&](Builder event) {
      if (known) event.setDestroySignal(signal);
    });
  });
  record_return(recorder, call);
}

void on_signal_change(Recorder& recorder, Call& call, How how) {
  std::shared_ptr<ProxyQueue> needs_checkpoints;
  recorder.locked([&](Recording& recording) {
    if (!ring_doorbell(recording, call, needs_checkpoints))
      recording.attempt([&] { log_change(recording, call, how); });
  });
  if (needs_checkpoints) pass_packets_with_checkpoints(recorder, *needs_checkpoints);
}

void on_signal_load(Recorder& recorder, Call& call) {
  call.forward();
  if (recorder.fold(call, Phase::WHOLE)) return;
  recorder.record([&](Recording& recording) {
    recording.poll();
    recording.memory.host().check_early();
    recording.log.add(call, Phase::WHOLE, [&](Builder event) {
      describe_observation(event, call[0], static_cast<int64_t>(call.result()));
    });
  });
}

void on_signal_wait(Recorder& recorder, Call& call) {
  const std::vector<Condition> conditions = conditions_of(recorder, call);
  const preload::Resting resting;
  const bool repeated = recorder.fold(call, Phase::ENTERED);
  if (!repeated) {
    recorder.record([&](Recording& recording) {
      log_wait_entry(recording, call, conditions);
      recording.memory.host().begin_wait();
    });
  }
  call.forward();
  if (recorder.fold(call, Phase::RETURNED) && repeated) return;
  recorder.record([&](Recording& recording) {
    recording.poll();
    recording.memory.host().check_early();
    if (!repeated) recording.memory.host().end_wait();
    log_wait_result(recording, call, conditions);
  });
}

void on_signal_handler(Recorder& recorder, Call& call) {
  Arguments arguments = call.arguments();
  auto handler = std::make_unique<Handler>(Handler{
      recorder, call["signal"], reinterpret_cast<bool (*)(int64_t, void*)>(call["handler"]), pointer_to(call["arg"])});
  if (handler->function) {
    arguments[*call.function().position_of("handler")] = as_word(&run_handler);
    arguments[*call.function().position_of("arg")] = as_word(handler.get());
  }
  call.forward(arguments);
  if (call.succeeded()) handler.release();  // NOLINT(bugprone-unused-return-value): run_handler deletes it.
  record_after(recorder, call);
}

void on_value_pointer(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Recording& recording, Builder) {
    recording.objects.pointed_signals.emplace(call[0], signal_value(call[0]));
  });
}

void on_group_create(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Recording& recording, Builder) {
    std::vector<uint64_t>& signals = recording.objects.groups[call.pointee("signal_group")];
    signals.clear();
    for_each_word(call.data("signals"), 8, [&](uint64_t signal, size_t) { signals.push_back(signal); });
  });
}

}  // namespace hsarr::capture
