// Where ROCr enters the capture library: loading it, and every HSA call from then on.

#include <hsa/hsa_ext_amd.h>
#include <pthread.h>

#include <cstdio>

#include "base/debug_log.h"
#include "capture/calls/handlers.h"
#include "capture/hooks/hip_copies.h"
#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"
#include "capture/preload/preload.h"

namespace hsarr::capture {
namespace {

// Never destroyed: HIP makes calls from its exit handlers. Null in a forked child, which has no GPU.
std::atomic<Recorder*> active;
pid_t recorded_process;

// A child of clone() or _Fork() runs no fork handlers, and has no journal either.
bool is_recorded_process() { return getpid() == recorded_process; }

void on_init(Recorder& recorder, Call& call) {
  record_after(recorder, call, [&](Recording& recording, Builder) { recording.add_reference(); });
}

void on_shut_down(Recorder& recorder, Call& call) {
  Objects objects;
  recorder.locked([&](Recording& recording) {
    const bool last = recording.drop_reference();
    recording.attempt([&] {
      if (last) {
        recording.poll();
        recording.memory.clear();
      }
      recording.log.add(call, Phase::ENTERED, [&](Builder event) {
        if (last) event.setStop();
      });
    });
    if (!last) return;
    debug_log("capture: the runtime shuts down");
    recording.work.clear();
    objects = std::exchange(recording.objects, {});
  });
  objects = {};
  record_return(recorder, call);
}

void on_unsupported(Recorder& recorder, Call& call) {
  record_after(recorder, call);
  if (!call.succeeded()) return;
  recorder.record([&](Recording& recording) {
    recording.log.note(schema::Note::Kind::UNREPLAYABLE,
                       "The program called " + std::string(call.function().name) + ", whose work is not recorded.");
  });
}

void handle(Recorder& recorder, Call& call) {
  using enum Action;
  using How = schema::SignalChange::How;
  // clang-format off
  switch (call.function().action) {
    case lifetime: return call.is(FunctionId::hsa_init) ? on_init(recorder, call) : on_shut_down(recorder, call);
    case allocate: return on_allocate(recorder, call);
    case free: case detach: return on_free(recorder, call);
    case lock: return on_lock(recorder, call);
    case unlock: return on_unlock(recorder, call);
    case share: return on_share(recorder, call);
    case attach: return on_attach(recorder, call);
    case svm_register: return on_svm_register(recorder, call);
    case vmem: case vmem_import: return on_vmem(recorder, call);
    case copy: case async_copy: case copy_rect: case fill: case svm_prefetch:
    case svm_discard: return on_copy(recorder, call);
    case copy_batch: return on_copy_batch(recorder, call);
    case image_create: return on_image_create(recorder, call);
    case image_transfer: return on_image_transfer(recorder, call);

    case signal_create: case signal_attach: return on_signal_create(recorder, call);
    case signal_batch: return on_signal_batch(recorder, call);
    case signal_destroy: return on_signal_destroy(recorder, call);
    case signal_store: return on_signal_change(recorder, call, How::STORE);
    case signal_add: return on_signal_change(recorder, call, How::ADD);
    case signal_subtract: return on_signal_change(recorder, call, How::SUBTRACT);
    case signal_and: return on_signal_change(recorder, call, How::BIT_AND);
    case signal_or: return on_signal_change(recorder, call, How::BIT_OR);
    case signal_xor: return on_signal_change(recorder, call, How::BIT_XOR);
    case signal_cas: return on_signal_change(recorder, call, How::COMPARE_AND_SWAP);
    case signal_load: return on_signal_load(recorder, call);
    case signal_wait: case wait_any: case wait_all: case group_wait: return on_signal_wait(recorder, call);
    case signal_handler: return on_signal_handler(recorder, call);
    case value_pointer: return on_value_pointer(recorder, call);
    case group_create: return on_group_create(recorder, call);

    case queue_create: return on_queue_create(recorder, call);
    case queue_batch: return on_queue_batch(recorder, call);
    case soft_queue_create: return on_soft_queue_create(recorder, call);
    case queue_destroy: return on_queue_destroy(recorder, call);
    case read_index: return on_read_index(recorder, call);
    case index_load: return record_poll(recorder, call);
    case index_change: return on_index_change(recorder, call);

    case reader_from_memory: case reader_from_file: return on_reader_create(recorder, call);
    case reader_destroy: return on_reader_destroy(recorder, call);
    case executable_create: return on_executable_create(recorder, call);
    case define_variable: return on_define_variable(recorder, call);
    case load_code: return on_load_code(recorder, call);
    case executable_freeze: return on_executable_freeze(recorder, call);
    case executable_destroy: return on_executable_destroy(recorder, call);
    case unsupported: return on_unsupported(recorder, call);
    default: break;
  }
  // clang-format on
  if (call.function().position_of("queue") == 0) forward_to_real_queue(recorder, call);
  if (!call.answered()) call.forward();
  const bool reads_clock = call.is(FunctionId::hsa_system_get_info) && call[0] == HSA_SYSTEM_INFO_TIMESTAMP;
  reads_clock || call.is_symbol_probe() ? record_poll(recorder, call) : record_after(recorder, call);
}

uint64_t intercept(const Function& function, const Arguments& arguments) {
  Recorder* recorder = active.load(std::memory_order_acquire);
  if (!recorder || InsideRuntime::now()) return invoke_real(function, arguments);

  const bool grouped = function.action == Action::group_wait;
  Call call(function, arguments,
            grouped
                ? recorder->locked([&](Recording& recording) { return recording.objects.groups[arguments[0]].size(); })
                : 0);
  handle(*recorder, call);
  if (!call.answered()) call.forward();  // Recording has failed.
  return call.raw_result();
}

// An unknown function may do anything, so the trace is marked before it runs.
AnyFunction intercept_unknown(uint16_t id, const Registers& arguments) noexcept {
  if (Recorder* recorder = active; recorder && !InsideRuntime::now()) {
    recorder->record([&](Recording& recording) {
      recording.log.note(schema::Note::Kind::UNREPLAYABLE,
                         fmt::format("The program called {}, which is newer than hsarr, and what that did is not "
                                     "recorded; use a newer hsarr.",
                                     describe_slot(id)));
      recording.log.add_unknown_call(id, arguments);
    });
  }
  return real_function(static_cast<FunctionId>(id));
}

hsa_status_t on_system_event(const hsa_amd_event_t* event, void*) {
  Recorder* recorder = active;
  if (!recorder) return HSA_STATUS_ERROR;
  const bool is_fault = event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT;
  if (!is_fault && static_cast<int>(event->event_type) > 2) return HSA_STATUS_ERROR;  // Not a failure.
  if (is_fault) {
    debug_log("capture: the GPU faulted at {:#x}, for the reasons {:#x}", event->memory_fault.virtual_address,
              event->memory_fault.fault_reason_mask);
  } else {
    debug_log("capture: the runtime reports a failure of type {}", static_cast<int>(event->event_type));
  }
  recorder->alerts().failed_on_gpu = true;
  recorder->record([&](Recording& recording) {
    recording.log.add([&](Builder builder) {
      auto failure = builder.initFailure();
      failure.setKind(is_fault ? schema::Failure::Kind::MEMORY_FAULT : schema::Failure::Kind::HARDWARE_EXCEPTION);
      if (!is_fault) return;
      failure.setAddress(event->memory_fault.virtual_address);
      failure.setCode(event->memory_fault.fault_reason_mask);
    });
    recording.log.sync();
    if (is_fault) note_plain_pointers_after_fault(recording, event->memory_fault.virtual_address);
    recording.memory.host().close_pools();
  });
  return HSA_STATUS_ERROR;  // Not handled, so the runtime goes on as it would without us.
}

bool handle_fault(uint64_t address, bool is_write) {
  Recorder* recorder = active;
  if (recorder && !Recorder::this_thread_holds_lock() && recorder->guard_covers(address)) {
    recorder->record([&](Recording& recording) {
      recording.poll();
      if (recording.memory.bar().open(address, is_write)) recording.expect_messages();
      recording.look_for_debugger();
    });
    return true;
  }
  if (hsarr_thread.fault_escape) siglongjmp(*hsarr_thread.fault_escape, 1);
  // Another thread may have lifted the guard since this one ran into it.
  thread_local uint64_t retried = 0;
  return recorder && std::exchange(retried, address) != address;
}

void on_copy_to_vram(Range range) {
  Recorder* recorder = active;
  if (!recorder || Recorder::this_thread_holds_lock() || !recorder->guard_covers(range.begin)) return;
  recorder->record([&](Recording& recording) {
    recording.memory.bar().note_stored(range);
    // A peer's kernel may read it before this process makes another call.
    const Allocation* allocation = recording.memory.allocations().at(range.begin);
    if (allocation && allocation->is_shared) recording.memory.bar().close_all();
  });
}

bool guard_may_cover(uint64_t address, size_t size) {
  Recorder* recorder = active;
  return recorder && recorder->guard_may_cover(Range::of(address, size));
}

void on_pause() {
  Recorder* recorder = active;
  if (recorder && recorder->alerts().may_pass_messages.load(std::memory_order_relaxed) && is_recorded_process()) {
    at_pause(*recorder);
  }
}

void on_unmap(uint64_t address, size_t size) {
  if (Recorder* recorder = active; recorder && address % kPageSize == 0 && is_recorded_process())
    before_unmap(*recorder, Range::of(address, size));
}

constexpr preload::Guard kGuard{handle_fault, guard_may_cover, on_pause, on_unmap};

void check_what_is_left() {
  Recorder* recorder = active;
  if (!recorder || Recorder::this_thread_holds_lock() || !is_recorded_process()) return;
  recorder->record([&](Recording& recording) {
    if (!recording.is_runtime_running()) return;
    recording.poll();
    for (auto& [address, allocation] : recording.memory.allocations().all()) {
      recording.memory.host().check_unchecked(allocation);
    }
  });
}

// `hsarr record` can see the status of its own child only. The others tell it theirs, once their exit handlers, which
// may crash, have run.
std::optional<int> exit_status;

[[gnu::destructor]] void announce_exit() {
  if (Recorder* recorder = active; recorder && exit_status && is_recorded_process()) {
    recorder->announce_exit(*exit_status);
  }
}

void start_recording(const char* socket_path) {
  auto* recorder = new Recorder(socket_path);
  recorder->record([&](Recording& recording) {
    recording.log.add([&](Builder event) {
      describe_process(event.initProcess(), recording.log.settings().run, recording.log.clock_at_start());
    });
    recording.look_for_debugger();
  });
  recorded_process = getpid();
  active = recorder;
  hsarr_install_guard(&kGuard);
  debug_log("capture: the handler for faults in guarded VRAM is installed");
  pthread_atfork(nullptr, nullptr, [] {
    if (Recorder* inherited = active.exchange(nullptr)) inherited->disconnect();
  });
  std::atexit(check_what_is_left);
  on_exit([](int status, void*) { exit_status = status; }, nullptr);
  start_watcher(*recorder);
}

void on_runtime_start(Recorder& recorder, void* api_table) {
  install_hooks(api_table, intercept, intercept_unknown);
  real(FunctionId::hsa_amd_register_system_event_handler, &on_system_event, nullptr);
  recorder.locked([](Recording& recording) { recording.machine.survey(); });
  recorder.record([&](Recording& recording) {
    recording.runtime_started();
    // The call that is loading us began before we could see it.
    const Arguments none{};
    const Call init(function_of(FunctionId::hsa_init), none);
    recording.log.add(init, Phase::WHOLE, [&](Builder event) {
      recording.machine.describe(event.initStart());
      event.getStart().setTellsStores(true);
    });
  });
  watch_hip_copies(on_copy_to_vram);
}

}  // namespace
}  // namespace hsarr::capture

extern "C" __attribute__((visibility("default"))) bool OnLoad(void* api_table, uint64_t, uint64_t, const char* const*) {
  using namespace hsarr::capture;
  try {
    const char* socket_path = std::getenv(hsarr::session::kSocketVariable);
    hsarr::debug_log("capture: hsarr {} is loaded, with the socket {}", HSARR_VERSION,
                     socket_path ? socket_path : "unset");
    if (!socket_path) return false;
    if (!active) start_recording(socket_path);
    on_runtime_start(*active, api_table);
    return true;
  } catch (const std::exception& error) {
    if (Recorder* recorder = active) {
      // Marked too, or its replay would find nothing to object to.
      recorder->record([&](Recording& recording) {
        recording.log.note(hsarr::schema::Note::Kind::UNREPLAYABLE,
                           std::string("No call is recorded: ") + error.what() + ".");
        recording.stop(error.what());
      });
      return true;
    }
    hsarr::debug_log("capture: not recording: {}", error.what());
    std::fprintf(stderr, "hsarr: not recording: %s\n", error.what());
    return false;
  }
}
