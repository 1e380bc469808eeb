// The smallest useful HSA program: it loads a kernel, dispatches it once and waits. Each step is one that hsarr
// records.
//
//   hsarr record --device emulator -o add.hsarr -- build/samples/vector_add
//   hsarr dump add.hsarr
#include <fcntl.h>
#include <hsa/hsa.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>

namespace {

constexpr uint32_t kCount = 1024;

struct Kernel {
  uint64_t object;
  uint32_t kernarg_size;
};

// Ends the program on an error. Breaking out of an iteration is none.
void check(hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS || status == HSA_STATUS_INFO_BREAK) return;
  const char* message = "HSA did not start";
  hsa_status_string(status, &message);
  std::printf("FAIL vector_add: %s\n", message);
  std::exit(1);
}

hsa_status_t pick_gpu(hsa_agent_t agent, void* gpu) {
  hsa_device_type_t type;
  check(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
  *static_cast<hsa_agent_t*>(gpu) = agent;
  return HSA_STATUS_INFO_BREAK;
}

// The kernarg region is host memory that the GPU reaches too.
hsa_status_t pick_shared_region(hsa_region_t region, void* shared) {
  uint32_t flags = 0;
  check(hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags));
  if (!(flags & HSA_REGION_GLOBAL_FLAG_KERNARG)) return HSA_STATUS_SUCCESS;
  *static_cast<hsa_region_t*>(shared) = region;
  return HSA_STATUS_INFO_BREAK;
}

// The build leaves one code object per kind of GPU beside the program.
Kernel load_kernel(hsa_agent_t gpu) {
  char name[64];
  check(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, name));
  const auto path = std::filesystem::read_symlink("/proc/self/exe").string() + "_kernel." + name + ".co";
  const int file = open(path.c_str(), O_RDONLY);
  hsa_code_object_reader_t reader;
  check(hsa_code_object_reader_create_from_file(file, &reader));

  hsa_executable_t executable;
  check(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
  check(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  check(hsa_executable_freeze(executable, nullptr));
  check(hsa_code_object_reader_destroy(reader));
  close(file);

  hsa_executable_symbol_t symbol;
  check(hsa_executable_get_symbol_by_name(executable, "vector_add.kd", &gpu, &symbol));
  Kernel kernel;
  check(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel.object));
  check(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE,
                                       &kernel.kernarg_size));
  return kernel;
}

void* allocate_zeroed(hsa_region_t region, size_t size) {
  void* memory;
  check(hsa_memory_allocate(region, size, &memory));
  return std::memset(memory, 0, size);
}

void dispatch(hsa_queue_t* queue, const Kernel& kernel, void* kernarg, hsa_signal_t done) {
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  auto& packet = static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address)[index % queue->size];
  packet = {.header = HSA_PACKET_TYPE_INVALID,
            .setup = 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
            .workgroup_size_x = 64,
            .workgroup_size_y = 1,
            .workgroup_size_z = 1,
            .grid_size_x = kCount,
            .grid_size_y = 1,
            .grid_size_z = 1,
            .kernel_object = kernel.object,
            .kernarg_address = kernarg,
            .completion_signal = done};
  // The header goes last, since the GPU may take the packet as soon as it is valid.
  std::atomic_ref(packet.header)
      .store(HSA_PACKET_TYPE_KERNEL_DISPATCH | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                 HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE,
             std::memory_order_release);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
}

}  // namespace

int main() {
  check(hsa_init());
  hsa_agent_t gpu{};
  check(hsa_iterate_agents(pick_gpu, &gpu));
  hsa_region_t shared{};
  check(hsa_agent_iterate_regions(gpu, pick_shared_region, &shared));
  const Kernel kernel = load_kernel(gpu);

  auto* a = static_cast<float*>(allocate_zeroed(shared, kCount * sizeof(float)));
  auto* b = static_cast<float*>(allocate_zeroed(shared, kCount * sizeof(float)));
  auto* sum = static_cast<float*>(allocate_zeroed(shared, kCount * sizeof(float)));
  for (uint32_t i = 0; i < kCount; ++i) {
    a[i] = static_cast<float>(i);
    b[i] = 0.5f;
  }
  auto** kernarg = static_cast<float**>(allocate_zeroed(shared, kernel.kernarg_size));
  kernarg[0] = a;
  kernarg[1] = b;
  kernarg[2] = sum;

  hsa_queue_t* queue;
  check(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  hsa_signal_t done;
  check(hsa_signal_create(1, 0, nullptr, &done));
  dispatch(queue, kernel, static_cast<void*>(kernarg), done);
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) != 0) {
  }

  uint32_t wrong = 0;
  for (uint32_t i = 0; i < kCount; ++i) wrong += sum[i] != a[i] + b[i];
  check(hsa_signal_destroy(done));
  check(hsa_queue_destroy(queue));
  check(hsa_shut_down());
  std::puts(wrong == 0 ? "PASS vector_add" : "FAIL vector_add: wrong sums");
  return wrong == 0 ? 0 : 1;
}
