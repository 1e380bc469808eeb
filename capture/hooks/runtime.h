#pragma once

// The runtime below us: its function tables, and what they held before we took their place.

#include <fmt/core.h>

#include "capture/hooks/unknown_slots.h"
#include "capture/preload/preload.h"
#include "hsa/status_name.h"
#include "hsarr/error.h"

namespace hsarr::capture {

using Hook = uint64_t (*)(const Function& function, const Arguments& arguments);

// Makes every function of ROCr's tables call one of these. Throws Error, with nothing changed, if a table has a layout
// that is newer than hsarr.
void install_hooks(void* api_table, Hook hook, UnknownHook unknown_hook);

std::string describe_slot(uint16_t id);  // "function 93 of ROCr's AMD table"

AnyFunction real_function(FunctionId id);  // Null if this runtime lacks it.

// Most calls fit in registers, and need no copy of the stack words.
inline uint64_t invoke_real(const Function& function, const Arguments& a) {
  const AnyFunction real = real_function(function.id);
  if (function.parameters.size() > kRegisterArguments) return invoke(real, a);
  using InRegisters = uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
  return reinterpret_cast<InRegisters>(reinterpret_cast<void (*)()>(real))(a[0], a[1], a[2], a[3], a[4], a[5]);
}

// ROCr calls some of its own public functions. While one of these lives, such calls are not the program's.
class InsideRuntime {
 public:
  InsideRuntime() { ++hsarr_thread.runtime_depth; }
  InsideRuntime(const InsideRuntime&) = delete;
  ~InsideRuntime() { --hsarr_thread.runtime_depth; }

  static bool now() { return hsarr_thread.runtime_depth != 0; }
};

// Calls the runtime on the recorder's own behalf. Handles are passed as integers.
inline uint64_t call_runtime(FunctionId id, const Arguments& arguments) {
  const InsideRuntime inside;
  return invoke(real_function(id), arguments);
}

template <typename... Values>
uint64_t real(FunctionId id, Values... values) {
  return call_runtime(id, {as_word(values)...});
}

// Throws Error if it fails.
template <typename... Values>
void require_real(FunctionId id, Values... values) {
  if (const auto status = static_cast<uint32_t>(real(id, values...))) {
    throw Error(fmt::format("the recorder's own call of {} gave {}", function_of(id).name, status_name(status)));
  }
}

}  // namespace hsarr::capture
