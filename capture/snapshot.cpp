// `record --window`: now and then, restating all that the trace has accumulated, so that earlier events can go.

#include "base/debug_log.h"
#include "capture/handlers.h"
#include "capture/patience.h"
#include "capture/runtime.h"

namespace hsarr::capture {
namespace {

using namespace std::chrono_literals;

// The lock is held meanwhile, and the work may be waiting for a thread that needs it.
constexpr auto kSnapshotPatience = 2s;

bool let_work_finish(Recorder& recorder) {
  for (const auto& queue : recorder.objects.queues) queue->ring_real();
  for (Patience patience;; patience.pause()) {
    recorder.poll();
    if (recorder.work.size() == 0) return true;
    if (!recorder.work.will_be_seen_to_finish()) return false;
    if (patience.has_lasted(kSnapshotPatience)) {
      debug_log("capture: work has not finished, so the window's snapshot is put off");
      recorder.log.postpone_snapshot();
      return false;
    }
  }
}

void restate_signals(Recorder& recorder) {
  for (const uint64_t signal : recorder.objects.signals) {
    recorder.log.add([&](Builder event) {
      event.initChangeSignal().setSignal(signal);
      event.getChangeSignal().setValue(signal_value(signal));
    });
  }
}

}  // namespace

void snapshot_if_due(Recorder& recorder) {
  if (!recorder.log.is_snapshot_due() || !let_work_finish(recorder)) return;
  recorder.memory.bar().close_all();
  recorder.log.switch_journal();
  recorder.log.add([](Builder event) { event.setSnapshot(); });
  restate_signals(recorder);
  recorder.memory.restate();
  recorder.log.switch_journal();
}

uint64_t completion_for_snapshot(Recorder& recorder, Packet& packet) {
  if (packet.completion_signal() != 0 || !recorder.log.is_snapshot_due()) return 0;
  uint64_t& signal = recorder.objects.snapshot_signal;
  if (signal == 0) real(FunctionId::hsa_signal_create, 0, 0, nullptr, &signal);
  packet.set_completion_signal(signal);
  packet.release_to_system();
  return signal;
}

}  // namespace hsarr::capture
