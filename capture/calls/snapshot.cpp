// `record --window`: now and then, restating all that the trace has accumulated, so that earlier events can go.

#include "base/debug_log.h"
#include "base/patience.h"
#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"

namespace hsarr::capture {
namespace {

using namespace std::chrono_literals;

// The lock is held meanwhile, and the work may be waiting for a thread that needs it.
constexpr auto kSnapshotPatience = 2s;

bool let_work_finish(Recording& recording) {
  for (const auto& queue : recording.objects.queues) queue->ring_real();
  for (Patience patience;; patience.pause()) {
    recording.poll();
    if (recording.has_gpu_failed()) return false;  // The failure must stay in the window.
    if (recording.work.size() == 0) return true;
    if (!recording.work.will_be_seen_to_finish()) return false;
    // A GPU that has finished nothing since the last wait is not waited for again.
    std::optional<uint64_t>& finished_then = recording.objects.kernels_at_failed_snapshot;
    const bool is_stuck = recording.work.has_kernels() && finished_then == recording.work.kernels_finished();
    if (is_stuck || patience.has_lasted(kSnapshotPatience)) {
      finished_then = recording.work.kernels_finished();
      debug_log("capture: work has not finished, so the window's snapshot is put off");
      recording.log.postpone_snapshot();
      return false;
    }
  }
}

void restate_signals(Recording& recording) {
  for (const uint64_t signal : recording.objects.signals) {
    recording.log.add([&](Builder event) {
      event.initChangeSignal().setSignal(signal);
      event.getChangeSignal().setValue(signal_value(signal));
    });
  }
}

}  // namespace

void snapshot_if_due(Recording& recording) {
  if (!recording.log.is_snapshot_due() || recording.has_gpu_failed() || !let_work_finish(recording)) return;
  recording.memory.bar().close_all();
  recording.log.begin_snapshot();
  recording.log.add([](Builder event) { event.setSnapshot(); });
  restate_signals(recording);
  recording.memory.restate();
  recording.log.end_snapshot();
}

uint64_t completion_for_snapshot(Recording& recording, Packet& packet) {
  if (!recording.log.is_snapshot_due() || recording.has_gpu_failed()) return 0;
  packet.release_to_system();  // The copy engine does not see into the GPU's cache.
  if (packet.completion_signal() != 0) return 0;
  uint64_t& signal = recording.objects.snapshot_signal;
  if (signal == 0) real(FunctionId::hsa_signal_create, 0, 0, nullptr, &signal);
  packet.set_completion_signal(signal);
  return signal;
}

}  // namespace hsarr::capture
