#include "engine/self_test/rocr.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "hsa/runtime_library.h"
#include "hsarr/error.h"

namespace hsarr::self_test {

void* find_in_runtime(const char* name) {
  static void* const runtime = open_runtime();
  if (!runtime) throw RuntimeLacking(kNoRuntime);
  return dlsym(runtime, name);
}

void check_status(const char* function, hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* text = "unknown status";
  ROCR_CALL(hsa_status_string, status, &text);
  throw Error(fmt::format("{} failed with {:#x}: {}", function, static_cast<unsigned>(status), text));
}

}  // namespace hsarr::self_test
