// The lives of queues, and calls that must go to the real queue behind a proxy.

#include <cstdio>

#include "base/debug_log.h"
#include "capture/calls/descriptors.h"
#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

// Never freed, since an error may be on its way when the queue is destroyed.
struct ErrorCallback {
  Recorder& recorder;
  uint64_t function;
  uint64_t data;
  std::atomic<uint64_t> queue = 0;
};

void on_queue_error(uint32_t status, uint64_t real_queue, void* wrapped) {
  const auto& callback = *static_cast<ErrorCallback*>(wrapped);
  const uint64_t queue = callback.queue != 0 ? callback.queue.load() : real_queue;
  Recorder& recorder = callback.recorder;
  debug_log("capture: queue {:#x} reports {}", queue, status_name(status));
  recorder.alerts().failed_on_gpu = true;
  recorder.record([&](Recording& recording) {
    recording.log.add([&](Builder event) {
      auto failure = event.initFailure();
      failure.setKind(schema::Failure::Kind::QUEUE_ERROR);
      failure.setCode(status);
      failure.setQueue(queue);
    });
    recording.memory.host().close_pools();
  });
  const preload::HiddenWriter program;
  using Function = void (*)(uint32_t status, uint64_t queue, uint64_t data);
  if (callback.function != 0) return reinterpret_cast<Function>(callback.function)(status, queue, callback.data);

  // As ROCr does for a queue that has no callback.
  const char* setting = std::getenv("HSA_ENABLE_QUEUE_FAULT_MESSAGE");
  if (setting && std::string_view(setting) == "0") return;
  const char* text = "";
  real(FunctionId::hsa_status_string, status, &text);
  std::fprintf(stderr, "Queue at %p inactivated due to async error:\n\t%s\n", pointer_to<void>(queue), text);
  std::abort();
}

void describe_queue(Builder event, const Call& call, uint64_t doorbell) {
  auto queue = event.initCreateQueue();
  queue.setHandle(call.pointee("queue"));
  queue.setAgent(call["agent"]);
  queue.setSize(call["size"]);
  queue.setType(call["type"]);
  queue.setPrivateSegmentSize(call["private_segment_size"]);
  queue.setGroupSegmentSize(call["group_segment_size"]);
  queue.setDoorbell(doorbell);
}

void describe_queue(Builder event, const Call& call, const QueueDescriptor& descriptor, const ProxyQueue& proxy) {
  auto queue = event.initCreateQueue();
  queue.setHandle(proxy.handle());
  queue.setAgent(call["agent"]);
  queue.setSize(descriptor.ring_bytes / sizeof(hsa_kernel_dispatch_packet_t));
  queue.setType(descriptor.type);
  queue.setPrivateSegmentSize(descriptor.private_segment_size);
  queue.setGroupSegmentSize(UINT32_MAX);
  queue.setDoorbell(proxy.doorbell());
  queue.setPriority(descriptor.priority);
  const auto mask = read_array<uint8_t>(descriptor.compute_unit_mask, descriptor.compute_unit_bits / 8);
  if (!mask.empty()) queue.setComputeUnits(as_data(mask));
}

// Finds or makes the proxy of a real queue. The proxy is new if it has one user afterwards.
ProxyQueue& add_proxy(Recording& recording, uint64_t real_queue, ErrorCallback& callback) {
  ProxyQueue* queue = recording.objects.find_queue(real_queue, &ProxyQueue::real_handle);
  if (!queue) {
    const auto made =
        std::make_shared<ProxyQueue>(pointer_to<amd_queue_t>(real_queue), recording.machine.system_pool());
    queue = recording.objects.queues.emplace_back(made).get();
    recording.objects.queues_ever_made.insert(queue->handle());
    const auto& fields = *pointer_to<hsa_queue_t>(real_queue);
    debug_log("capture: queue {:#x} stands for {:#x}, of type {}, with {} packets at {}", queue->handle(), real_queue,
              fields.type, fields.size, fields.base_address);
  }
  ++queue->users;
  recording.work.add_queue(queue->handle(), queue->read_index());
  callback.queue = queue->handle();
  return *queue;
}

bool takes_packets(const QueueDescriptor& descriptor) {
  return descriptor.version == kDescriptorVersion && descriptor.engine == QueueDescriptor::kCompute;
}

// Leaves in the descriptor the queue that the program is to see.
void adopt_queue(Recording& recording, const Call& call, QueueDescriptor& descriptor) {
  if (!takes_packets(descriptor)) {
    return recording.log.note(schema::Note::Kind::UNREPLAYABLE,
                              "The program made a queue for a copy engine, or another that takes no AQL packets, and "
                              "its commands are not recorded.");
  }
  const ProxyQueue& queue =
      add_proxy(recording, descriptor.result, *pointer_to<ErrorCallback>(descriptor.callback_data));
  descriptor.result = queue.handle();
  if (queue.users == 1)
    recording.log.add_by_thread([&](Builder event) { describe_queue(event, call, descriptor, queue); });
}

// With the address of the real doorbell or write index, a program would go around the proxy.
bool asks_for_registers(const Call& call) {
  if (!call.is(FunctionId::hsa_amd_queue_get_info)) return false;
  const Enumerator* attribute = value_type("queue_info").find(call["attribute"]);
  return attribute && (attribute->name == "DOORBELL_ID" || attribute->name == "WRITE_POINTER");
}

}  // namespace

void on_queue_create(Recorder& recorder, Call& call) {
  auto* callback = new ErrorCallback{recorder, call["callback"], call["data"]};
  Arguments arguments = call.arguments();
  arguments[*call.function().position_of("callback")] = as_word(&on_queue_error);
  arguments[*call.function().position_of("data")] = as_word(callback);
  call.forward(arguments);
  if (call.succeeded()) {
    recorder.record([&](Recording& recording) {
      const ProxyQueue& queue = add_proxy(recording, call.pointee("queue"), *callback);
      *pointer_to<uint64_t>(call["queue"]) = queue.handle();
      call.read_outputs();
      recording.log.add(call, Phase::WHOLE, [&](Builder event) {
        if (queue.users == 1) describe_queue(event, call, queue.doorbell());
      });
    });
  } else {
    delete callback;
    record_after(recorder, call);
  }
}

void on_queue_batch(Recorder& recorder, Call& call) {
  auto descriptors = read_descriptors<QueueDescriptor>(call["descs"], call["num_descs"]);
  for (QueueDescriptor& descriptor : descriptors) {
    if (!takes_packets(descriptor)) continue;
    // The program writes only to the proxy, and the recorder reads the real queue's index all the time.
    descriptor.flags &= ~QueueDescriptor::kInVram;
    descriptor.callback_data = as_word(new ErrorCallback{recorder, descriptor.callback, descriptor.callback_data});
    descriptor.callback = as_word(&on_queue_error);
  }
  record_creations(recorder, call, descriptors,
                   [&](Recording& recording, QueueDescriptor& made) { adopt_queue(recording, call, made); });
  for (const QueueDescriptor& descriptor : descriptors) {
    if (descriptor.result == 0 && takes_packets(descriptor)) delete pointer_to<ErrorCallback>(descriptor.callback_data);
  }
}

void on_soft_queue_create(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Recording& recording, Builder event) {
    recording.objects.queues_ever_made.insert(call.pointee("queue"));
    recording.objects.soft_queues_by_doorbell[call["doorbell_signal"]] = {
        pointer_to<hsa_queue_t>(call.pointee("queue"))};
    describe_queue(event, call, call["doorbell_signal"]);
  });
}

void on_queue_destroy(Recorder& recorder, Call& call) {
  Arguments arguments = call.arguments();
  std::shared_ptr<ProxyQueue> proxy;  // Outlives the real queue, whose kernels may still read it.
  recorder.locked([&](Recording& recording) {
    const uint64_t handle = call[0];
    Objects& objects = recording.objects;
    bool gone = std::erase_if(objects.soft_queues_by_doorbell,
                              [&](const auto& entry) { return as_word(entry.second.queue) == handle; }) != 0;
    if (ProxyQueue* found = objects.find_queue(handle)) {
      proxy = found->shared_from_this();
      arguments[0] = proxy->real_handle();
      gone = --proxy->users == 0;
    }
    if (gone) std::erase(objects.queues, proxy);
    recording.attempt([&] {
      recording.poll();
      if (gone) recording.report(recording.work.finish_queue(handle));
      recording.log.add(call, Phase::ENTERED, [&](Builder event) {
        if (gone) event.setDestroyQueue(handle);
      });
    });
  });
  call.forward(arguments);
  record_return(recorder, call);
}

void forward_to_real_queue(Recorder& recorder, Call& call) {
  Arguments arguments = call.arguments();
  recorder.locked([&](Recording& recording) {
    const ProxyQueue* proxy = recording.objects.find_queue(arguments[0]);
    if (!proxy) return;
    arguments[0] = proxy->real_handle();
    if (!asks_for_registers(call)) return;
    call.answer(HSA_STATUS_ERROR_INVALID_ARGUMENT);
    recording.attempt([&] {
      recording.log.note(schema::Note::Kind::REMARK,
                         "The program asked for the address of a queue's doorbell or write index. That is refused "
                         "while recording, so it must ring with hsa_signal_store, as HIP then does.");
    });
  });
  if (!call.answered()) call.forward(arguments);
}

void note_unknown_queue(Recording& recording) {
  if (recording.log.is_unreplayable()) return;  // An earlier note names the call that made it.
  recording.log.note(
      schema::Note::Kind::UNREPLAYABLE,
      "The program used a GPU queue that it got in a way that hsarr does not know, and the packets on it "
      "are not recorded.");
}

void on_index_change(Recorder& recorder, Call& call) {
  call.forward();
  recorder.record([&](Recording& recording) {
    const Objects& objects = recording.objects;
    if (!objects.find_queue(call[0]) && !objects.queues_ever_made.contains(call[0])) note_unknown_queue(recording);
    recording.log.add(call);
  });
}

void on_read_index(Recorder& recorder, Call& call) {
  recorder.locked([&](Recording& recording) {
    const ProxyQueue* proxy = recording.objects.find_queue(call[0]);
    proxy ? call.answer(__atomic_load_n(proxy->read_index(), __ATOMIC_ACQUIRE)) : call.forward();
    if (!recording.log.fold(call, Phase::WHOLE)) recording.attempt([&] { recording.log.add(call); });
  });
}

}  // namespace hsarr::capture
