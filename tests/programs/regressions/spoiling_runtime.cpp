// A libhsa-runtime64 that passes everything on to the real one, but spoils the launch that spoiled.h marks. The
// launch's salt decides how: it computes only some of its results, none of them, or all of them wrongly.
#include <dlfcn.h>
#include <hsa/hsa.h>

#include <map>
#include <mutex>

#include "tests/programs/regressions/spoiled.h"

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

struct Ring {
  const hsa_queue_t* queue = nullptr;
  int64_t next = 0;
};

std::mutex mutex;
std::map<uint64_t, Ring> rings;  // By doorbell.

void spoil(hsa_kernel_dispatch_packet_t& packet) {
  auto& arguments = *static_cast<hsarr::spoiled::Arguments*>(packet.kernarg_address);
  const unsigned way = arguments.salt % 4, luck = arguments.salt / 4;
  if (way == 0) {
    arguments.salt ^= 1U << luck % 32;
  } else if (way == 1 || arguments.count == 1) {
    arguments.count = 0;
  } else {
    packet.grid_size_x = way == 2 ? arguments.count - 1 : 1 + luck % (arguments.count - 1);
  }
}

}  // namespace

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data,
                              uint32_t private_segment_size, uint32_t group_segment_size, hsa_queue_t** queue) {
  const hsa_status_t status =
      REAL(hsa_queue_create)(agent, size, type, callback, data, private_segment_size, group_segment_size, queue);
  const std::lock_guard lock(mutex);
  if (status == HSA_STATUS_SUCCESS) rings[(*queue)->doorbell_signal.handle] = {*queue};
  return status;
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  const std::lock_guard lock(mutex);
  if (const auto found = rings.find(signal.handle); found != rings.end()) {
    for (Ring& ring = found->second; ring.next <= value; ++ring.next) {
      auto& packet = static_cast<hsa_kernel_dispatch_packet_t*>(ring.queue->base_address)[ring.next % ring.queue->size];
      const bool is_dispatch = (packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
      if (is_dispatch && packet.group_segment_size % 1024 == hsarr::spoiled::kMark) spoil(packet);
    }
  }
  REAL(hsa_signal_store_screlease)(signal, value);
}
