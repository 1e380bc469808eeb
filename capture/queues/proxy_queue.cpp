#include "capture/queues/proxy_queue.h"

#include <hsa/hsa_ext_amd.h>

#include <utility>

#include "capture/hooks/runtime.h"
#include "format/journal.h"

namespace hsarr::capture {
namespace {

constexpr int64_t kNotRung = -1;

uint16_t* slot_of(const hsa_queue_t& queue, uint64_t index) {
  return &(static_cast<hsa_kernel_dispatch_packet_t*>(queue.base_address) + (index & (queue.size - 1)))->header;
}

}  // namespace

std::optional<Packet> published_packet(const hsa_queue_t& queue, uint64_t index) {
  const uint16_t* slot = slot_of(queue, index);
  if ((__atomic_load_n(slot, __ATOMIC_ACQUIRE) & 0xff) == HSA_PACKET_TYPE_INVALID) return std::nullopt;
  return Packet({reinterpret_cast<const uint8_t*>(slot), sizeof(hsa_kernel_dispatch_packet_t)});
}

ProxyQueue::ProxyQueue(amd_queue_t* real_queue, uint64_t pool)
    : real_(real_queue), next_(real_->write_dispatch_id), rung_real_(next_) {
  using enum FunctionId;
  // A soft queue is one whose indices ROCr's own functions can work on, in memory that a kernel can read.
  require_real(hsa_amd_signal_create, kNotRung, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &doorbell_);
  require_real(hsa_soft_queue_create, pool, real_->hsa_queue.size, HSA_QUEUE_TYPE_MULTI,
               HSA_QUEUE_FEATURE_KERNEL_DISPATCH, doorbell_, &proxy_);
  void* const ring = proxy_->hsa_queue.base_address;
  std::memcpy(static_cast<void*>(proxy_), real_, sizeof *proxy_);
  proxy_->hsa_queue.base_address = ring;
  proxy_->hsa_queue.doorbell_signal.handle = doorbell_;
}

ProxyQueue::~ProxyQueue() {
  real(FunctionId::hsa_queue_destroy, proxy_);
  real(FunctionId::hsa_signal_destroy, doorbell_);
}

bool ProxyQueue::refresh() {
  __atomic_store_n(&proxy_->read_dispatch_id, __atomic_load_n(read_index(), __ATOMIC_ACQUIRE), __ATOMIC_RELEASE);
  const int64_t index = signal_value(doorbell_);
  ring(index);
  return index != kNotRung;
}

std::optional<Packet> ProxyQueue::next_packet() const {
  if (static_cast<int64_t>(next_) >= rung_end_) return std::nullopt;
  return published_packet(proxy_->hsa_queue, next_);
}

uint64_t ProxyQueue::unrung_packets() const {
  uint64_t count = 0;
  while (count < proxy_->hsa_queue.size && published_packet(proxy_->hsa_queue, next_ + count)) ++count;
  return count;
}

void ProxyQueue::pass_on(const Packet& packet) {
  __atomic_store_n(slot_of(proxy_->hsa_queue, next_), HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
  packet.publish(slot_of(real_->hsa_queue, next_++));
  claim_cache_line(slot_of(real_->hsa_queue, next_ + 2));
}

void ProxyQueue::ring_real() {
  if (std::exchange(rung_real_, next_) == next_) return;
  // Typed calls, since this is on the path of every launch.
  const InsideRuntime inside;
  const auto store = [](FunctionId id, uint64_t target, uint64_t value) {
    reinterpret_cast<void (*)(uint64_t, uint64_t)>(reinterpret_cast<void (*)()>(real_function(id)))(target, value);
  };
  store(FunctionId::hsa_queue_store_write_index_screlease, real_handle(), next_);
  store(FunctionId::hsa_signal_store_screlease, real_->hsa_queue.doorbell_signal.handle, next_ - 1);
}

}  // namespace hsarr::capture
