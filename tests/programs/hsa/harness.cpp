#include "tests/programs/hsa/harness.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

namespace hsarr::programs {
namespace {

struct Machine {
  Host host;
  std::vector<Gpu> gpus;
  std::vector<hsa_agent_t> gpu_agents;
};

hsa_amd_memory_pool_t find_pool(hsa_agent_t agent, uint32_t wanted_flags) {
  std::vector<hsa_amd_memory_pool_t> pools;
  check(hsa_amd_agent_iterate_memory_pools(agent, collect<hsa_amd_memory_pool_t>, &pools));
  const auto found = std::ranges::find_if(pools, [&](hsa_amd_memory_pool_t pool) {
    uint32_t flags = 0;
    check(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
    return flags == wanted_flags;
  });
  REQUIRE(found != pools.end());
  return *found;
}

Machine start_machine() {
  constexpr uint32_t kFine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  constexpr uint32_t kCoarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  check(hsa_init());
  std::vector<hsa_agent_t> agents;
  check(hsa_iterate_agents(collect<hsa_agent_t>, &agents));
  Machine found{};
  for (const hsa_agent_t agent : agents) {
    hsa_device_type_t type;
    check(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == HSA_DEVICE_TYPE_GPU) {
      auto* kernels = new Executable(agent, code_object("kernels", agent));
      found.gpus.push_back({agent, find_pool(agent, kCoarse), kernels, kernels->kernel("mix_words")});
      found.gpu_agents.push_back(agent);
    } else if (!found.host.agent.handle) {
      found.host = {agent, find_pool(agent, kFine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT),
                    find_pool(agent, kFine), find_pool(agent, kCoarse)};
    }
  }
  return found;
}

const Machine& machine() {
  static const Machine started = start_machine();
  return started;
}

}  // namespace

void check(hsa_status_t status, Where where) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* message = "HSA is not running";
  hsa_status_string(status, &message);
  require(false, message, where.file_name(), where.line());
}

Executable::Executable(hsa_agent_t agent, std::string code, const std::function<void(hsa_executable_t)>& define)
    : agent_(agent), code_(std::move(code)) {
  hsa_code_object_reader_t reader;
  check(hsa_code_object_reader_create_from_memory(code_.data(), code_.size(), &reader));
  check(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable_));
  if (define) define(executable_);
  check(hsa_executable_load_agent_code_object(executable_, agent, reader, nullptr, nullptr));
  check(hsa_executable_freeze(executable_, nullptr));
}

hsa_executable_symbol_t Executable::symbol(const std::string& name) const {
  hsa_executable_symbol_t found;
  check(hsa_executable_get_symbol_by_name(executable_, name.c_str(), &agent_, &found));
  return found;
}

Kernel Executable::kernel(const std::string& name) const {
  const hsa_executable_symbol_t found = symbol(name + ".kd");
  Kernel kernel{};
  check(hsa_executable_symbol_get_info(found, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel.object));
  check(
      hsa_executable_symbol_get_info(found, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &kernel.group_size));
  check(hsa_executable_symbol_get_info(found, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                                       &kernel.private_size));
  return kernel;
}

uint32_t* Executable::variable(const std::string& name) const {
  uint64_t address = 0;
  check(hsa_executable_symbol_get_info(symbol(name), HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, &address));
  return reinterpret_cast<uint32_t*>(address);
}

const Host& host() { return machine().host; }

const Gpu& gpu(size_t index) {
  REQUIRE(index < machine().gpus.size());
  return machine().gpus[index];
}

hsa_region_t kernarg_region() { return {host().kernarg.handle}; }  // In ROCr, pools and regions are the same objects.

std::string code_object_path(const std::string& name, hsa_agent_t agent) {
  char isa[64];
  check(hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, isa));
  const char* generic = std::getenv("GENERIC_TARGET");
  const std::string stem = generic ? "generic_" + name + "." + generic : name + "." + isa;
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(stem + ".co");
}

std::string code_object(const std::string& name, hsa_agent_t agent) {
  std::ifstream file(code_object_path(name, agent));
  REQUIRE(file);
  return (std::ostringstream() << file.rdbuf()).str();
}

Words allocate(hsa_amd_memory_pool_t pool, size_t count) {
  void* memory;
  check(hsa_amd_memory_pool_allocate(pool, count * sizeof(uint32_t), 0, &memory));
  check(hsa_amd_agents_allow_access(machine().gpu_agents.size(), machine().gpu_agents.data(), nullptr, memory));
  return {static_cast<uint32_t*>(memory), count};
}

Words anonymous_pages(size_t count) {
  void* memory = mmap(nullptr, count * kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  return {static_cast<uint32_t*>(memory), count * kPageBytes / sizeof(uint32_t)};
}

Words lock(Words words) {
  std::vector<hsa_agent_t> agents = machine().gpu_agents;
  void* seen;
  check(hsa_amd_memory_lock(words.data(), words.size_bytes(), agents.data(), agents.size(), &seen));
  return {static_cast<uint32_t*>(seen), words.size()};
}

Words announce(Words words) {
  hsa_amd_svm_attribute_pair_t access = {HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, gpu().agent.handle};
  check(hsa_amd_svm_attributes_set(words.data(), words.size_bytes(), &access, 1));
  return words;
}

std::string protection_of(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string range, protection, rest; maps >> range >> protection && std::getline(maps, rest);) {
    const uint64_t end = std::stoull(range.substr(range.find('-') + 1), nullptr, 16);
    if (reinterpret_cast<uint64_t>(address) < end) return protection.substr(0, 3);
  }
  return "";
}

Values pattern(uint32_t seed, size_t count) {
  Values values(count);
  for (uint32_t& value : values) value = seed = seed * 1664525 + 1013904223;
  return values;
}

Values mixed(std::span<const uint32_t> words, uint32_t salt) {
  Values values;
  for (const uint32_t word : words) values.push_back(word * 2654435761u + salt);
  return values;
}

Words store(Words to, const Values& values) {
  std::ranges::copy(values, to.begin());
  return to;
}

Words upload(Words to, const Values& values) {
  check(hsa_memory_copy(to.data(), values.data(), to.size_bytes()));
  return to;
}

Values download(Words from) {
  Values values(from.size());
  check(hsa_memory_copy(values.data(), from.data(), from.size_bytes()));
  return values;
}

void expect_words(std::span<const uint32_t> actual, const Values& expected, Where where) {
  const auto [at, expected_at] = std::ranges::mismatch(actual, expected);
  require(at == actual.end() && expected_at == expected.end(),
          "word " + std::to_string(at - actual.begin()) + " is wrong", where.file_name(), where.line());
}

hsa_signal_t make_signal(hsa_signal_value_t value) {
  machine();
  hsa_signal_t signal;
  check(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

void wait(hsa_signal_t signal, hsa_signal_value_t value) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, value, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) !=
         value) {
  }
}

void expect_pending(hsa_signal_t signal, Where where) {
  uint64_t ticks_per_second;
  check(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &ticks_per_second));
  const hsa_signal_value_t value =
      hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, ticks_per_second / 200, HSA_WAIT_STATE_BLOCKED);
  require(value != 0, "work finished before it was released", where.file_name(), where.line());
}

hsa_signal_t copy_async(Words to, hsa_agent_t to_agent, Words from, hsa_agent_t from_agent,
                        const std::vector<hsa_signal_t>& after, hsa_signal_t done) {
  check(hsa_amd_memory_async_copy(to.data(), to_agent, from.data(), from_agent, to.size_bytes(), after.size(),
                                  after.empty() ? nullptr : after.data(), done));
  return done;
}

Packet blank_packet(hsa_packet_type_t type, uint8_t vendor_format) {
  Packet packet{.words = {}};
  packet.words[0] = type << HSA_PACKET_HEADER_TYPE | 1 << HSA_PACKET_HEADER_BARRIER |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE | vendor_format << 16;
  return packet;
}

Packet barrier(const std::vector<hsa_signal_t>& dependencies, hsa_packet_type_t type) {
  Packet packet = blank_packet(type);
  REQUIRE(dependencies.size() <= std::size(packet.barrier.dep_signal));
  std::ranges::copy(dependencies, packet.barrier.dep_signal);
  return packet;
}

Packet dispatch_packet(const Kernel& kernel, size_t items, void* kernarg) {
  return {.dispatch = {.header = blank_packet(HSA_PACKET_TYPE_KERNEL_DISPATCH).dispatch.header,
                       .setup = 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
                       .workgroup_size_x = 64,
                       .workgroup_size_y = 1,
                       .workgroup_size_z = 1,
                       .grid_size_x = static_cast<uint32_t>(items),
                       .grid_size_y = 1,
                       .grid_size_z = 1,
                       .private_segment_size = kernel.private_size,
                       .group_segment_size = kernel.group_size,
                       .kernel_object = kernel.object,
                       .kernarg_address = kernarg}};
}

std::byte* next_kernarg() {
  static const auto ring = std::as_writable_bytes(allocate(host().kernarg, kKernargSlots * kKernargBytes / 4));
  static std::atomic<size_t> next;
  const auto slot = ring.subspan(next++ % kKernargSlots * kKernargBytes, kKernargBytes);
  std::ranges::fill(slot, std::byte{});
  return slot.data();
}

Queue::Queue(uint32_t size, hsa_queue_type32_t type, hsa_agent_t agent) {
  check(hsa_queue_create(agent, size, type, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue_));
}

uint64_t Queue::publish(Packet packet, hsa_signal_t done) const {
  packet.dispatch.completion_signal = done;  // Every kind of packet has it in the same place.
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue_, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue_) >= queue_->size) std::this_thread::yield();
  Packet& slot = static_cast<Packet*>(queue_->base_address)[index % queue_->size];
  std::copy(packet.words + 1, std::end(packet.words), slot.words + 1);
  std::atomic_ref(slot.words[0]).store(packet.words[0], std::memory_order_release);
  return index;
}

void Queue::ring(uint64_t index) const { hsa_signal_store_screlease(queue_->doorbell_signal, index); }

hsa_signal_t Queue::submit(const Packet& packet, hsa_signal_t done) const {
  ring(publish(packet, done));
  return done;
}

void Queue::run(const Packet& packet) const {
  const hsa_signal_t done = submit(packet, make_signal());
  wait(done);
  check(hsa_signal_destroy(done));
}

void mix_and_check(const Queue& queue, uint32_t salt) {
  const Words out = pinned();
  queue.run(mix(out, store(pinned(), pattern(salt)), salt));
  expect_words(out, mixed(pattern(salt), salt));
}

void in_threads(unsigned count, const std::function<void(unsigned)>& body) {
  std::vector<std::jthread> threads(count);
  for (unsigned i = 0; i < count; ++i) threads[i] = std::jthread(body, i);
}

void in_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::_Exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void exec_scenario(std::vector<std::string> name_and_arguments) {
  std::string self = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<char*> argv = {self.data()};
  for (std::string& argument : name_and_arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  execv(argv[0], argv.data());
  std::abort();
}

}  // namespace hsarr::programs
