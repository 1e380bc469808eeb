// hsarr-self-test: an HSA program that has each GPU fill a buffer, change it by a kernel and copy it out. It prints
// what it finds, a "label: text" to a line, and exits with 0 if every result was right.

#include <dlfcn.h>
#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>

#include <filesystem>

#include "format/packet.h"
#include "format/runtime_library.h"
#include "hsarr/error.h"
#include "tools/self_test/kernel.h"

// Calls a function of the runtime, which is not linked in, and throws if it fails.
#define ROCR_CALL(function, ...) reinterpret_cast<decltype(&(function))>(find_in_runtime(#function))(__VA_ARGS__)
#define ROCR_CHECK(function, ...) check_status(#function, ROCR_CALL(function, __VA_ARGS__))

namespace hsarr::self_test {
namespace {

constexpr uint32_t kWords = 256;
constexpr uint32_t kPattern = 0x5e1f7e57;

void* find_in_runtime(const char* name) {
  static void* const runtime = open_runtime();
  if (!runtime) throw Error(kNoRuntime);
  return dlsym(runtime, name);
}

void check_status(const char* function, hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* text = "unknown status";
  ROCR_CALL(hsa_status_string, status, &text);
  throw Error(fmt::format("{} failed with {:#x}: {}", function, static_cast<unsigned>(status), text));
}

template <typename Item>
hsa_status_t collect(Item item, void* items) {
  static_cast<std::vector<Item>*>(items)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

template <typename Value>
Value agent_info(hsa_agent_t agent, unsigned attribute) {
  Value value{};
  ROCR_CHECK(hsa_agent_get_info, agent, static_cast<hsa_agent_info_t>(attribute), &value);
  return value;
}

// A page from the owner's first pool that has the flag.
uint32_t* allocate(hsa_agent_t owner, uint32_t flag, hsa_agent_t gpu) {
  std::vector<hsa_amd_memory_pool_t> pools;
  ROCR_CHECK(hsa_amd_agent_iterate_memory_pools, owner, collect, &pools);
  for (const hsa_amd_memory_pool_t pool : pools) {
    uint32_t flags = 0;
    ROCR_CALL(hsa_amd_memory_pool_get_info, pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    if ((flags & flag) == 0) continue;
    void* memory = nullptr;
    ROCR_CHECK(hsa_amd_memory_pool_allocate, pool, kPageSize, 0, &memory);
    ROCR_CHECK(hsa_amd_agents_allow_access, 1, &gpu, nullptr, memory);
    return static_cast<uint32_t*>(memory);
  }
  throw Error("the runtime offers no suitable memory pool");
}

uint64_t load_kernel(hsa_agent_t gpu, ByteView code) {
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  hsa_executable_symbol_t symbol{};
  uint64_t kernel = 0;
  ROCR_CHECK(hsa_code_object_reader_create_from_memory, code.data(), code.size(), &reader);
  ROCR_CHECK(hsa_executable_create_alt, agent_info<hsa_profile_t>(gpu, HSA_AGENT_INFO_PROFILE),
             HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable);
  ROCR_CHECK(hsa_executable_load_agent_code_object, executable, gpu, reader, nullptr, nullptr);
  ROCR_CHECK(hsa_executable_freeze, executable, nullptr);
  ROCR_CHECK(hsa_executable_get_symbol_by_name, executable, kKernelSymbol, &gpu, &symbol);
  ROCR_CHECK(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel);
  return kernel;
}

// Calls start(signal), and waits for the signal. Whoever runs this program bounds the wait.
template <typename Start>
void start_and_wait(Start start) {
  hsa_signal_t done{};
  ROCR_CHECK(hsa_signal_create, 1, 0, nullptr, &done);
  start(done);
  while (ROCR_CALL(hsa_signal_wait_scacquire, done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) >
         0) {
  }
}

void run_kernel(hsa_agent_t gpu, uint64_t kernel, void* kernargs) {
  hsa_queue_t* queue = nullptr;
  ROCR_CHECK(hsa_queue_create, gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue);
  start_and_wait([&](hsa_signal_t done) {
    const hsa_kernel_dispatch_packet_t dispatch{
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                  HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE,
        .setup = 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
        .workgroup_size_x = kWords,
        .workgroup_size_y = 1,
        .workgroup_size_z = 1,
        .grid_size_x = kWords,
        .grid_size_y = 1,
        .grid_size_z = 1,
        .kernel_object = kernel,
        .kernarg_address = kernargs,
        .completion_signal = done};
    ROCR_CALL(hsa_queue_store_write_index_relaxed, queue, 1);
    Packet(bytes_of(dispatch)).publish(queue->base_address);
    ROCR_CALL(hsa_signal_store_screlease, queue->doorbell_signal, 0);
  });
  ROCR_CHECK(hsa_queue_destroy, queue);
}

// `code` must last as long as the runtime.
void test_gpu(hsa_agent_t gpu, hsa_agent_t cpu, ByteView code) {
  uint32_t* words = allocate(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, gpu);
  ROCR_CHECK(hsa_amd_memory_fill, words, kPattern, kWords);
  if (!code.empty()) {
    uint32_t* kernargs = allocate(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT, gpu);
    std::memcpy(kernargs, static_cast<void*>(&words), sizeof words);
    run_kernel(gpu, load_kernel(gpu, code), kernargs);
  }
  uint32_t* results = allocate(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, gpu);
  start_and_wait([&](hsa_signal_t done) {
    ROCR_CHECK(hsa_amd_memory_async_copy, results, cpu, words, gpu, kWords * sizeof *words, 0, nullptr, done);
  });
  for (uint32_t i = 0; i < kWords; ++i) {
    const uint32_t expected = code.empty() ? kPattern : kPattern ^ i;
    if (results[i] != expected) throw Error(fmt::format("word {} is {:#x}, not {:#x}", i, results[i], expected));
  }
}

void test_all() {
  Dl_info library{};
  dladdr(find_in_runtime("hsa_init"), &library);
  fmt::print("runtime: {}\n", std::filesystem::canonical(library.dli_fname).string());
  ROCR_CHECK(hsa_init);
  std::vector<hsa_agent_t> gpus;
  ROCR_CHECK(hsa_iterate_agents, collect, &gpus);
  const hsa_agent_t cpu = gpus.at(0);
  std::erase_if(gpus, [](hsa_agent_t agent) {
    return agent_info<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE) != HSA_DEVICE_TYPE_GPU;
  });
  if (gpus.empty())
    throw Error("the runtime sees no GPU; it may be too old for this one, or ROCR_VISIBLE_DEVICES hides it");

  std::vector<Bytes> code_objects;
  for (const hsa_agent_t gpu : gpus) {
    const std::string processor = agent_info<std::array<char, 64>>(gpu, HSA_AGENT_INFO_NAME).data();
    const Bytes& code = code_objects.emplace_back(code_object_for(processor));
    fmt::print("gpu: {}, {} compute units{}\n", processor,
               agent_info<uint32_t>(gpu, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
               code.empty() ? " (tested by fill and copy only)" : "");
    test_gpu(gpu, cpu, code);
  }
  ROCR_CHECK(hsa_shut_down);
}

}  // namespace
}  // namespace hsarr::self_test

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // It may be killed.
  try {
    hsarr::self_test::test_all();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
