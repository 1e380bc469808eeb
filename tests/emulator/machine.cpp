#include "tests/emulator/machine.h"

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

namespace hsarr::test {
namespace {

using namespace std::chrono_literals;

bool holds_within(std::chrono::milliseconds patience, const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

template <typename T>
hsa_status_t collect(T item, void* list) {
  static_cast<std::vector<T>*>(list)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

}  // namespace

void ok(hsa_status_t status) {
  if (status != HSA_STATUS_SUCCESS) throw std::runtime_error("HSA status " + std::to_string(status));
}

bool eventually(const std::function<bool()>& condition) { return holds_within(30s, condition); }
bool never(const std::function<bool()>& condition) { return !holds_within(30ms, condition); }

hsa_signal_t make_signal(hsa_signal_value_t value) {
  hsa_signal_t signal{};
  ok(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

bool completes(hsa_signal_t signal) {
  constexpr auto kPatience = 30s;
  uint64_t ticks_per_second = 0;
  ok(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &ticks_per_second));
  const auto start = std::chrono::steady_clock::now();
  const hsa_signal_value_t value = hsa_signal_wait_scacquire(
      signal, HSA_SIGNAL_CONDITION_EQ, 0, 2 * kPatience.count() * ticks_per_second, HSA_WAIT_STATE_BLOCKED);
  return value == 0 && std::chrono::steady_clock::now() - start < kPatience;
}

bool stays_pending(hsa_signal_t signal) {
  return never([&] { return hsa_signal_load_scacquire(signal) == 0; });
}

void* find_function(const char* name) { return dlsym(RTLD_DEFAULT, name); }

Machine::Machine(const emulator::Settings& settings) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) != 0) throw std::runtime_error("no socket");
  emulator_ = emulator::EngineEnd(ends[0]);
  emulator_.send(settings);
  setenv(emulator::kConnectionVariable, std::to_string(ends[1]).c_str(), 1);
  ok(hsa_init());
  ok(hsa_iterate_agents(collect<hsa_agent_t>, &gpus));
  cpu = gpus.front();
  gpus.erase(gpus.begin());
  if (gpus.empty()) return;  // This ROCr does not know the GPU.

  ok(hsa_amd_register_system_event_handler(
      [](const hsa_amd_event_t* event, void* machine) {
        static_cast<Machine*>(machine)->fault_address = event->memory_fault.virtual_address;
        return HSA_STATUS_SUCCESS;
      },
      this));
  code_object_ = read_file(built("tests/emulator/emulator_kernels." + settings.isa + ".co"));
  for (const hsa_agent_t gpu : gpus) executables_.push_back(load(code_object_, gpu));
  queue = make_queue();
}

hsa_executable_t Machine::load(const std::string& code_object, hsa_agent_t gpu) {
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  ok(hsa_code_object_reader_create_from_memory(code_object.data(), code_object.size(), &reader));
  ok(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
  ok(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  ok(hsa_executable_freeze(executable, nullptr));
  return executable;
}

hsa_queue_t* Machine::make_queue(unsigned gpu, hsa_queue_type32_t type) {
  const auto note_error = [](hsa_status_t status, hsa_queue_t*, void* machine) {
    static_cast<Machine*>(machine)->queue_error = status;
  };
  hsa_queue_t* made = nullptr;
  ok(hsa_queue_create(gpus.at(gpu), 64, type, note_error, this, 0, 0, &made));
  return made;
}

hsa_amd_memory_pool_t Machine::pool(hsa_agent_t agent, uint32_t flag) {
  std::vector<hsa_amd_memory_pool_t> pools;
  ok(hsa_amd_agent_iterate_memory_pools(agent, collect<hsa_amd_memory_pool_t>, &pools));
  for (const hsa_amd_memory_pool_t candidate : pools) {
    uint32_t flags = 0;
    hsa_amd_memory_pool_get_info(candidate, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    if (flags & flag) return candidate;
  }
  throw std::runtime_error("no such pool");
}

hsa_amd_memory_pool_t Machine::vram_pool(unsigned gpu) const {
  return pool(gpus.at(gpu), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
}

uint32_t* Machine::host_words(size_t count) {
  void* memory = nullptr;
  ok(hsa_amd_memory_pool_allocate(pool(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED), count * 4, 0, &memory));
  ok(hsa_amd_agents_allow_access(gpus.size(), gpus.data(), nullptr, memory));
  return static_cast<uint32_t*>(memory);
}

uint32_t* Machine::vram_words(size_t count, unsigned gpu) const {
  void* memory = nullptr;
  ok(hsa_amd_memory_pool_allocate(vram_pool(gpu), count * 4, 0, &memory));
  return static_cast<uint32_t*>(memory);
}

hsa_kernel_dispatch_packet_t Machine::dispatch(const std::string& kernel, std::vector<uint64_t> arguments,
                                               unsigned gpu) {
  hsa_kernel_dispatch_packet_t packet{.header = HSA_PACKET_TYPE_KERNEL_DISPATCH,
                                      .setup = 1,
                                      .workgroup_size_x = 64,
                                      .workgroup_size_y = 1,
                                      .workgroup_size_z = 1,
                                      .grid_size_x = 64,
                                      .grid_size_y = 1,
                                      .grid_size_z = 1,
                                      .kernarg_address = host_words(),
                                      .completion_signal = make_signal()};
  std::ranges::copy(arguments, static_cast<uint64_t*>(packet.kernarg_address));
  hsa_executable_symbol_t symbol{};
  ok(hsa_executable_get_symbol_by_name(executables_.at(gpu), (kernel + ".kd").c_str(), &gpus[gpu], &symbol));
  ok(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
  ok(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                                    &packet.private_segment_size));
  return packet;
}

uint64_t Machine::publish(hsa_queue_t* queue, const AqlPacket& packet) {
  const uint64_t index = hsa_queue_add_write_index_scacq_screl(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) std::this_thread::yield();
  AqlPacket& slot = static_cast<AqlPacket*>(queue->base_address)[index % queue->size];
  std::copy(packet.begin() + 1, packet.end(), slot.begin() + 1);
  std::atomic_ref(slot[0]).store(packet[0], std::memory_order_release);
  return index;
}

hsa_barrier_and_packet_t barrier(hsa_packet_type_t type, std::vector<hsa_signal_t> dependencies) {
  hsa_barrier_and_packet_t packet{.header = static_cast<uint16_t>(type), .completion_signal = make_signal()};
  std::ranges::copy(dependencies, packet.dep_signal);
  return packet;
}

}  // namespace hsarr::test
