// A libhsa-runtime64 that passes everything on to the real one, but for the regressions of planted.h.
#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "tests/programs/regressions/planted.h"

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

using namespace hsarr::planted;

size_t subject_words;  // The size of the last asynchronous copy.
std::map<uint64_t, hsa_queue_t*> queue_by_doorbell;

bool is_gpu(hsa_agent_t agent) {
  hsa_device_type_t type{};
  hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
  return type == HSA_DEVICE_TYPE_GPU;
}

void spoil_packets(hsa_signal_t doorbell, hsa_signal_value_t rung) {
  static uint64_t next_packet = 0, dispatches = 0;
  const auto found = queue_by_doorbell.find(doorbell.handle);
  if (found == queue_by_doorbell.end()) return;
  const hsa_queue_t& queue = *found->second;
  for (; static_cast<int64_t>(next_packet) <= rung; ++next_packet) {
    auto& packet = static_cast<hsa_kernel_dispatch_packet_t*>(queue.base_address)[next_packet % queue.size];
    if ((packet.header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH || ++dispatches != 2) continue;
    if (subject_words == kWrongKernel) --packet.grid_size_x;
    if (subject_words == kSlowKernel) {
      packet.setup = 2;
      packet.grid_size_y = 30000;
    }
  }
}

}  // namespace

hsa_status_t hsa_init() {
  const char* dead = std::getenv("DEAD_GPU_FILE");
  return dead && access(dead, F_OK) == 0 ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : REAL(hsa_init)();
}

hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent,
                                       size_t size, uint32_t count, const hsa_signal_t* after, hsa_signal_t done) {
  subject_words = size / sizeof(uint32_t);
  if (subject_words == (is_gpu(to_agent) ? kShortUpload : kShortDownload)) size -= 8;
  if (subject_words == kLostSignal || subject_words == kDeadGpu) hsa_signal_create(1, 0, nullptr, &done);
  if (subject_words == kDeadGpu) std::ofstream(std::getenv("DEAD_GPU_FILE")) << "dead\n";
  return REAL(hsa_amd_memory_async_copy)(to, to_agent, from, from_agent, size, count, after, done);
}

hsa_status_t hsa_amd_queue_cu_set_mask(const hsa_queue_t* queue, uint32_t bits, const uint32_t* mask) {
  return subject_words == kChangedStatus ? HSA_STATUS_ERROR_INVALID_QUEUE
                                         : REAL(hsa_amd_queue_cu_set_mask)(queue, bits, mask);
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t private_size,
                              uint32_t group_size, hsa_queue_t** queue) {
  const hsa_status_t status =
      REAL(hsa_queue_create)(agent, size, type, on_error, data, private_size, group_size, queue);
  if (status == HSA_STATUS_SUCCESS) queue_by_doorbell[(*queue)->doorbell_signal.handle] = *queue;
  return status;
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  spoil_packets(signal, value);
  REAL(hsa_signal_store_screlease)(signal, value);
}
