#include "replay/runtime/runtime.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>

#include "hsa/runtime_library.h"

namespace hsarr::replay {

Runtime::Runtime() {
  lock_.lock();
  library_ = open_runtime();
  if (!library_) throw runtime_lacks(kNoRuntime);
  if (const uint32_t status = status_of(hsa_init)) {
    throw unsupported(fmt::format("ROCr does not start: {}; `hsarr doctor` may say why", status_name(status)));
  }
  hsa_amd_system_event_callback_t on_event = [](const hsa_amd_event_t* event, void* self) {
    const bool is_fault = event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT;
    static_cast<Runtime*>(self)->report(
        {is_fault, is_fault ? event->memory_fault.virtual_address : 0, HSA_STATUS_ERROR});
    return HSA_STATUS_SUCCESS;  // Else the runtime aborts.
  };
  require(hsa_amd_register_system_event_handler, on_event, this);
}

void Runtime::on_queue_error(uint32_t status, uint64_t, void* runtime) {
  // With a current driver a memory fault is also reported to its queue, without the address.
  constexpr uint32_t kMemoryFault = 43;
  if (status != kMemoryFault) static_cast<Runtime*>(runtime)->report({.status = status});
}

void Runtime::report_fault(uint64_t page) {
  if (!error()) report({true, page, HSA_STATUS_ERROR});
}

void Runtime::report(GpuError error) {
  const GpuError* none = nullptr;
  error_.compare_exchange_strong(none, new GpuError(error));
}

AnyFunction Runtime::find(FunctionId id) {
  AnyFunction& function = functions_[static_cast<size_t>(id)];
  if (!function) function = reinterpret_cast<AnyFunction>(dlsym(library_, std::string(function_of(id).name).c_str()));
  return function;
}

uint64_t Runtime::call_with(FunctionId id, const Arguments& arguments) {
  const AnyFunction function = find(id);
  if (!function) throw runtime_lacks(fmt::format("the trace needs {}, which this ROCr lacks", function_of(id).name));
  in_progress_ = {id, ++calls_};
  lock_.unlock();
  const uint64_t result = invoke(function, arguments);
  lock_.lock();
  in_progress_.reset();
  return result;
}

Stop Runtime::failed(FunctionId id, uint32_t status) {
  if (function_of(id).table() == ApiTable::image && status == HSA_STATUS_ERROR_NOT_INITIALIZED) {
    return runtime_lacks("the trace uses images, and this ROCr was built without them");
  }
  std::string message =
      fmt::format("{} succeeded in the recording, but here it gives {}", function_of(id).name, status_name(status));
  if (status == HSA_STATUS_ERROR_OUT_OF_RESOURCES) return unsupported(message + "; this machine may be too small");
  return {Outcome::diverged, {FindingKind::status, std::move(message)}};
}

}  // namespace hsarr::replay
