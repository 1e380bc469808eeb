#pragma once

#include <atomic>
#include <mutex>

#include "hsa/agents.h"
#include "hsa/status_name.h"
#include "replay/runtime/stop.h"

namespace hsarr::replay {

using enum FunctionId;  // So that a call reads as its name.

// The real ROCr, loaded at run time, so that one build serves every version.
class Runtime {
 public:
  Runtime();  // Throws Stop if there is none.

  bool has(FunctionId id) { return find(id) != nullptr; }

  // Throws Stop if this runtime lacks the function.
  uint64_t call_with(FunctionId id, const Arguments& arguments);
  RuntimeCaller caller() {
    return [this](FunctionId id, const Arguments& arguments) { return call_with(id, arguments); };
  }
  template <typename... Values>
  uint64_t call(FunctionId id, Values... values) {
    return call_with(id, {as_word(values)...});
  }
  template <typename... Values>
  uint32_t status_of(FunctionId id, Values... values) {
    return static_cast<uint32_t>(call(id, values...));
  }

  // For a call that succeeded in the recording. Throws Stop if it fails now.
  template <typename... Values>
  void require(FunctionId id, Values... values) {
    if (const uint32_t status = status_of(id, values...)) throw failed(id, status);
  }
  static Stop failed(FunctionId id, uint32_t status);

  // For hsa_queue_create, with this object as its data.
  static void on_queue_error(uint32_t status, uint64_t queue, void* runtime);
  void report_fault(uint64_t page);  // For one that was heard of in another way.
  const GpuError* error() const { return error_.load(std::memory_order_acquire); }

  // The replay holds this lock except during a call. A watchdog that takes it, when a call never returns, therefore
  // finds everything in order.
  std::mutex& lock() { return lock_; }
  struct CallInProgress {
    FunctionId function;
    uint64_t number;
  };
  std::optional<CallInProgress> call_in_progress() const { return in_progress_; }

 private:
  AnyFunction find(FunctionId id);
  void report(GpuError error);

  void* library_ = nullptr;
  std::array<AnyFunction, kFunctionIds> functions_{};
  std::atomic<const GpuError*> error_ = nullptr;
  std::mutex lock_;
  std::optional<CallInProgress> in_progress_;
  uint64_t calls_ = 0;
};

}  // namespace hsarr::replay
