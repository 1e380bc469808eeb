// A libhsa-runtime64 that passes everything on to the real one, but loses every memory fault.
#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t /*callback*/, void* /*data*/) {
  const auto real = reinterpret_cast<decltype(&hsa_amd_register_system_event_handler)>(
      dlsym(RTLD_NEXT, "hsa_amd_register_system_event_handler"));
  return real([](const hsa_amd_event_t*, void*) { return HSA_STATUS_SUCCESS; }, nullptr);
}
