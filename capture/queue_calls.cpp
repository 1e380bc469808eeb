// The lives of queues, and calls that must go to the real queue behind a proxy.

#include <cstdio>

#include "capture/handlers.h"
#include "capture/runtime.h"
#include "capture/safe_access.h"

namespace hsarr::capture {
namespace {

// Never freed, since an error may be on its way when the queue is destroyed.
struct ErrorCallback {
  Recorder& recorder;
  void (*function)(uint32_t status, uint64_t queue, void* data);
  void* data;
  std::atomic<uint64_t> queue = 0;
};

void on_queue_error(uint32_t status, uint64_t real_queue, void* wrapped) {
  const auto& callback = *static_cast<ErrorCallback*>(wrapped);
  const uint64_t queue = callback.queue != 0 ? callback.queue.load() : real_queue;
  Recorder& recorder = callback.recorder;
  recorder.record([&] {
    recorder.failed_on_gpu = true;
    recorder.memory.host().end_wait();
    recorder.log.add([&](Builder event) {
      auto failure = event.initFailure();
      failure.setKind(schema::Failure::Kind::QUEUE_ERROR);
      failure.setCode(status);
      failure.setQueue(queue);
    });
  });
  if (callback.function) return callback.function(status, queue, callback.data);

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

void add_proxy(Recorder& recorder, Call& call, ErrorCallback& callback) {
  const uint64_t real_queue = call.pointee("queue");
  ProxyQueue* queue = recorder.objects.find_queue(real_queue, &ProxyQueue::real_handle);
  const bool is_new = !queue;
  if (is_new) {
    const auto made = std::make_shared<ProxyQueue>(pointer_to<amd_queue_t>(real_queue), recorder.machine.system_pool());
    queue = recorder.objects.queues.emplace_back(made).get();
  }
  ++queue->users;
  recorder.work.add_queue(queue->handle(), queue->read_index());
  *pointer_to<uint64_t>(call["queue"]) = callback.queue = queue->handle();
  call.read_outputs();
  recorder.log.add(call, Phase::WHOLE, [&](Builder event) {
    if (is_new) describe_queue(event, call, queue->doorbell());
  });
}

}  // namespace

void on_queue_create(Recorder& recorder, Call& call) {
  auto* callback = new ErrorCallback{recorder, reinterpret_cast<decltype(ErrorCallback::function)>(call["callback"]),
                                     pointer_to(call["data"])};
  Arguments arguments = call.arguments();
  arguments[*call.function().position_of("callback")] = as_word(&on_queue_error);
  arguments[*call.function().position_of("data")] = as_word(callback);
  call.forward(arguments);
  if (call.succeeded()) {
    recorder.record([&] { add_proxy(recorder, call, *callback); });
  } else {
    delete callback;
    record_after(recorder, call);
  }
}

void on_soft_queue_create(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Builder event) {
    recorder.objects.soft_queues_by_doorbell[call["doorbell_signal"]] = {
        pointer_to<hsa_queue_t>(call.pointee("queue"))};
    describe_queue(event, call, call["doorbell_signal"]);
  });
}

void on_queue_destroy(Recorder& recorder, Call& call) {
  Arguments arguments = call.arguments();
  std::shared_ptr<ProxyQueue> proxy;  // Outlives the real queue, whose kernels may still read it.
  recorder.locked([&] {
    const uint64_t handle = call[0];
    Objects& objects = recorder.objects;
    bool gone = std::erase_if(objects.soft_queues_by_doorbell,
                              [&](const auto& entry) { return as_word(entry.second.queue) == handle; }) != 0;
    if (ProxyQueue* found = objects.find_queue(handle)) {
      proxy = found->shared_from_this();
      arguments[0] = proxy->real_handle();
      gone = --proxy->users == 0;
    }
    if (gone) std::erase(objects.queues, proxy);
    recorder.attempt([&] {
      recorder.poll();
      if (gone) recorder.report(recorder.work.finish_queue(handle));
      recorder.log.add(call, Phase::ENTERED, [&](Builder event) {
        if (gone) event.setDestroyQueue(handle);
      });
    });
  });
  call.forward(arguments);
  record_return(recorder, call);
}

void forward_to_real_queue(Recorder& recorder, Call& call) {
  Arguments arguments = call.arguments();
  recorder.locked([&] {
    if (const ProxyQueue* proxy = recorder.objects.find_queue(arguments[0])) arguments[0] = proxy->real_handle();
  });
  call.forward(arguments);
}

void on_read_index(Recorder& recorder, Call& call) {
  recorder.locked([&] {
    const ProxyQueue* proxy = recorder.objects.find_queue(call[0]);
    proxy ? call.answer(__atomic_load_n(proxy->read_index(), __ATOMIC_ACQUIRE)) : call.forward();
    if (!recorder.log.fold(call, Phase::WHOLE)) recorder.attempt([&] { recorder.log.add(call); });
  });
}

}  // namespace hsarr::capture
