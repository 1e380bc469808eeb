// Which memory a GPU's floating-point atomics work on.

#include <sys/mman.h>

#include "tests/emulator/machine.h"

namespace hsarr::test {
namespace {

constexpr uint32_t kFine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
constexpr uint32_t kCoarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;

struct Words {
  float sum = 5;
  uint32_t count = 0;
  float old = -1;
};

Words after_atomics(Machine& machine, void* memory, void* gpu_address = nullptr) {
  auto* words = new (memory) Words;
  const uint64_t base = address_of(gpu_address ? gpu_address : memory);
  auto packet = machine.dispatch("add_atomically", {base, base + offsetof(Words, count), base + offsetof(Words, old)});
  packet.grid_size_x = packet.workgroup_size_x = 1;
  EXPECT_TRUE(completes(machine.submit(packet)));
  EXPECT_EQ(words->count, 1U);
  return *words;
}

void* plain_page() { return mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

void* allocate(const Machine& machine, hsa_agent_t owner, uint32_t grain) {
  void* memory = nullptr;
  ok(hsa_amd_memory_pool_allocate(Machine::pool(owner, grain), 4096, 0, &memory));
  ok(hsa_amd_agents_allow_access(machine.gpus.size(), machine.gpus.data(), nullptr, memory));
  return memory;
}

// What 5 becomes in fine-grained memory.
struct GpuCase {
  const char* isa;
  float in_own_vram, elsewhere;
};

class FloatAtomics : public testing::TestWithParam<GpuCase> {};
INSTANTIATE_TEST_SUITE_P(Emulator, FloatAtomics,
                         testing::Values(GpuCase{"gfx908", 7, 5}, GpuCase{"gfx90a", 5, 5}, GpuCase{"gfx942", 7, 7},
                                         GpuCase{"gfx1030", 7, 5}, GpuCase{"gfx1100", 7, 5}, GpuCase{"gfx1201", 7, 7}),
                         [](const auto& info) { return info.param.isa; });

TEST_P(FloatAtomics, DependOnTheGrain) {
  setenv("HSA_FORCE_FINE_GRAIN_PCIE", "1", 1);
  Machine machine({.isa = GetParam().isa, .gpus = 2});
  if (machine.gpus.empty()) GTEST_SKIP() << "This ROCr does not know the GPU";
  const auto sum_in = [&](hsa_agent_t owner, uint32_t grain) {
    return after_atomics(machine, allocate(machine, owner, grain)).sum;
  };
  const auto fine_vram = static_cast<uint32_t>(kFine | 8);  // Newer runtimes call it extended-scope.
  for (const hsa_agent_t owner : {machine.cpu, machine.gpus[0], machine.gpus[1]}) EXPECT_EQ(sum_in(owner, kCoarse), 7);
  EXPECT_EQ(sum_in(machine.gpus[0], fine_vram), GetParam().in_own_vram);
  EXPECT_EQ(sum_in(machine.gpus[1], fine_vram), GetParam().elsewhere);
  EXPECT_EQ(sum_in(machine.cpu, kFine), GetParam().elsewhere);
}

TEST(FloatAtomic, GivesZeroWhereItIsDropped) {
  Machine machine;
  EXPECT_EQ(after_atomics(machine, allocate(machine, machine.cpu, kFine)).old, 0);
  EXPECT_EQ(after_atomics(machine, allocate(machine, machine.cpu, kCoarse)).old, 5);
}

void expect_grain_of_locks(bool current_driver) {
  Machine machine({.current_driver = current_driver});
  for (const uint32_t grain : {kFine, kCoarse}) {
    void *page = plain_page(), *gpu_address = nullptr;
    ok(hsa_amd_memory_lock_to_pool(page, 4096, nullptr, 0, Machine::pool(machine.cpu, grain), 0, &gpu_address));
    EXPECT_EQ(after_atomics(machine, page, gpu_address).sum, grain == kFine ? 5 : 7);
  }
}

TEST(FloatAtomic, FollowsThePoolOfALock) { expect_grain_of_locks(false); }
TEST(FloatAtomic, FollowsThePoolOfALockWithSvm) { expect_grain_of_locks(true); }

TEST(FloatAtomic, WorksOnManagedMemoryOnceThatIsCoarse) {
  Machine machine({.current_driver = true});
  void* page = plain_page();
  hsa_amd_svm_attribute_pair_t attribute{HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, machine.gpus[0].handle};
  ok(hsa_amd_svm_attributes_set(page, 4096, &attribute, 1));
  EXPECT_EQ(after_atomics(machine, page).sum, 5);
  attribute = {HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED};
  ok(hsa_amd_svm_attributes_set(page, 4096, &attribute, 1));
  EXPECT_EQ(after_atomics(machine, page).sum, 7);
  attribute.value = HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED;
  ok(hsa_amd_svm_attributes_set(page, 4096, &attribute, 1));
  EXPECT_EQ(after_atomics(machine, page).sum, 5);
}

}  // namespace
}  // namespace hsarr::test
