// A libhsa-runtime64 that passes everything on to the real one, but harms one dispatch of host_memory.hip: the one that
// HARMED_DISPATCH counts to, from 0, among those whose first argument is the output. HARM says how.
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string_view>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

constexpr uint32_t kWords = 2048;
constexpr uint32_t kGroup = 256;

struct Ring {
  hsa_queue_t* queue;
  int64_t next;
};
std::map<uint64_t, Ring> ring_by_doorbell;

const char* setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

hsa_kernel_dispatch_packet_t* victim_among(Ring& ring, int64_t rung) {
  static uint64_t dispatches = 0;
  hsa_kernel_dispatch_packet_t* victim = nullptr;
  for (; ring.next <= rung; ++ring.next) {
    auto& packet = static_cast<hsa_kernel_dispatch_packet_t*>(ring.queue->base_address)[ring.next % ring.queue->size];
    const bool is_dispatch = (packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    if (!is_dispatch || (packet.grid_size_x != kWords && packet.grid_size_x != kGroup)) continue;
    if (dispatches++ == std::strtoul(setting("HARMED_DISPATCH"), nullptr, 10)) victim = &packet;
  }
  return victim;
}

}  // namespace

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t private_size,
                              uint32_t group_size, hsa_queue_t** queue) {
  const hsa_status_t status =
      REAL(hsa_queue_create)(agent, size, type, on_error, data, private_size, group_size, queue);
  if (status == HSA_STATUS_SUCCESS) ring_by_doorbell[(*queue)->doorbell_signal.handle] = {*queue, 0};
  return status;
}

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  const auto ring = ring_by_doorbell.find(signal.handle);
  hsa_kernel_dispatch_packet_t* victim = ring == ring_by_doorbell.end() ? nullptr : victim_among(ring->second, value);
  if (!victim) return REAL(hsa_signal_store_screlease)(signal, value);

  const std::string_view harm = setting("HARM");
  uint32_t*& output = *static_cast<uint32_t**>(victim->kernarg_address);
  if (harm == "shrink") victim->grid_size_x = kGroup;
  if (harm == "drop") victim->grid_size_x = 0;
  if (harm == "redirect") output = static_cast<uint32_t**>(victim->kernarg_address)[1];
  if (harm != "undo" && harm != "flip") return REAL(hsa_signal_store_screlease)(signal, value);

  uint32_t& word = output[kWords / 2];
  const uint32_t before = word;
  const hsa_signal_t done = victim->completion_signal;
  REAL(hsa_signal_store_screlease)(signal, value);
  while (hsa_signal_load_scacquire(done) > 0) usleep(100);
  word = harm == "undo" ? before : ~word;
}
