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
    if (recorder.failed_on_gpu) return false;  // The failure must stay in the window.
    if (recorder.work.size() == 0) return true;
    if (!recorder.work.will_be_seen_to_finish()) return false;
    // A GPU that has finished nothing since the last wait is not waited for again.
    std::optional<uint64_t>& finished_then = recorder.objects.kernels_at_failed_snapshot;
    const bool is_stuck = recorder.work.has_kernels() && finished_then == recorder.work.kernels_finished();
    if (is_stuck || patience.has_lasted(kSnapshotPatience)) {
      finished_then = recorder.work.kernels_finished();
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
  if (!recorder.log.is_snapshot_due() || recorder.failed_on_gpu || !let_work_finish(recorder)) return;
  recorder.memory.bar().close_all();
  recorder.log.switch_journal();
  recorder.log.add([](Builder event) { event.setSnapshot(); });
  restate_signals(recorder);
  recorder.memory.restate();
  recorder.log.switch_journal();
}

uint64_t completion_for_snapshot(Recorder& recorder, Packet& packet) {
  if (!recorder.log.is_snapshot_due() || recorder.failed_on_gpu) return 0;
  packet.release_to_system();  // The copy engine does not see into the GPU's cache.
  if (packet.completion_signal() != 0) return 0;
  uint64_t& signal = recorder.objects.snapshot_signal;
  if (signal == 0) real(FunctionId::hsa_signal_create, 0, 0, nullptr, &signal);
  packet.set_completion_signal(signal);
  return signal;
}

}  // namespace hsarr::capture
