// A tool for HSA_TOOLS_LIB, as a profiler is. It puts an intercept queue in front of each queue and prints
// `tool saw a dispatch` for each dispatch packet. It calls the three functions that only a tool can reach.
#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>

#include <cstdio>

namespace {

decltype(hsa_amd_queue_intercept_create)* intercept_create;
decltype(hsa_amd_queue_intercept_register)* intercept_register;

void pass_on(const void* packets, uint64_t count, uint64_t, void*, hsa_amd_queue_intercept_packet_writer write) {
  for (uint64_t i = 0; i < count; ++i) {
    const uint16_t header = static_cast<const hsa_kernel_dispatch_packet_t*>(packets)[i].header;
    if ((header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    const bool to_system = (header >> HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE & 3) == HSA_FENCE_SCOPE_SYSTEM;
    std::puts(to_system ? "tool saw a dispatch" : "tool saw a dispatch that does not release to the system");
  }
  write(packets, count);
}

hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                          void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t private_size,
                          uint32_t group_size, hsa_queue_t** queue) {
  const hsa_status_t status = intercept_create(agent, size, type, on_error, data, private_size, group_size, queue);
  return status == HSA_STATUS_SUCCESS ? intercept_register(*queue, pass_on, nullptr) : status;
}

// `position` is that in ROCr 5.2's table. ROCr 5.6, whose table was the first of 55 entries, inserted two near the
// start.
template <class Function>
Function* amd_function(const AmdExtTable& table, size_t position) {
  const size_t entries = (table.version.minor_id - sizeof table.version) / sizeof(void*);
  return reinterpret_cast<Function* const*>(&table.version + 1)[entries >= 55 ? position + 2 : position];
}

}  // namespace

extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t, uint64_t, const char* const*) {
  intercept_create = amd_function<decltype(hsa_amd_queue_intercept_create)>(*table->amd_ext_, 35);
  intercept_register = amd_function<decltype(hsa_amd_queue_intercept_register)>(*table->amd_ext_, 36);
  amd_function<decltype(hsa_amd_runtime_queue_create_register)>(*table->amd_ext_, 39)(
      [](const hsa_queue_t*, hsa_agent_t, void*) {}, nullptr);
  table->core_->hsa_queue_create_fn = create_queue;
  return true;
}
