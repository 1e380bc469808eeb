#include "gpu.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <list>
#include <map>
#include <string>
#include <thread>

#include "device_printf.h"
#include "hostcall.h"

#define CALL(call) require(call, #call)

namespace {

enum ExitStatus { kDiffers = 1, kCallFailed = 2, kFault = 3, kHang = 4 };

constexpr uint64_t kPage = 4096;
constexpr uint64_t kMaxArgumentsSize = 65536;

struct Block {
  uint64_t size;
  Address moved_to;
};
namespace hostcall = hsarr::hostcall;

using AddressMap = std::map<Address, Block>;

std::vector<hsa_agent_t> gpus;
std::map<std::pair<int, Grain>, hsa_amd_memory_pool_t> pools;  // By GPU.
AddressMap to_live, to_recorded;
std::map<Address, Bytes> plain_pages;  // Host memory outside every buffer, which only copies use.
std::map<int, hsa_executable_t> executables;
std::list<Bytes> code_files;
std::map<Address, hostcall::Buffer*> hostcall_buffers;
hsarr::DevicePrintf device_printf;
uint8_t* arguments = nullptr;
hsa_signal_t completion;
double timeout = 60;
long launches = 0, passed = 0, failed = 0;

[[noreturn]] void stop(ExitStatus status, const std::string& why) {
  std::printf("%s, after %ld finished launches\n", why.c_str(), launches);
  std::fflush(stdout);
  std::_Exit(status);
}

std::string text_of(hsa_status_t status) {
  const char* text = "unknown status";
  hsa_status_string(status, &text);
  return text;
}

void require(hsa_status_t status, const char* call) {
  if (status != HSA_STATUS_SUCCESS) stop(kCallFailed, std::string(call) + " failed: " + text_of(status));
}

hsa_agent_t agent(int gpu) {
  if (gpu < 0 || gpu >= static_cast<int>(gpus.size())) stop(kCallFailed, "there is no GPU " + std::to_string(gpu));
  return gpus[gpu];
}

// Gives 0 for an address that is neither in a block nor at its end.
Address translate(const AddressMap& map, Address address) {
  auto block = map.upper_bound(address);
  if (block == map.begin() || address - (--block)->first > block->second.size) return 0;
  return block->second.moved_to + (address - block->first);
}

template <typename T = void>
T* live(Address address) {
  return reinterpret_cast<T*>(translate(to_live, address));
}

void translate_words(const AddressMap& map, Address at, Bytes& bytes) {
  for (size_t offset = -at % 8; offset + 8 <= bytes.size(); offset += 8) {
    Address word = 0;
    std::memcpy(&word, &bytes[offset], 8);
    if (const Address moved = translate(map, word)) std::memcpy(&bytes[offset], &moved, 8);
  }
}

void place(Address recorded, uint64_t size, Address now) {
  const auto add = [size](AddressMap& map, Address from, Address to) {
    map.erase(map.lower_bound(from), map.lower_bound(from + size));
    map[from] = {size, to};
  };
  add(to_live, recorded, now);
  add(to_recorded, now, recorded);
}

void* allocate_live(uint64_t size, int gpu, Grain grain = kUsualGrain) {
  void* memory = nullptr;
  if (gpu != kHost) agent(gpu);
  CALL(
      hsa_amd_memory_pool_allocate(pools[{gpu, pools.contains({gpu, grain}) ? grain : kUsualGrain}], size, 0, &memory));
  CALL(hsa_amd_agents_allow_access(gpus.size(), gpus.data(), nullptr, memory));
  CALL(hsa_amd_memory_fill(memory, 0, (size + 3) / 4));
  return memory;
}

// Moves bytes to or from memory as they are.
void transfer(Address address, Bytes& bytes, bool stores) {
  if (void* memory = live(address)) {
    return CALL(hsa_memory_copy(stores ? memory : bytes.data(), stores ? bytes.data() : memory, bytes.size()));
  }
  for (uint64_t done = 0, size = 0; done < bytes.size(); done += size) {
    const uint64_t offset = (address + done) % kPage;
    size = std::min(kPage - offset, bytes.size() - done);
    uint8_t* plain = &plain_pages.try_emplace(address + done - offset, kPage).first->second[offset];
    std::memcpy(stores ? plain : &bytes[done], stores ? &bytes[done] : plain, size);
  }
}

Bytes read_memory(Address from, uint64_t size) {
  Bytes bytes(size);
  transfer(from, bytes, false);
  translate_words(to_recorded, from, bytes);
  return bytes;
}

hsa_executable_t executable_numbered(int number) {
  const auto [entry, is_new] = executables.try_emplace(number);
  if (is_new) {
    CALL(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &entry->second));
  }
  return entry->second;
}

hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void* owner) {
  hsa_amd_segment_t segment{};
  uint32_t flags = 0;
  CALL(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
  if (segment != HSA_AMD_SEGMENT_GLOBAL) return HSA_STATUS_SUCCESS;
  CALL(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
  const int gpu = *static_cast<int*>(owner);
  const uint32_t coarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  const uint32_t fine =
      gpu == kHost ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  if (flags & fine) pools.insert({{gpu, gpu == kHost ? kUsualGrain : kOtherGrain}, pool});
  if (flags & coarse) pools.insert({{gpu, gpu == kHost ? kOtherGrain : kUsualGrain}, pool});
  return HSA_STATUS_SUCCESS;
}

hsa_status_t note_agent(hsa_agent_t found, void*) {
  hsa_device_type_t type{};
  CALL(hsa_agent_get_info(found, HSA_AGENT_INFO_DEVICE, &type));
  if (type != HSA_DEVICE_TYPE_GPU && type != HSA_DEVICE_TYPE_CPU) return HSA_STATUS_SUCCESS;
  int owner = type == HSA_DEVICE_TYPE_GPU ? static_cast<int>(gpus.size()) : kHost;
  if (owner != kHost) gpus.push_back(found);
  return hsa_amd_agent_iterate_memory_pools(found, note_pool, &owner);
}

hsa_status_t on_system_event(const hsa_amd_event_t* event, void*) {
  stop(kFault, event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT ? "GPU memory fault" : "GPU exception");
}

void on_queue_error(hsa_status_t status, hsa_queue_t*, void*) { stop(kFault, "queue error: " + text_of(status)); }

void wait_for_kernel() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(timeout);
  while (hsa_signal_load_scacquire(completion) != 0) {
    if (std::chrono::steady_clock::now() > deadline) stop(kHang, "a kernel hangs");
    for (const auto& [address, buffer] : hostcall_buffers) {
      for (uint64_t next = __atomic_exchange_n(&buffer->ready_stack, 0, __ATOMIC_ACQUIRE); next != 0;) {
        auto& packet = reinterpret_cast<hostcall::Header*>(buffer->headers)[next & buffer->index_mask];
        auto& payload = reinterpret_cast<hostcall::Payload*>(buffer->payloads)[next & buffer->index_mask];
        for (uint64_t lanes = packet.service == hostcall::kPrintf ? packet.lanes : 0; lanes != 0; lanes &= lanes - 1) {
          device_printf.answer(payload[std::countr_zero(lanes)]);
        }
        next = packet.next;
        __atomic_store_n(&packet.control, 0, __ATOMIC_RELEASE);
      }
    }
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

}  // namespace

void start(int argc, char** argv) {
  if (argc > 1) timeout = std::strtod(argv[1], nullptr);
  CALL(hsa_init());
  CALL(hsa_iterate_agents(note_agent, nullptr));
  agent(0);
  CALL(hsa_amd_register_system_event_handler(on_system_event, nullptr));
  CALL(hsa_signal_create(0, 0, nullptr, &completion));
  arguments = static_cast<uint8_t*>(allocate_live(kMaxArgumentsSize, kHost));
}

int finish() {
  std::printf("%ld launches, %ld checks passed, %ld failed\n", launches, passed, failed);
  return failed == 0 ? 0 : kDiffers;
}

Bytes data(const char* file_name) {
  const std::string path = DATA_DIRECTORY + std::string(file_name);
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  Bytes bytes(file ? static_cast<size_t>(file.tellg()) : 0);
  file.seekg(0).read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  if (!file) stop(kCallFailed, "cannot read " + path);
  return bytes;
}

void allocate(Address buffer, uint64_t size, int gpu, Grain grain) {
  place(buffer, size, reinterpret_cast<Address>(allocate_live(size, gpu, grain)));
}

void release(Address buffer) {
  CALL(hsa_amd_memory_pool_free(live(buffer)));
  to_live.erase(buffer);
  hostcall_buffers.erase(buffer);
}

void write_memory(Address to, Bytes bytes) {
  translate_words(to_live, to, bytes);
  transfer(to, bytes, true);
}

void write_memory(Address to, const Bytes& bytes, const Bytes& mask) {
  Bytes merged = read_memory(to, bytes.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (mask[i / 8] >> (i % 8) & 1) merged[i] = bytes[i];
  }
  write_memory(to, merged);
}

void copy(Address to, Address from, uint64_t size) {
  if (live(to) && live(from)) return CALL(hsa_memory_copy(live(to), live(from), size));
  Bytes bytes(size);
  transfer(from, bytes, false);
  transfer(to, bytes, true);
}

void fill(Address to, uint32_t pattern, uint64_t size) { CALL(hsa_amd_memory_fill(live(to), pattern, size / 4)); }

void check(Address at, const Bytes& expected) {
  const Bytes found = read_memory(at, expected.size());
  const auto [got, wanted] = std::mismatch(found.begin(), found.end(), expected.begin());
  ++(got == found.end() ? passed : failed);
  if (got == found.end()) return;
  std::printf("after %ld launches, the byte at %#lx is %#x, not %#x\n", launches, at + (got - found.begin()), *got,
              *wanted);
}

void define_variable(int executable, int gpu, const char* name, Address address) {
  const hsa_executable_t handle = executable_numbered(executable);
  CALL(gpu == kHost ? hsa_executable_global_variable_define(handle, name, live(address))
                    : hsa_executable_agent_global_variable_define(handle, agent(gpu), name, live(address)));
}

void load_code(int executable, int gpu, Address code, uint64_t size, Bytes file) {
  const Bytes& kept = code_files.emplace_back(std::move(file));
  const hsa_executable_t handle = executable_numbered(executable);
  hsa_code_object_reader_t reader{};
  hsa_loaded_code_object_t loaded{};
  CALL(hsa_code_object_reader_create_from_memory(kept.data(), kept.size(), &reader));
  CALL(gpu == kHost ? hsa_executable_load_program_code_object(handle, reader, nullptr, &loaded)
                    : hsa_executable_load_agent_code_object(handle, agent(gpu), reader, nullptr, &loaded));
  hsa_ven_amd_loader_1_01_pfn_t loader{};
  Address base = 0;
  CALL(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
  CALL(loader.hsa_ven_amd_loader_loaded_code_object_get_info(
      loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE, &base));
  place(code, size, base);
}

void freeze(int executable) { CALL(hsa_executable_freeze(executable_numbered(executable), nullptr)); }

void create_queue(Address queue, int gpu, uint32_t type) {
  hsa_queue_t* created = nullptr;
  CALL(hsa_queue_create(agent(gpu), 64, type, on_queue_error, nullptr, UINT32_MAX, UINT32_MAX, &created));
  place(queue, sizeof *created, reinterpret_cast<Address>(created));
}

void destroy_queue(Address queue) {
  CALL(hsa_queue_destroy(live<hsa_queue_t>(queue)));
  to_live.erase(queue);
}

// A page of zeros is a doorbell that raises no interrupt.
void answer_hostcalls(Address buffer) {
  hostcall_buffers[buffer] = live<hostcall::Buffer>(buffer);
  hostcall_buffers[buffer]->doorbell = reinterpret_cast<uint64_t>(allocate_live(kPage, kHost));
}

void launch(const Launch& launch) {
  Bytes bytes;
  for (const auto [offset, size, value] : launch.arguments) {
    bytes.resize(std::max<size_t>(bytes.size(), offset + 8));
    std::memcpy(&bytes[offset], &value, size);
  }
  translate_words(to_live, 0, bytes);
  std::memset(arguments, 0, kMaxArgumentsSize);
  std::copy_n(bytes.begin(), std::min(bytes.size(), kMaxArgumentsSize), arguments);

  auto* queue = live<hsa_queue_t>(launch.queue);
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  auto& packet = static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address)[index % queue->size];
  packet = {.header = HSA_PACKET_TYPE_INVALID,
            .setup = launch.dimensions,
            .workgroup_size_x = launch.workgroup[0],
            .workgroup_size_y = launch.workgroup[1],
            .workgroup_size_z = launch.workgroup[2],
            .grid_size_x = launch.grid[0],
            .grid_size_y = launch.grid[1],
            .grid_size_z = launch.grid[2],
            .private_segment_size = launch.private_segment_size,
            .group_segment_size = launch.group_segment_size,
            .kernel_object = translate(to_live, launch.kernel),
            .kernarg_address = arguments,
            .completion_signal = completion};
  hsa_signal_store_relaxed(completion, 1);
  __atomic_store_n(&packet.header,
                   HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER |
                       HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                       HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE,
                   __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
  wait_for_kernel();
  ++launches;
}
