#pragma once

// What recording does for each Action. A handler passes the call on, and logs it with its effect.

#include <hsa/hsa_ext_amd.h>

#include "capture/recorder.h"
#include "capture/safe_access.h"

namespace hsarr::capture {

using Builder = schema::Event::Builder;

// For a call that creates or tells something: logs it once it has returned, with effect(event) if it succeeded.
template <typename Effect>
void record_after(Recorder& recorder, Call& call, Effect effect) {
  if (!call.answered()) call.forward();
  recorder.record([&] {
    recorder.log.add(call, Phase::WHOLE, [&](Builder event) {
      if (call.succeeded()) effect(event);
    });
  });
}
inline void record_after(Recorder& recorder, Call& call) {
  if (!call.answered()) call.forward();
  recorder.record([&] { recorder.log.add(call); });
}

// The second half of a call whose entry was logged.
inline void record_return(Recorder& recorder, Call& call) {
  if (!call.answered()) call.forward();
  recorder.record([&] { recorder.log.add(call, Phase::RETURNED); });
}

// For a call that a program may make millions of times to no effect.
inline void record_poll(Recorder& recorder, Call& call) {
  if (!call.answered()) call.forward();
  if (!recorder.log.fold(call, Phase::WHOLE)) record_after(recorder, call);
}

// memory_calls.cpp
void on_allocate(Recorder& recorder, Call& call);
void on_free(Recorder& recorder, Call& call);
void on_lock(Recorder& recorder, Call& call);
void on_unlock(Recorder& recorder, Call& call);
void on_share(Recorder& recorder, Call& call);
void on_attach(Recorder& recorder, Call& call);
void on_vmem(Recorder& recorder, Call& call);
void note_peer(Recorder& recorder);
// Adds an allocation, and logs it as the effect of `call`, if there is one.
Allocation& announce(Recorder& recorder, const Call* call, Allocation wanted, uint64_t pool = 0, uint32_t flags = 0);

// managed_memory.cpp
void on_svm_register(Recorder& recorder, Call& call);
bool register_managed(Recorder& recorder, Range range);  // False if it lies in memory of another kind.
void end_managed(Recorder& recorder, Range range);       // Before the pages go. The caller holds the lock.
void before_unmap(Recorder& recorder, Range range);

// copy_calls.cpp
void on_copy(Recorder& recorder, Call& call);
uint64_t first_byte_of(const hsa_pitched_ptr_t& memory, hsa_dim3_t offset);
// Those of the call, and `another` unless it is 0.
void describe_dependencies(schema::Copy::Builder copy, const Call& call, uint64_t another = 0);
// Gives the copy its number, and saves what it will read.
Operation prepare_copy(Recorder& recorder, schema::Copy::Builder copy);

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
void note_unknown_queue(Recorder& recorder);  // The caller holds the lock.

// plain_pointers.cpp; the caller holds the lock.
void note_plain_pointers(Recorder& recorder, const Kernel& kernel, ByteView kernargs);
void note_plain_pointers_after_fault(Recorder& recorder, uint64_t address);

// packets.cpp; the caller holds the lock.
void pass_packets_on(Recorder& recorder, ProxyQueue& queue);
void record_soft_packets(Recorder& recorder, SoftQueue& queue, int64_t rung_index);
// Returns the operation's number. The GPU will decrement `completion`.
uint64_t record_packet(Recorder& recorder, const ProxyQueue& queue, const Packet& packet, uint64_t completion);
uint64_t known_completion(const Recorder& recorder, const Packet& packet);  // 0 unless it is a live signal.

// checkpoints.cpp; the caller does not hold the lock.
void pass_packets_with_checkpoints(Recorder& recorder, ProxyQueue& queue);

// snapshot.cpp; the caller holds the lock, and is about to log an operation.
void snapshot_if_due(Recorder& recorder);
// While a snapshot waits for the work to end, a packet with no completion signal gets ours, which is returned.
uint64_t completion_for_snapshot(Recorder& recorder, Packet& packet);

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
