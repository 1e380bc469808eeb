// Two processes that share what HIP does not: a signal, a dmabuf and a vmem handle. In each, rank 1's kernel computes
// what rank 0 reads.

#include "base/file.h"
#include "tests/e2e/jobs/world.h"
#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

constexpr size_t kBlock = 2 << 20, kZero = 0;

// From rank 0 to rank 1.
File hand_over(const World& world, int descriptor) {
  char message = 0;
  if (world.rank() == 1) return receive_with_file(world.socket(), room_of(message));
  File file(descriptor);
  send_with_file(world.socket(), bytes_of(message), file);
  return file;
}

void take_turns(const World& world, Words words) {
  const Queue queue;
  const Words own = pinned();
  if (world.rank() == 0) queue.run(mix(words, store(own, pattern(1)), 2));
  world.barrier();
  if (world.rank() == 1) queue.run(mix(words, words, 3));
  world.barrier();
  queue.run(mix(own, words, 4));
  expect_words(own, mixed(mixed(mixed(pattern(1), 2), 3), 4));
  world.barrier();
}

// Rank 0's queue waits for rank 1's, and the hosts say nothing.
SCENARIO(signal) {
  const World world;
  const Queue queue;
  Words words = upload(vram(), pattern(1));
  struct {
    hsa_amd_ipc_memory_t memory;
    hsa_amd_ipc_signal_t signal;
  } handles{};
  hsa_signal_t done;
  if (world.rank() == 0) {
    check(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_IPC, &done));
    check(hsa_amd_ipc_memory_create(words.data(), words.size_bytes(), &handles.memory));
    check(hsa_amd_ipc_signal_create(done, &handles.signal));
  }
  handles = world.gather(handles)[0];
  if (world.rank() == 0) {
    const Words out = pinned();
    queue.submit(barrier({done}));
    queue.run(mix(out, words, 3));
    expect_words(out, mixed(mixed(pattern(1), 2), 3));
  } else {
    void* memory;
    check(hsa_amd_ipc_memory_attach(&handles.memory, words.size_bytes(), 1, &gpu().agent, &memory));
    check(hsa_amd_ipc_signal_attach(&handles.signal, &done));
    words = {static_cast<uint32_t*>(memory), kWords};
    queue.submit(mix(words, words, 2), done);
    queue.finish();
  }
  world.barrier();
}

SCENARIO(dmabuf) {
  const World world;
  Words words = vram();
  int descriptor = -1;
  uint64_t offset = 0;
  if (world.rank() == 0)
    check(call_newer("hsa_amd_portable_export_dmabuf", words.data(), words.size_bytes(), &descriptor, &offset));
  offset = world.gather(offset)[0];
  const File file = hand_over(world, descriptor);
  if (world.rank() == 1) {
    hsa_agent_t agent = gpu().agent;
    size_t size;
    void* memory;
    check(hsa_amd_interop_map_buffer(1, &agent, file.descriptor(), 0, &size, &memory, nullptr, nullptr));
    words = {reinterpret_cast<uint32_t*>(static_cast<char*>(memory) + offset), kWords};
  }
  take_turns(world, words);
}

SCENARIO(vmem) {
  const World world;
  const struct {
    hsa_access_permission_t permissions;
    hsa_agent_t agent;
  } access = {HSA_ACCESS_PERMISSION_RW, gpu().agent};
  uint64_t handle = 0;
  int descriptor = -1;
  if (world.rank() == 0) {
    check(call_newer("hsa_amd_vmem_handle_create", gpu().vram, kBlock, 1, kZero, &handle));
    check(call_newer("hsa_amd_vmem_export_shareable_handle", &descriptor, handle, kZero));
  }
  const File file = hand_over(world, descriptor);
  if (world.rank() == 1) check(call_newer("hsa_amd_vmem_import_shareable_handle", file.descriptor(), &handle));
  void* base = nullptr;
  check(call_newer("hsa_amd_vmem_address_reserve", &base, kBlock, kZero, kZero));
  check(call_newer("hsa_amd_vmem_map", base, kBlock, kZero, handle, kZero));
  check(call_newer("hsa_amd_vmem_set_access", base, kBlock, &access, size_t{1}));
  take_turns(world, {static_cast<uint32_t*>(base), kWords});
}

}  // namespace
}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
