// Jobs of several processes that share memory. The argument is the number of ranks, unless MPI starts them. The tests
// find the marked lines by their comments.
#include <hip/hip_runtime.h>
#include <sys/mman.h>

#include <csignal>

#include "tests/e2e/jobs/world.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

namespace hsarr::programs {

constexpr int kLanes = 64, kMostRanks = 4;

struct Block {
  int flags[kMostRanks];  // Each rank says here which round it has reached.
  int input[kLanes];
};

struct Blocks {
  Block* of[kMostRanks];
  int rank, size;
};

int input_of(int rank, int round, int lane) { return 1000 * (rank + 1) + 100 * round + lane; }

template <typename T>
T* zeroed(size_t bytes) {
  T* memory;
  CHECK(hipMalloc(&memory, bytes));
  CHECK(hipMemset(memory, 0, sizeof(Block)));
  CHECK(hipDeviceSynchronize());
  return memory;
}

void take_gpu(const World& world) {
  int gpus = 0;
  CHECK(hipGetDeviceCount(&gpus));
  CHECK(hipSetDevice(world.rank() % gpus));
}

Blocks share_vram(const World& world) {
  take_gpu(world);
  Blocks blocks{{}, world.rank(), world.size()};
  blocks.of[world.rank()] = zeroed<Block>(2 << 20);
  hipIpcMemHandle_t own;
  CHECK(hipIpcGetMemHandle(&own, blocks.of[world.rank()]));
  int version = 0;
  CHECK(hipRuntimeGetVersion(&version));
  const unsigned lazy_peer_access = version >= 60'000'000;  // The header is HIP 5's, where the flag was 0.
  const std::vector<hipIpcMemHandle_t> handles = world.gather(own);
  for (int rank = 0; rank < world.size(); ++rank) {
    if (rank == world.rank()) continue;
    CHECK(hipIpcOpenMemHandle(reinterpret_cast<void**>(&blocks.of[rank]), handles[rank], lazy_peer_access));
  }
  world.barrier();
  return blocks;
}

void expect_sums(const int* sums, int ranks, int round) {
  int found[kLanes];
  CHECK(hipMemcpy(found, sums, sizeof found, hipMemcpyDeviceToHost));
  for (int lane = 0; lane < kLanes; ++lane) {
    int expected = 0;
    for (int rank = 0; rank < ranks; ++rank) expected += input_of(rank, round, lane);
    REQUIRE(found[lane] == expected);
  }
}

#ifndef ERROR
#define ERROR 0
#endif

extern "C" __global__ void produce(Blocks blocks, int round) {
  blocks.of[blocks.rank]->input[threadIdx.x] = 1000 * (blocks.rank + 1) + 100 * round + threadIdx.x + ERROR;  // [write]
}

extern "C" __global__ void add_up(Blocks blocks, int* sums) {
  int sum = 0;
  for (int rank = 0; rank < blocks.size; ++rank) sum += blocks.of[rank]->input[threadIdx.x];  // [read]
  sums[threadIdx.x] = sum;
}

extern "C" __global__ void meet(Blocks blocks, int round) {
  for (int rank = 0; rank < blocks.size; ++rank)
    __atomic_store_n(&blocks.of[rank]->flags[blocks.rank], round, __ATOMIC_RELEASE);
  for (int rank = 0; rank < blocks.size; ++rank) {
    while (__atomic_load_n(&blocks.of[blocks.rank]->flags[rank], __ATOMIC_ACQUIRE) < round) continue;
  }
}

template <typename Barrier>
void all_reduce(const Blocks& blocks, Barrier before_reading, Barrier before_writing, int rounds = 3) {
  int* sums = zeroed<int>(sizeof(Block));
  for (int round = 1; round <= rounds; ++round) {
    produce<<<1, kLanes>>>(blocks, round);
    before_reading(2 * round - 1);
    add_up<<<1, kLanes>>>(blocks, sums);
    expect_sums(sums, blocks.size, round);
    before_writing(2 * round);
  }
}

using Barrier = std::function<void(int)>;

Barrier of_hosts(const World& world) {
  return [&](int) {
    CHECK(hipDeviceSynchronize());
    world.barrier();
  };
}

Barrier of_kernels(const Blocks& blocks) {
  return [=](int round) { meet<<<1, 1>>>(blocks, round); };
}

void let_all_finish(const World& world) { of_hosts(world)(0); }

SCENARIO(host_barriers) {
  const World world;
  all_reduce(share_vram(world), of_hosts(world), of_hosts(world));
}

SCENARIO(kernel_barriers) {
  const World world;
  const Blocks blocks = share_vram(world);
  all_reduce(blocks, of_kernels(blocks), of_kernels(blocks));
  let_all_finish(world);
}

// The hosts meet only to say that each has recorded its event, which its GPU may not have reached.
SCENARIO(events) {
  const World world;
  const Blocks blocks = share_vram(world);
  hipEvent_t own;
  hipIpcEventHandle_t handle;
  CHECK(hipEventCreateWithFlags(&own, hipEventInterprocess | hipEventDisableTiming));
  CHECK(hipIpcGetEventHandle(&handle, own));
  hipEvent_t peers;
  CHECK(hipIpcOpenEventHandle(&peers, world.gather(handle)[1 - world.rank()]));
  const Barrier by_events = [&](int) {
    CHECK(hipEventRecord(own));
    world.barrier();
    CHECK(hipStreamWaitEvent(nullptr, peers, 0));
  };
  all_reduce(blocks, by_events, of_hosts(world), 10);
}

// The sums are right, but only because each rank pauses for long enough.
SCENARIO(missing_barrier) {
  const World world;
  const Barrier pause = [](int) {
    CHECK(hipDeviceSynchronize());
    usleep(400'000);
  };
  const Blocks blocks = share_vram(world);
  all_reduce(blocks, pause, of_hosts(world), 1);
}

// Before the ranks are forked.
void* shared_pages() {
  return mmap(nullptr, kMostRanks * 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

Blocks share_host_memory(const World& world, void* pages) {
  take_gpu(world);
  CHECK(hipHostRegister(pages, kMostRanks * 4096, hipHostRegisterMapped));
  char* mapped;
  CHECK(hipHostGetDevicePointer(reinterpret_cast<void**>(&mapped), pages, 0));
  Blocks blocks{{}, world.rank(), world.size()};
  for (int rank = 0; rank < world.size(); ++rank) blocks.of[rank] = reinterpret_cast<Block*>(mapped + rank * 4096);
  return blocks;
}

SCENARIO(shared_host_memory) {
  void* pages = shared_pages();
  const World world;
  const Blocks blocks = share_host_memory(world, pages);
  all_reduce(blocks, of_kernels(blocks), of_kernels(blocks));
  let_all_finish(world);
}

// The last rank comes to grief in the second round, which the others then wait for.
template <typename Grief>
void lose_last_rank(Grief grief) {
  const World world;
  const Blocks blocks = share_vram(world);
  all_reduce(blocks, of_kernels(blocks), of_kernels(blocks), 1);
  let_all_finish(world);
  if (world.rank() == world.size() - 1) grief(blocks);
  meet<<<1, 1>>>(blocks, 3);
  CHECK(hipDeviceSynchronize());
}

SCENARIO(killed_rank) {
  lose_last_rank([](const Blocks&) { raise(SIGKILL); });
}

// Its parent must be a recorder of its own.
SCENARIO(killed_with_recorder) {
  lose_last_rank([](const Blocks&) {
    kill(getppid(), SIGKILL);
    raise(SIGKILL);
  });
}

SCENARIO(absent_rank) {
  lose_last_rank([](const Blocks&) { pause(); });
}

extern "C" __global__ void publish_index(Blocks blocks, int index) {
  blocks.of[blocks.size - 1]->input[0] = index * 4096;  // [index]
}

extern "C" __global__ void use_index(Blocks blocks, int* table) {
  table[blocks.of[blocks.rank]->input[0]] = 1;  // [fault]
}

// Rank 0 hands the last rank an index that is far too large, among work that has nothing to do with it.
void mislead_last_rank(const World& world, const Blocks& blocks) {
  all_reduce(blocks, of_kernels(blocks), of_kernels(blocks));
  let_all_finish(world);
  if (world.rank() == 0) publish_index<<<1, 1>>>(blocks, 400'000);
  let_all_finish(world);
  if (world.rank() == world.size() - 1) use_index<<<1, 1>>>(blocks, zeroed<int>(sizeof(Block)));
  meet<<<1, 1>>>(blocks, 7);
  CHECK(hipDeviceSynchronize());
}

SCENARIO(faulting_rank) {
  const World world;
  mislead_last_rank(world, share_vram(world));
}

SCENARIO(faulting_through_host_memory) {
  void* pages = shared_pages();
  const World world;
  mislead_last_rank(world, share_host_memory(world, pages));
}

// A barrier that wants the very round, and so misses a peer that is one ahead. Rank 1 lets that happen.
extern "C" __global__ void meet_exactly(Blocks blocks) {
  const int peer = 1 - blocks.rank;
  int* flag = &blocks.of[blocks.rank]->flags[peer];
  for (int round = 1; round <= 2; ++round) {
    __atomic_store_n(&blocks.of[peer]->flags[blocks.rank], round, __ATOMIC_RELEASE);  // [raise]
    while (blocks.rank == 1 && __atomic_load_n(flag, __ATOMIC_ACQUIRE) < 2) continue;
    while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != round) continue;  // [miss]
  }
}

SCENARIO(missed_round) {
  const World world;
  meet_exactly<<<1, 1>>>(share_vram(world));
  CHECK(hipDeviceSynchronize());
}

// One process has all the GPUs, and starts each one's kernels before it looks at any.
SCENARIO(one_process) {
  Blocks blocks{};
  CHECK(hipGetDeviceCount(&blocks.size));
  int* sums[kMostRanks];
  const auto on_each_gpu = [&](auto step) {
    for (blocks.rank = 0; blocks.rank < blocks.size; ++blocks.rank) {
      CHECK(hipSetDevice(blocks.rank));
      step();
    }
  };
  on_each_gpu([&] {
    for (int other = 0; other < blocks.size; ++other) {
      if (other != blocks.rank) CHECK(hipDeviceEnablePeerAccess(other, 0));
    }
  });
  on_each_gpu([&] {
    blocks.of[blocks.rank] = zeroed<Block>(sizeof(Block));
    sums[blocks.rank] = zeroed<int>(sizeof(Block));
  });
  for (int round = 1; round <= 5; ++round) {
    on_each_gpu([&] {
      produce<<<1, kLanes>>>(blocks, round);
      meet<<<1, 1>>>(blocks, 2 * round - 1);
      add_up<<<1, kLanes>>>(blocks, sums[blocks.rank]);
      meet<<<1, 1>>>(blocks, 2 * round);
    });
    on_each_gpu([&] { expect_sums(sums[blocks.rank], blocks.size, round); });
  }
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
