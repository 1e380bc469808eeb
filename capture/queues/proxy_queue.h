#pragma once

// The queue that the program sees in place of a GPU's.
//
// The program fills a ring of ours, and a packet is copied to the same index of the real ring once it is in the trace.
// So nothing reaches the GPU unrecorded. ROCr's own intercept queue would do that too, but it ignores the doorbell's
// value, reports packets as read when they are only passed on, and before 6.0 aborts when the real ring is full.

#include <hsa/amd_hsa_queue.h>

#include <memory>
#include <optional>

#include "hsa/packet.h"

namespace hsarr::capture {

class ProxyQueue : public std::enable_shared_from_this<ProxyQueue> {
 public:
  // Throws Error if the runtime has no memory for it.
  ProxyQueue(amd_queue_t* real_queue, uint64_t pool);
  ProxyQueue(const ProxyQueue&) = delete;
  ~ProxyQueue();

  uint64_t handle() const { return reinterpret_cast<uint64_t>(proxy_); }
  uint64_t real_handle() const { return reinterpret_cast<uint64_t>(real_); }
  uint64_t ring_address() const { return reinterpret_cast<uint64_t>(proxy_->hsa_queue.base_address); }
  uint64_t real_ring_address() const { return reinterpret_cast<uint64_t>(real_->hsa_queue.base_address); }
  uint64_t doorbell() const { return doorbell_; }
  const volatile uint64_t* read_index() const { return &real_->read_dispatch_id; }

  void ring(int64_t index) { rung_end_ = std::max(rung_end_, index + 1); }
  // Takes up a ring by a kernel, and shows the read index to those that load it without a call. True if one rang.
  bool refresh();

  uint64_t next_index() const { return next_; }
  std::optional<Packet> next_packet() const;  // If it is valid and rung for.
  uint64_t unrung_packets() const;

  void pass_on(const Packet& packet);
  void ring_real();

  unsigned users = 0;  // A GPU has one cooperative queue, which everyone who asks is given.

 private:
  amd_queue_t* real_;
  amd_queue_t* proxy_ = nullptr;
  uint64_t doorbell_ = 0;
  uint64_t next_;
  uint64_t rung_real_;
  int64_t rung_end_ = 0;
};

// The packet in a slot, if its producer has finished with it.
std::optional<Packet> published_packet(const hsa_queue_t& queue, uint64_t index);

}  // namespace hsarr::capture
