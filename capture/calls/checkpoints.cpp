// `record --checkpoints`: running one dispatch at a time, and checking the memory that it can reach.

#include "base/debug_log.h"
#include "base/patience.h"
#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"
#include "hsa/hostcall.h"

namespace hsarr::capture {
namespace {

using namespace std::chrono_literals;

// The most that a kernel that hangs delays the program, however many dispatches follow it.
constexpr auto kCheckpointPatience = 20s;
// A kernel that shares memory with the host may be waiting for the very thread that waits for its checkpoint.
constexpr auto kCheckpointPatienceIfShared = 2s;
constexpr auto kCheckpointPatienceIfCalling = 100ms;

// Passes one packet on, and returns its number if it is a dispatch that can be waited for.
std::optional<uint64_t> pass_one_for_checkpoint(Recording& recording, ProxyQueue& queue, Packet packet) {
  uint64_t& own_signal = recording.objects.checkpoint_signal;
  uint64_t number = 0;
  recording.attempt([&] {
    snapshot_if_due(recording);
    const Packet original = packet;
    uint64_t completion = known_completion(recording, packet);
    const bool wanted = packet.kind() == Packet::Kind::dispatch && !recording.work.waits_for_host(queue.handle());
    if (wanted && packet.completion_signal() == 0) {
      if (own_signal == 0 || recording.work.completes_on(own_signal)) {
        real(FunctionId::hsa_signal_create, 0, 0, nullptr, &own_signal);
      }
      packet.set_completion_signal(completion = own_signal);
    }
    if (wanted) packet.release_to_system();  // HIP's own scope would leave results in the GPU's cache.
    const uint64_t recorded = record_packet(recording, queue, original, completion);
    if (wanted && completion != 0) number = recorded;
  });
  queue.pass_on(packet);
  queue.ring_real();
  return number != 0 ? std::optional(number) : std::nullopt;
}

// HIP has a thread that takes each call at once, but a replay answers on the one that submits.
bool has_untaken_hostcall(Recording& recording) {
  constexpr uint64_t kReadyStack = offsetof(hostcall::Buffer, ready_stack);
  return std::ranges::any_of(recording.objects.hostcall_buffers, [&](uint64_t address) {
    const Allocation* buffer = recording.memory.allocations().at(address);
    Bytes top;
    return buffer && buffer->ignored && try_read(buffer->to_host(address + kReadyStack), 8, top) && !all_zero(top);
  });
}

bool gpu_seems_hung(Recording& recording) {
  std::optional<OverdueDispatch>& overdue = recording.objects.overdue;
  if (overdue && !recording.work.is_unfinished(overdue->queue, overdue->operation)) overdue.reset();
  return overdue && overdue->patience.has_lasted(kCheckpointPatience);
}

void take_checkpoint(Recorder& recorder, uint64_t queue, uint64_t operation) {
  Patience with_call;
  for (Patience patience;; patience.pause()) {
    bool waiting = false;
    recorder.record([&](Recording& recording) {
      recording.poll();
      if (!recording.work.is_unfinished(queue, operation)) return recording.memory.checkpoint(operation);
      const bool shared = recording.memory.host().has_exposed() || !recording.objects.pointed_signals.empty();
      if (!has_untaken_hostcall(recording)) with_call = {};
      waiting = !recording.has_gpu_failed() && !gpu_seems_hung(recording) && !recording.work.waits_for_host(queue) &&
                !with_call.has_lasted(kCheckpointPatienceIfCalling) &&
                !patience.has_lasted(shared ? kCheckpointPatienceIfShared : kCheckpointPatience);
      if (waiting) return;
      debug_log("capture: operation {} has not finished, and gets no checkpoint", operation);
      if (!recording.objects.overdue) recording.objects.overdue = {queue, operation, patience};
    });
    if (!waiting) return;
  }
}

}  // namespace

void pass_packets_with_checkpoints(Recorder& recorder, ProxyQueue& queue) {
  const preload::Resting resting;
  const std::scoped_lock alone(recorder.checkpoint_turn());
  for (bool more = true; more;) {
    std::optional<uint64_t> dispatch;
    recorder.locked([&](Recording& recording) {
      const std::optional<Packet> packet = queue.next_packet();
      more = packet.has_value();
      if (packet) dispatch = pass_one_for_checkpoint(recording, queue, *packet);
    });
    if (dispatch) take_checkpoint(recorder, queue.handle(), *dispatch);
  }
}

}  // namespace hsarr::capture
