#pragma once

// What the raw HSA scenarios share. A scenario is a short process, so it frees only what it means to test the freeing
// of.

#include <dlfcn.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <source_location>
#include <span>
#include <string>
#include <vector>

#include "tests/programs/scenario.h"

namespace hsarr::programs {

using Where = std::source_location;

void check(hsa_status_t status, Where where = Where::current());

// Calls a function that Debian's ROCr lacks. The arguments must have the types of its parameters.
template <class... Arguments>
hsa_status_t call_newer(const char* name, Arguments... values) {
  void* function = dlsym(RTLD_DEFAULT, name);
  require(function, std::string("this runtime lacks ") + name, __FILE__, __LINE__);
  return reinterpret_cast<hsa_status_t (*)(Arguments...)>(function)(values...);
}

// The callback for hsa_*_iterate_* that fills a std::vector<Item>.
template <class Item>
hsa_status_t collect(Item item, void* items) {
  static_cast<std::vector<Item>*>(items)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

// Code

struct Kernel {
  uint64_t object;
  uint32_t group_size;
  uint32_t private_size;
};

class Executable {
 public:
  // `define` runs before the code object is loaded.
  Executable(hsa_agent_t agent, std::string code, const std::function<void(hsa_executable_t)>& define = {});
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  hsa_executable_t handle() const { return executable_; }
  Kernel kernel(const std::string& name) const;
  uint32_t* variable(const std::string& name) const;

 private:
  hsa_executable_symbol_t symbol(const std::string& name) const;

  hsa_agent_t agent_;
  std::string code_;  // The runtime keeps pointing into it.
  hsa_executable_t executable_{};
};

// The machine. The first use of any of these starts HSA.

struct Gpu {
  hsa_agent_t agent;
  hsa_amd_memory_pool_t vram;
  Executable* kernels;  // Those of kernels.cl.
  Kernel mix_words;
};

struct Host {
  hsa_agent_t agent;
  hsa_amd_memory_pool_t kernarg;
  hsa_amd_memory_pool_t fine;
  hsa_amd_memory_pool_t coarse;
};

const Host& host();
const Gpu& gpu(size_t index = 0);
inline Kernel kernel(const std::string& name) { return gpu().kernels->kernel(name); }
hsa_region_t kernarg_region();

// The path and the contents of the code object built from NAME.cl.
std::string code_object_path(const std::string& name, hsa_agent_t agent = gpu().agent);
std::string code_object(const std::string& name, hsa_agent_t agent = gpu().agent);

// Memory

using Words = std::span<uint32_t>;
using Values = std::vector<uint32_t>;

constexpr size_t kWords = 1024;
constexpr size_t kPageBytes = 4096;

// Every GPU may access these.
Words allocate(hsa_amd_memory_pool_t pool, size_t count = kWords);
inline Words pinned(size_t count = kWords) { return allocate(host().fine, count); }
inline Words vram(size_t count = kWords) { return allocate(gpu().vram, count); }
// Pages that the runtime does not know.
Words anonymous_pages(size_t count);
// Returns the address at which GPUs see `words`.
Words lock(Words words);
// Makes plain memory reachable by its attributes alone. It goes away with no HSA call.
Words announce(Words words);

// As /proc/self/maps has it, such as "rw-".
std::string protection_of(const void* address);

Values pattern(uint32_t seed, size_t count = kWords);
Values mixed(std::span<const uint32_t> words, uint32_t salt);

// By CPU stores; by hsa_memory_copy; and back by hsa_memory_copy. The first two return `to`.
Words store(Words to, const Values& values);
Words upload(Words to, const Values& values);
Values download(Words from);

void expect_words(std::span<const uint32_t> actual, const Values& expected, Where where = Where::current());

// Signals

hsa_signal_t make_signal(hsa_signal_value_t value = 1);
void wait(hsa_signal_t signal, hsa_signal_value_t value = 0);
// Fails if the signal reaches 0 within a few milliseconds.
void expect_pending(hsa_signal_t signal, Where where = Where::current());
// Returns the completion signal.
hsa_signal_t copy_async(Words to, hsa_agent_t to_agent, Words from, hsa_agent_t from_agent,
                        const std::vector<hsa_signal_t>& after = {}, hsa_signal_t done = make_signal());

// Packets. Each has the barrier bit and system-scope fences.

union Packet {
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_agent_dispatch_packet_t agent;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t barrier_value;
  uint32_t words[16];
};

Packet blank_packet(hsa_packet_type_t type, uint8_t vendor_format = 0);
Packet barrier(const std::vector<hsa_signal_t>& dependencies, hsa_packet_type_t type = HSA_PACKET_TYPE_BARRIER_AND);
Packet dispatch_packet(const Kernel& kernel, size_t items, void* kernarg);

// Kernel arguments come from a ring that gets reused, as in HIP.
constexpr size_t kKernargBytes = 256;
constexpr size_t kKernargSlots = 1024;
std::byte* next_kernarg();

template <class... Arguments>
Packet dispatch(const Kernel& kernel, size_t items, Arguments... values) {
  std::byte* kernarg = next_kernarg();
  size_t end = 0;
  [[maybe_unused]] const auto append = [&](const void* value, size_t size) {
    end = (end + size - 1) / size * size + size;
    std::memcpy(kernarg + end - size, value, size);
  };
  (append(static_cast<const void*>(&values), sizeof(Arguments)), ...);
  return dispatch_packet(kernel, items, kernarg);
}

inline Packet mix(Words to, Words from, uint32_t salt, const Kernel& kernel = gpu().mix_words) {
  return dispatch(kernel, to.size(), to.data(), from.data(), salt);
}

class Queue {
 public:
  explicit Queue(hsa_queue_t* queue) : queue_(queue) {}
  Queue() : Queue(64) {}
  explicit Queue(uint32_t size, hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI, hsa_agent_t agent = gpu().agent);

  hsa_queue_t* handle() const { return queue_; }

  // Writes the packet without ringing the doorbell, and returns its index. Waits while the ring is full.
  uint64_t publish(Packet packet, hsa_signal_t done = {}) const;
  void ring(uint64_t index) const;
  // Both of the above. Returns `done`.
  hsa_signal_t submit(const Packet& packet, hsa_signal_t done = {}) const;
  // Submits, and waits until it and everything before it have finished.
  void run(const Packet& packet) const;
  void finish() const { run(barrier({})); }

 private:
  hsa_queue_t* queue_;
};

// One dispatch, with its input in pinned memory and its result checked.
void mix_and_check(const Queue& queue, uint32_t salt);

// Threads and processes

void in_threads(unsigned count, const std::function<void(unsigned)>& body);
// Runs `body` in a forked child, which must succeed.
void in_child(const std::function<void()>& body);
// Replaces this process with the same program, running another scenario.
[[noreturn]] void exec_scenario(std::vector<std::string> name_and_arguments);

}  // namespace hsarr::programs
