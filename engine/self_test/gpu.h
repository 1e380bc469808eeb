#pragma once

// One GPU, as the self-test uses it. Whoever runs the self-test bounds its waits, and its end frees what it took.

#include <array>
#include <span>
#include <string>

#include "base/bytes.h"
#include "engine/self_test/rocr.h"
#include "hsa/packet.h"

namespace hsarr::self_test {

constexpr uint32_t kWords = 256;  // That the kernel changes.
constexpr uint32_t kPattern = 0x5e1f7e57;

enum class Memory { vram, fine_grained_host, coarse_grained_host };

class Gpu {
 public:
  Gpu(hsa_agent_t agent, hsa_agent_t cpu);

  const std::string& processor() const { return processor_; }
  uint32_t compute_units() const;
  bool has_kernel() const { return !code_.empty(); }
  bool has_large_bar() const;

  uint32_t* allocate(Memory kind, size_t bytes = kPageSize) const;
  void fill(uint32_t* words, uint32_t value, size_t count = kWords) const;
  // Through a copy engine, into new host memory.
  std::span<const uint32_t> download(const uint32_t* words, size_t count = kWords) const;

  // Loads the kernel once more, and gives its descriptor's address.
  uint64_t load_kernel() const;
  // Queues the kernel with the barrier bit, or a barrier packet in its place if has_kernel() is false. More than one
  // workgroup makes it last longer, and leaves the words undefined.
  hsa_signal_t submit(uint32_t* words, uint32_t workgroups = 1);
  // Queues a barrier packet that waits for the signal that this gives to fall to 0.
  hsa_signal_t submit_gate();
  void run_kernel(uint32_t* words) { wait(submit(words)); }
  bool ring_is_empty() const;
  void destroy_queue();

  static void wait(hsa_signal_t done);  // And destroys it.
  // Throws Error unless the words are kPattern as one run of the kernel leaves it.
  void expect_result(std::span<const uint32_t> words) const;

 private:
  hsa_amd_memory_pool_t pool_of(Memory kind) const;
  void create_queue();
  void publish(const Packet& packet);

  hsa_agent_t agent_, cpu_;
  std::string processor_;
  Bytes code_;  // It must last as long as the runtime.
  uint64_t kernel_ = 0;
  hsa_queue_t* queue_ = nullptr;
  uint64_t packets_ = 0;
};

// Starts the runtime, and says which it is. Leaves out the GPUs that HIP_VISIBLE_DEVICES hides.
std::vector<Gpu> start_runtime();

}  // namespace hsarr::self_test
