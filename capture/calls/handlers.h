#pragma once

// What recording does for each Action. A handler passes the call on, and logs it with its effect.

#include <hsa/hsa_ext_amd.h>

#include "capture/hooks/safe_access.h"
#include "capture/recorder/recorder.h"

namespace hsarr::capture {

using Builder = schema::Event::Builder;

// For a call that creates or tells something: logs it once it has returned, with effect(recording, event) if it
// succeeded.
template <typename Effect>
void record_after(Recorder& recorder, Call& call, Effect effect) {
  if (!call.answered()) call.forward();
  recorder.record([&](Recording& recording) {
    recording.log.add(call, Phase::WHOLE, [&](Builder event) {
      if (call.succeeded()) effect(recording, event);
    });
  });
}
inline void record_after(Recorder& recorder, Call& call) {
  if (!call.answered()) call.forward();
  recorder.record([&](Recording& recording) { recording.log.add(call); });
}

// The second half of a call whose entry was logged.
inline void record_return(Recorder& recorder, Call& call) {
  if (!call.answered()) call.forward();
  recorder.record([&](Recording& recording) { recording.log.add(call, Phase::RETURNED); });
}

// For a call that a program may make millions of times to no effect.
inline void record_poll(Recorder& recorder, Call& call) {
  if (!call.answered()) call.forward();
  if (!recorder.fold(call, Phase::WHOLE)) record_after(recorder, call);
}

// memory_calls.cpp
void on_allocate(Recorder& recorder, Call& call);
void on_free(Recorder& recorder, Call& call);
void on_lock(Recorder& recorder, Call& call);
void on_unlock(Recorder& recorder, Call& call);
void on_vmem(Recorder& recorder, Call& call);
// Adds an allocation, and logs it as the effect of `call`, if there is one.
Allocation& announce(Recording& recording, const Call* call, Allocation wanted, uint64_t pool = 0, uint32_t flags = 0);

// sharing_calls.cpp
void on_share(Recorder& recorder, Call& call);
void on_attach(Recorder& recorder, Call& call);
void log_sharing(Recorder& recorder, const Call& call);  // Of one that has been logged.
void log_shared_host_memory(Recording& recording);       // Before a kernel of the program's.

// managed_memory.cpp
void on_svm_register(Recorder& recorder, Call& call);
bool register_managed(Recording& recording, Range range);  // False if it lies in memory of another kind.
void end_managed(Recording& recording, Range range);       // Before the pages go.
void before_unmap(Recorder& recorder, Range range);

// copy_calls.cpp
void on_copy(Recorder& recorder, Call& call);
uint64_t first_byte_of(const hsa_pitched_ptr_t& memory, hsa_dim3_t offset);
// Those of the call, and `another` unless it is 0.
void describe_dependencies(schema::Copy::Builder copy, const Call& call, uint64_t another = 0);
// Gives the copy its number, and saves what it will read.
WatchedOperation prepare_copy(Recording& recording, schema::Copy::Builder copy);

// batch_copies.cpp
void on_copy_batch(Recorder& recorder, Call& call);

// image_calls.cpp
void on_image_create(Recorder& recorder, Call& call);
void on_image_transfer(Recorder& recorder, Call& call);

// signal_calls.cpp
void on_signal_create(Recorder& recorder, Call& call);
void on_signal_batch(Recorder& recorder, Call& call);
void on_signal_destroy(Recorder& recorder, Call& call);
void on_signal_change(Recorder& recorder, Call& call, schema::SignalChange::How how);
void on_signal_load(Recorder& recorder, Call& call);
void on_signal_wait(Recorder& recorder, Call& call);
void on_signal_handler(Recorder& recorder, Call& call);
void on_value_pointer(Recorder& recorder, Call& call);
void on_group_create(Recorder& recorder, Call& call);

// queue_calls.cpp
void on_queue_create(Recorder& recorder, Call& call);
void on_queue_batch(Recorder& recorder, Call& call);
void on_soft_queue_create(Recorder& recorder, Call& call);
void on_queue_destroy(Recorder& recorder, Call& call);
void on_read_index(Recorder& recorder, Call& call);
void on_index_change(Recorder& recorder, Call& call);
void forward_to_real_queue(Recorder& recorder, Call& call);
void note_unknown_queue(Recording& recording);

// plain_pointers.cpp
void note_plain_pointers(Recording& recording, const Kernel& kernel, ByteView kernargs);
void note_plain_pointers_after_fault(Recording& recording, uint64_t address);

// packets.cpp
void pass_packets_on(Recording& recording, ProxyQueue& queue);
void record_soft_packets(Recording& recording, SoftQueue& queue, int64_t rung_index);
// Returns the operation's number. The GPU will decrement `completion`.
uint64_t record_packet(Recording& recording, const ProxyQueue& queue, const Packet& packet, uint64_t completion);
uint64_t known_completion(const Recording& recording, const Packet& packet);  // 0 unless it is a live signal.

// checkpoints.cpp
void pass_packets_with_checkpoints(Recorder& recorder, ProxyQueue& queue);

// snapshot.cpp; the caller is about to log an operation.
void snapshot_if_due(Recording& recording);
// While a snapshot waits for the work to end, a packet with no completion signal gets ours, which is returned.
uint64_t completion_for_snapshot(Recording& recording, Packet& packet);

// code_calls.cpp
void on_reader_create(Recorder& recorder, Call& call);
void on_reader_destroy(Recorder& recorder, Call& call);
void on_executable_create(Recorder& recorder, Call& call);
void on_define_variable(Recorder& recorder, Call& call);
void on_load_code(Recorder& recorder, Call& call);
void on_executable_freeze(Recorder& recorder, Call& call);
void on_executable_destroy(Recorder& recorder, Call& call);

// watcher.cpp
void start_watcher(Recorder& recorder);
void at_pause(Recorder& recorder);

}  // namespace hsarr::capture
