#pragma once

// The structures of ROCr's newest calls, field for field as its hsa_ext_amd.h has them. They are written apart from
// capture's own, so that the tests hold one against the other.

#include <hsa/hsa_ext_amd.h>

namespace hsarr::programs {

constexpr uint16_t kRingInVram = 1;
constexpr uint8_t kSdmaEngine = 1;
constexpr uint32_t kDoorbellId = 1;
constexpr uint64_t kNoRegister = 1;

struct QueueDesc {
  uint16_t version = 1;
  uint16_t flags = 0;
  uint8_t engine_type = 0;
  uint8_t reserved_header[3] = {};
  uint32_t queue_size_bytes = 64 * sizeof(hsa_kernel_dispatch_packet_t);
  hsa_amd_queue_priority_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL;
  void (*callback)(hsa_status_t, hsa_queue_t*, void*) = nullptr;
  void* callback_data = nullptr;
  hsa_queue_t* queue = nullptr;
  const uint32_t* cu_mask = nullptr;
  hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI;
  uint32_t private_segment_size = UINT32_MAX;
  uint32_t cu_mask_count = 0;
  uint32_t reserved_compute[3] = {};
  uint32_t traffic_class = 0;
  uint8_t reserved[20] = {};
};

struct SignalDesc {
  uint16_t version = 1;
  uint16_t flags = 0;
  uint8_t reserved_header[4] = {};
  hsa_signal_value_t initial_value = 1;
  uint64_t attributes = 0;
  uint32_t num_consumers = 0;
  uint32_t reserved_count = 0;
  const hsa_agent_t* consumers = nullptr;
  hsa_signal_t signal = {};
  uint8_t reserved[16] = {};
};

enum class CopyType : uint16_t { linear, broadcast, swap, indirect_src, indirect_dst, indirect_srcdst, rect };

struct RectEnd {
  hsa_pitched_ptr_t pitched_ptr;
  hsa_dim3_t offset;
};

// The words from `src` to `size` are values, or with entries the addresses of lists.
struct CopyOp {
  uint16_t version = 1;
  CopyType type = CopyType::linear;
  uint16_t num_entries = 0;
  uint16_t traffic_class = 0;
  hsa_signal_t completion_signal = {};
  const void* src = nullptr;
  hsa_agent_t src_agent = {};
  uint64_t dst_agent = 0;
  void* dst = nullptr;
  uint64_t size = 0;
  uint64_t dst_size = 0;
  struct {
    uint16_t function, scope;
    uint32_t reserved;
    void* addr;
    uint64_t value, mask;
  } wait = {};
  struct {
    uint16_t operation, scope;
    uint32_t reserved;
    void* addr;
    uint64_t data;
  } signal = {};
  uint64_t reserved = 0;
};

}  // namespace hsarr::programs
