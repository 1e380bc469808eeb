#include <fcntl.h>
#include <hsa/hsa_ext_image.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "tests/emulator/machine.h"

namespace hsarr::test {
namespace {

constexpr size_t kBlock = 2 << 20;  // Smaller allocations of VRAM share blocks of this size.

bool store(Machine& machine, const void* target, uint32_t value) {
  return completes(machine.submit(machine.dispatch("store", {address_of(target), value})));
}

uint32_t load(Machine& machine, const void* source) {
  uint32_t* result = machine.host_words();
  EXPECT_TRUE(completes(machine.submit(machine.dispatch("copy", {address_of(result), address_of(source)}))));
  return *result;
}

bool store_faults(Machine& machine, const void* target) {
  machine.submit(machine.dispatch("store", {address_of(target), 1}));
  return eventually([&] { return machine.fault_address == (address_of(target) & ~uint64_t{4095}); });
}

bool async_copy(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent, size_t size) {
  const hsa_signal_t done = make_signal();
  ok(hsa_amd_memory_async_copy(to, to_agent, from, from_agent, size, 0, nullptr, done));
  return completes(done);
}

uint32_t* anonymous_page(int protection = PROT_READ | PROT_WRITE) {
  return static_cast<uint32_t*>(mmap(nullptr, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

void* lock(void* page) {
  void* gpu_address = nullptr;
  ok(hsa_amd_memory_lock(page, 4096, nullptr, 0, &gpu_address));
  return gpu_address;
}

TEST(Memory, AFaultGivesTheRuntimeThePageAndTheReportTheRest) {
  Machine machine;
  uint32_t* words = machine.host_words(1024);
  auto packet = machine.dispatch("store", {address_of(words + 1024 - 70) + 2, 1});
  packet.grid_size_x = 128;
  machine.submit(packet);
  ASSERT_TRUE(eventually([&] { return machine.fault_address == address_of(words + 1024); }));
  const auto stop = machine.records<emulator::StopRecord>().at(0);
  EXPECT_EQ(stop.work.kernel, "store");
  EXPECT_TRUE(stop.is_write);
  EXPECT_EQ(stop.place.value().workgroup[0], 1U);
  EXPECT_EQ(stop.place.value().thread, 5U);
}

TEST(Memory, AWildAddressIsAQueueError) {
  Machine machine;
  machine.submit(machine.dispatch("store", {0xcdcd'cdcd'cdcd'cdc0, 1}));
  EXPECT_TRUE(
      eventually([&] { return machine.queue_error == hsa_status_t(HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION); }));
}

TEST(Memory, FreedVramIsOutOfReach) {
  Machine machine;
  uint32_t* words = machine.vram_words(kBlock);
  const auto packet = machine.dispatch("store", {address_of(words + 25), 1});
  ok(hsa_amd_memory_pool_free(words));
  machine.submit(packet);
  ASSERT_TRUE(eventually([&] { return machine.fault_address == address_of(words); }));
  EXPECT_EQ(machine.records<emulator::StopRecord>().at(0).address, address_of(words + 25));
}

TEST(Memory, VramRunsOutAndComesBackZeroed) {
  Machine machine({.vram_mib = 64});
  constexpr size_t kWords = 10 << 20;
  uint32_t* first = machine.vram_words(kWords);
  first[0] = 1;
  EXPECT_THROW(machine.vram_words(kWords), std::runtime_error);
  ok(hsa_amd_memory_pool_free(first));
  EXPECT_EQ(machine.vram_words(kWords)[0], 0U);
}

TEST(Memory, FreedVramGoesBackToTheSystem) {
  Machine machine;
  const auto resident_bytes = [device = open("/dev/kfd", O_RDWR)] {
    struct stat status{};
    fstat(device, &status);
    return status.st_blocks * size_t{512};
  };
  const size_t before = resident_bytes();
  uint32_t* words = machine.vram_words(kBlock);
  EXPECT_LT(resident_bytes(), before + kBlock);
  std::fill_n(words, kBlock, 1);
  EXPECT_GT(resident_bytes(), before + kBlock);
  ok(hsa_amd_memory_pool_free(words));
  EXPECT_LT(resident_bytes(), before + kBlock);
}

TEST(Memory, ASmallBarKeepsTheCpuOut) {
  Machine machine({.small_bar = true});
  uint32_t* words = machine.vram_words();
  ASSERT_TRUE(store(machine, words, 7));
  EXPECT_EQ(load(machine, words), 7U);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(write(ends[1], words, 4), -1);
}

TEST(Memory, ProtectingVramDoesNotAffectTheGpuButProtectingUserptrIsReported) {
  Machine machine;
  uint32_t* vram = machine.vram_words(kBlock);
  ASSERT_EQ(mprotect(vram, 4096, PROT_READ), 0);
  ASSERT_TRUE(store(machine, vram, 3));
  EXPECT_EQ(*vram, 3U);
  EXPECT_TRUE(machine.records<emulator::ProtectionRecord>().empty());

  uint32_t* host = machine.host_words();
  ASSERT_EQ(mprotect(host, 4096, PROT_READ), 0);
  EXPECT_EQ(machine.records<emulator::ProtectionRecord>().at(0).address, address_of(host));
}

TEST(Memory, LockedMemoryFaultsOnceTheProgramUnmapsIt) {
  Machine machine;
  uint32_t* page = anonymous_page();
  void* gpu_address = lock(page);
  ASSERT_TRUE(store(machine, gpu_address, 5));
  EXPECT_EQ(*page, 5U);
  ASSERT_EQ(mmap(page, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), page);
  EXPECT_TRUE(store_faults(machine, gpu_address));
}

TEST(Memory, ReadOnlyLockedMemoryCanOnlyBeRead) {
  Machine machine;
  void* gpu_address = lock(anonymous_page(PROT_READ));
  EXPECT_EQ(load(machine, gpu_address), 0U);
  EXPECT_TRUE(store_faults(machine, gpu_address));
}

TEST(Memory, APeerNeedsToBeAllowed) {
  Machine machine({.gpus = 2});
  uint32_t *allowed = machine.vram_words(kBlock, 1), *forbidden = machine.vram_words(kBlock, 1);
  ok(hsa_amd_agents_allow_access(2, machine.gpus.data(), nullptr, allowed));
  ASSERT_TRUE(store(machine, allowed, 4));
  uint32_t* own = machine.vram_words();
  ok(hsa_amd_agents_allow_access(2, machine.gpus.data(), nullptr, own));
  ASSERT_TRUE(async_copy(own, machine.gpus[0], allowed, machine.gpus[1], 256));
  EXPECT_EQ(own[63], 4U);
  EXPECT_TRUE(store_faults(machine, forbidden));
}

TEST(Memory, SvmAttributesGrantAndRevokeAccess) {
  Machine machine({.current_driver = true});
  uint32_t* page = anonymous_page();
  hsa_amd_svm_attribute_pair_t access{HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, machine.gpus[0].handle};
  ok(hsa_amd_svm_attributes_set(page, 4096, &access, 1));
  const hsa_signal_t prefetched = make_signal();
  ok(hsa_amd_svm_prefetch_async(page, 4096, machine.gpus[0], 0, nullptr, prefetched));
  ASSERT_TRUE(completes(prefetched));
  ASSERT_TRUE(store(machine, page, 6));
  EXPECT_EQ(*page, 6U);

  hsa_amd_svm_attribute_pair_t question{HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, machine.gpus[0].handle};
  ok(hsa_amd_svm_attributes_get(page, 4096, &question, 1));
  EXPECT_EQ(question.attribute, HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE);

  access.attribute = HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
  ok(hsa_amd_svm_attributes_set(page, 4096, &access, 1));
  EXPECT_TRUE(store_faults(machine, page));
}

TEST(Memory, AnSvmRangeEndsWithItsPages) {
  Machine machine({.current_driver = true});
  uint32_t* page = anonymous_page();
  hsa_amd_svm_attribute_pair_t access{HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, machine.gpus[0].handle};
  const auto map_again = [&] {
    ASSERT_EQ(munmap(page, 4096), 0);
    ASSERT_EQ(mmap(page, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page);
  };
  for (uint32_t value = 1; value <= 2; ++value) {
    ok(hsa_amd_svm_attributes_set(page, 4096, &access, 1));
    ASSERT_TRUE(store(machine, page, value));
    map_again();
  }
  EXPECT_TRUE(store_faults(machine, page));
}

TEST(Memory, OnlyTheBasicDriverRefusesSvmCalls) {
  const auto announce = [](std::optional<bool> current_driver) {
    const Machine machine({.current_driver = current_driver});
    hsa_amd_svm_attribute_pair_t access{HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, machine.gpus[0].handle};
    _exit(hsa_amd_svm_attributes_set(anonymous_page(), 4096, &access, 1) == HSA_STATUS_SUCCESS ? 0 : 1);
  };
  EXPECT_EXIT(announce(std::nullopt), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(announce(false), testing::ExitedWithCode(1), "");
}

TEST(Memory, TheRingOfALiveQueueCannotBeFreed) {
  if (!find_function("hsa_amd_queue_get_info")) GTEST_SKIP() << "This ROCr does not pass the refusal on";
  Machine machine;
  EXPECT_NE(hsa_memory_free(machine.queue->base_address), HSA_STATUS_SUCCESS);
  EXPECT_TRUE(store(machine, machine.host_words(), 1));
}

TEST(Memory, TheRingGoesWithItsQueue) {
  Machine machine;
  void* ring = machine.queue->base_address;
  ok(hsa_queue_destroy(machine.queue));
  hsa_amd_pointer_info_t info{.size = sizeof info};
  ok(hsa_amd_pointer_info(ring, &info, nullptr, nullptr, nullptr));
  EXPECT_EQ(info.type, HSA_EXT_POINTER_TYPE_UNKNOWN);
}

class Xnack : public testing::Test {
 protected:
  Xnack() { setenv("HSA_XNACK", "1", 1); }

  static std::string isa_of(const Machine& machine) {
    hsa_isa_t isa{};
    std::array<char, 128> name{};
    ok(hsa_agent_get_info(machine.gpus[0], HSA_AGENT_INFO_ISA, &isa));
    ok(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.data()));
    return name.data();
  }
};

TEST_F(Xnack, OpensPlainMemoryToKernels) {
  Machine machine;
  EXPECT_TRUE(isa_of(machine).ends_with(":xnack+"));
  std::vector<uint32_t> heap(64);
  std::array<uint32_t, 64> stack{9};
  ASSERT_TRUE(store(machine, heap.data(), 7));
  EXPECT_EQ(heap[63], 7U);
  EXPECT_EQ(load(machine, stack.data()), 9U);
}

TEST_F(Xnack, StillFaultsWhereTheProcessHasNoMemory) {
  Machine machine;
  EXPECT_TRUE(store_faults(machine, reinterpret_cast<void*>(0x1234'5678'0000)));
}

TEST_F(Xnack, KeepsToTheProtectionOfAPage) {
  Machine machine;
  const uint32_t* page = anonymous_page(PROT_READ);
  EXPECT_EQ(load(machine, page), 0U);
  EXPECT_TRUE(store_faults(machine, page));
}

TEST_F(Xnack, DoesNotOpenAnotherGpusMemory) {
  Machine machine({.gpus = 2});
  EXPECT_TRUE(store_faults(machine, machine.vram_words(kBlock, 1)));
}

TEST_F(Xnack, DoesNotOpenWhatTheProgramClosed) {
  Machine machine;
  uint32_t* page = anonymous_page();
  hsa_amd_svm_attribute_pair_t access{HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS, machine.gpus[0].handle};
  ok(hsa_amd_svm_attributes_set(page, 4096, &access, 1));
  EXPECT_TRUE(store_faults(machine, page));
}

TEST_F(Xnack, CanBeKeptToMappedMemory) {
  Machine machine({.only_mapped_memory = true});
  EXPECT_TRUE(isa_of(machine).ends_with(":xnack+"));
  EXPECT_TRUE(store_faults(machine, anonymous_page()));
}

TEST_F(Xnack, IsNotForRdna) {
  Machine machine({.isa = "gfx1030"});
  EXPECT_TRUE(store_faults(machine, anonymous_page()));
}

TEST_F(Xnack, IsNotInTheBasicDriver) { EXPECT_TRUE(isa_of(Machine({.current_driver = false})).ends_with(":xnack-")); }

// Each wave writes its number at the base of its private segment, and then reads what the next one wrote.
TEST(Memory, EachWavesPrivateSegmentHasAnAddress) {
  Machine machine;
  uint32_t* seen = machine.host_words();
  auto packet = machine.dispatch("share_stacks", {address_of(seen)});
  packet.workgroup_size_x = 256;
  packet.grid_size_x = 512;
  packet.group_segment_size = 32;
  packet.private_segment_size = 64;
  ASSERT_TRUE(completes(machine.submit(packet)));
  EXPECT_EQ(std::vector(seen, seen + 8), (std::vector<uint32_t>{1, 2, 3, 0, 5, 6, 7, 4}));
}

TEST(Copy, WaitsForItsDependencyAndIsTimed) {
  Machine machine;
  ok(hsa_amd_profiling_async_copy_enable(true));
  constexpr size_t kWords = 3 << 20;  // Several commands' worth.
  uint32_t *host = machine.host_words(kWords), *vram = machine.vram_words(kWords);
  std::iota(host, host + kWords, 1);
  const hsa_signal_t gate = make_signal(), done = make_signal();
  ok(hsa_amd_memory_async_copy(vram, machine.gpus[0], host, machine.cpu, kWords * 4 - 1, 1, &gate, done));
  EXPECT_TRUE(never([&] { return vram[0] != 0; }));
  hsa_signal_store_screlease(gate, 0);
  ASSERT_TRUE(completes(done));
  EXPECT_TRUE(std::equal(host, host + kWords, vram));
  hsa_amd_profiling_async_copy_time_t time{};
  ok(hsa_amd_profiling_get_async_copy_time(done, &time));
  EXPECT_LT(time.start, time.end);
}

TEST(Copy, GoesOnWhenTheRingWraps) {
  Machine machine;
  constexpr int kCopies = 20'000;
  uint32_t *host = machine.host_words(kCopies), *vram = machine.vram_words(kCopies);
  std::iota(host, host + kCopies, 1);
  const hsa_signal_t done = make_signal(kCopies);
  for (int i = 0; i < kCopies; ++i) {
    ok(hsa_amd_memory_async_copy(vram + i, machine.gpus[0], host + i, machine.cpu, 4, 0, nullptr, done));
  }
  ASSERT_TRUE(completes(done));
  EXPECT_TRUE(std::equal(host, host + kCopies, vram));
}

TEST(Copy, MovesARectangle) {
  Machine machine;
  auto *host = reinterpret_cast<uint8_t*>(machine.host_words()),
       *vram = reinterpret_cast<uint8_t*>(machine.vram_words());
  std::iota(host, host + 4096, 1);
  const hsa_pitched_ptr_t source{host, 20, 100}, target{vram, 32, 256};
  const hsa_dim3_t from{1, 2, 1}, to{3, 1, 2}, range{7, 3, 2};
  const hsa_signal_t done = make_signal();
  ok(hsa_amd_memory_async_copy_rect(&target, &to, &source, &from, &range, machine.gpus[0], hsaHostToDevice, 0, nullptr,
                                    done));
  ASSERT_TRUE(completes(done));
  std::vector<uint8_t> expected(4096);
  for (size_t z = 0; z < range.z; ++z) {
    for (size_t y = 0; y < range.y; ++y) {
      std::copy_n(host + (from.z + z) * source.slice + (from.y + y) * source.pitch + from.x, range.x,
                  &expected[(to.z + z) * target.slice + (to.y + y) * target.pitch + to.x]);
    }
  }
  EXPECT_EQ(std::vector(vram, vram + 4096), expected);
}

TEST(Copy, FaultsPastTheEndOfABuffer) {
  Machine machine;
  uint32_t* host = machine.host_words(1024);
  ok(hsa_amd_memory_async_copy(machine.vram_words(2048), machine.gpus[0], host, machine.cpu, 4100, 0, nullptr,
                               make_signal()));
  EXPECT_TRUE(eventually([&] { return machine.fault_address == address_of(host + 1024); }));
}

TEST(Image, HasALayout) {
  const Machine machine;
  const hsa_ext_image_descriptor_t image{HSA_EXT_IMAGE_GEOMETRY_2D,
                                         100,
                                         50,
                                         0,
                                         0,
                                         {HSA_EXT_IMAGE_CHANNEL_TYPE_UNORM_INT8, HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA}};
  hsa_ext_image_data_info_t info{};
  ok(hsa_ext_image_data_get_info(machine.gpus[0], &image, HSA_ACCESS_PERMISSION_RW, &info));
  EXPECT_GE(info.size, 100U * 50 * 4);
}

// The child starts a runtime of its own, and attaches what the parent has shared.
TEST(Sharing, IpcMemoryAndSignalsCrossAFork) {
  struct Handles {
    hsa_amd_ipc_memory_t memory;
    hsa_amd_ipc_signal_t signal;
  } handles{};
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ok(hsa_init());  // So that the child inherits an emulator that has been running.
  ok(hsa_shut_down());
  const pid_t child = fork();
  if (child == 0) {
    close(ends[1]);
    const bool shared = read(ends[0], &handles, sizeof handles) == sizeof handles && [&] {
      Machine machine;
      void* memory = nullptr;
      ok(hsa_amd_ipc_memory_attach(&handles.memory, kBlock, 1, machine.gpus.data(), &memory));
      auto packet = machine.dispatch("store", {address_of(memory), load(machine, memory) + 1});
      ok(hsa_amd_ipc_signal_attach(&handles.signal, &packet.completion_signal));
      return completes(machine.submit(packet));
    }();
    _exit(shared ? 0 : 1);
  }

  Machine machine;
  uint32_t* words = machine.vram_words(kBlock / 4);
  words[0] = 41;
  hsa_signal_t signal{};
  ok(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_IPC, &signal));
  ok(hsa_amd_ipc_memory_create(words, kBlock, &handles.memory));
  ok(hsa_amd_ipc_signal_create(signal, &handles.signal));
  ASSERT_EQ(write(ends[1], &handles, sizeof handles), ssize_t{sizeof handles});
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(hsa_signal_load_scacquire(signal), 0);
  EXPECT_EQ(words[63], 42U);
}

template <typename... Arguments>
void call(const char* function, Arguments... arguments) {
  ok(reinterpret_cast<hsa_status_t (*)(Arguments...)>(find_function(function))(arguments...));
}

TEST(Sharing, ADmabufOutlivesItsBuffer) {
  if (!find_function("hsa_amd_portable_export_dmabuf")) GTEST_SKIP() << "this ROCr exports no dmabufs";
  Machine machine;
  uint32_t* words = machine.vram_words(kBlock);
  words[0] = 8;
  int dmabuf = -1;
  uint64_t offset = 0;
  call("hsa_amd_portable_export_dmabuf", words, kBlock * 4, &dmabuf, &offset);
  ok(hsa_amd_memory_pool_free(words));
  void* imported = nullptr;
  size_t size = 0;
  ok(hsa_amd_interop_map_buffer(1, machine.gpus.data(), dmabuf, 0, &size, &imported, nullptr, nullptr));
  close(dmabuf);
  EXPECT_EQ(size, kBlock * 4);
  EXPECT_EQ(load(machine, imported), 8U);
}

TEST(Sharing, VmemMapsOneAllocationTwice) {
  if (!find_function("hsa_amd_vmem_map")) GTEST_SKIP() << "this ROCr has no vmem";
  Machine machine;
  struct Access {
    hsa_access_permission_t permission;
    hsa_agent_t agent;
  };
  const std::array access{Access{HSA_ACCESS_PERMISSION_RW, machine.gpus[0]},
                          Access{HSA_ACCESS_PERMISSION_RW, machine.cpu}};
  uint64_t handle = 0;
  char* range = nullptr;
  call("hsa_amd_vmem_handle_create", machine.vram_pool(), kBlock, 0, uint64_t{0}, &handle);
  call("hsa_amd_vmem_address_reserve", &range, 2 * kBlock, uint64_t{0}, uint64_t{0});
  for (char* half : {range, range + kBlock}) {
    call("hsa_amd_vmem_map", half, kBlock, size_t{0}, handle, uint64_t{0});
    call("hsa_amd_vmem_set_access", half, kBlock, access.data(), access.size());
  }
  ASSERT_TRUE(store(machine, range, 9));
  EXPECT_EQ(load(machine, range + kBlock), 9U);
  EXPECT_EQ(range[kBlock], 9);
  const auto packet = machine.dispatch("store", {address_of(range), 1});
  call("hsa_amd_vmem_unmap", range, kBlock);
  machine.submit(packet);
  EXPECT_TRUE(eventually([&] { return machine.fault_address == address_of(range); }));
}

}  // namespace
}  // namespace hsarr::test
