// The shapes of work that frameworks have, and on which a recorder or a reducer can lose its way. scripts/bench runs
// them.
#include <hip/hip_runtime.h>

#include <cstring>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

#ifndef STEP
#define STEP 0
#endif

namespace hsarr::programs {

constexpr size_t kMiB = 1 << 20, kLanes = 64;

size_t argument(size_t position) { return std::stoul(arguments.at(position)); }

__global__ void bump(unsigned* words, unsigned amount) { words[threadIdx.x] += amount + STEP; }
__global__ void fold(unsigned* sums, const unsigned* input) {
  sums[threadIdx.x] = 3 * sums[threadIdx.x] + input[threadIdx.x];
}
__global__ void fold_through(unsigned* sums, unsigned* const* table) { sums[threadIdx.x] += (*table)[threadIdx.x]; }

__global__ void grind(unsigned* words, unsigned rounds) {
  unsigned word = words[threadIdx.x];
  for (unsigned round = 0; round < rounds; ++round) word = word * 22'695'477 + (word >> 9) + round;
  words[threadIdx.x] = word;
}

__global__ void scramble(unsigned* words, unsigned first) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x, product = (first + index) * 0x9e37'79b1;
  words[index] = (product ^ product >> 16) * 0x85eb'ca6b;
}

__global__ void fault_if(unsigned* words, unsigned mask, unsigned wanted) {
  if ((*words & mask) == wanted) words[size_t{1} << 36] = 1;
}

__global__ void fault_in_group(unsigned* words, unsigned group) {
  if (blockIdx.x == group) words[size_t{1} << 36] = 1;
}

template <typename T = unsigned>
T* vram(size_t bytes) {
  T* memory;
  CHECK(hipMalloc(&memory, bytes));
  return memory;
}

unsigned* new_sums() {
  unsigned* sums = vram(kLanes * sizeof(unsigned));
  CHECK(hipMemset(sums, 0, kLanes * sizeof(unsigned)));
  return sums;
}

void make_input(unsigned* words, size_t bytes) {
  static uint64_t state = 1;
  for (size_t i = 0; i < bytes / sizeof *words; ++i) words[i] = (state = state * 6'364'136'223'846'793'005 + 1) >> 32;
}

// All ones, unless the last argument is `random`.
unsigned* pinned(size_t bytes) {
  unsigned* memory;
  CHECK(hipHostMalloc(&memory, bytes));
  std::memset(memory, 1, bytes);
  if (arguments.back() == "random") make_input(memory, bytes);
  return memory;
}

unsigned read_back(const unsigned* words) {
  unsigned first[kLanes];
  CHECK(hipMemcpy(first, words, sizeof first, hipMemcpyDeviceToHost));
  return first[0];
}

void launch_and_read_back(unsigned* sums, size_t launches) {
  for (size_t launch = 0; launch < launches; ++launch) bump<<<1, kLanes>>>(sums, 1);
  read_back(sums);
}

// MIB LAUNCHES: a pointer to a pinned pool lies in VRAM, and only the first launch uses it.
SCENARIO(table) {
  unsigned *sums = new_sums(), *pool = pinned(argument(1) * kMiB), **table = vram<unsigned*>(sizeof pool);
  CHECK(hipMemcpy(table, &pool, sizeof pool, hipMemcpyHostToDevice));
  fold_through<<<1, kLanes>>>(sums, table);
  launch_and_read_back(sums, argument(2));
}

// MIB STEPS: each step's first kernel reads its input from a pinned pool.
SCENARIO(pool) {
  constexpr size_t kInputBytes = 64 << 10;
  unsigned *sums = new_sums(), *pool = pinned(argument(1) * kMiB), *cache = vram(256 * kMiB);
  for (size_t step = 0; step < argument(2); ++step) {
    const size_t first = step * kInputBytes / sizeof *pool;
    make_input(pool + first, kInputBytes);
    fold<<<1, kLanes>>>(cache + first, pool + first);
    for (int layer = 0; layer < 20; ++layer) fold<<<1, kLanes>>>(sums, cache + first);
    read_back(sums);
  }
}

// BUFFERS LAUNCHES: small pinned buffers, each of which one kernel has read.
SCENARIO(pins) {
  unsigned* sums = new_sums();
  for (size_t buffer = 0; buffer < argument(1); ++buffer) fold<<<1, kLanes>>>(sums, pinned(4096));
  launch_and_read_back(sums, argument(2));
}

// LAUNCHES
SCENARIO(read_backs) {
  unsigned* sums = new_sums();
  for (size_t launch = 0; launch < argument(1); ++launch) launch_and_read_back(sums, 1);
}

// MIB LAUNCHES: each launch changes a few words of one large buffer.
SCENARIO(arena) {
  unsigned* arena = vram(argument(1) * kMiB);
  if (arguments.back() == "random") scramble<<<argument(1) * kMiB / sizeof *arena / 256, 256>>>(arena, 0);
  for (size_t launch = 0; launch < argument(2); ++launch) bump<<<1, kLanes>>>(arena + launch * kLanes, launch);
  read_back(arena);
}

// MIB READS: one large buffer is copied to the host, again and again.
SCENARIO(arena_reads) {
  const size_t size = argument(1) * kMiB;
  unsigned *arena = vram(size), *copy = pinned(size);
  CHECK(hipMemset(arena, 1, size));
  for (size_t read = 0; read < argument(2); ++read) CHECK(hipMemcpy(copy, arena, size, hipMemcpyDeviceToHost));
}

// MIB STEPS: weights that a kernel made, and 8 MiB of new input for each step.
SCENARIO(train) {
  constexpr size_t kInputBytes = 8 * kMiB;
  unsigned *sums = new_sums(), *weights = vram(argument(1) * kMiB), *batch = pinned(kInputBytes),
           *input = vram(kInputBytes);
  scramble<<<argument(1) * kMiB / sizeof *weights / 256, 256>>>(weights, 0);
  for (size_t step = 0; step < argument(2); ++step) {
    make_input(batch, kInputBytes);
    CHECK(hipMemcpyAsync(input, batch, kInputBytes, hipMemcpyHostToDevice));
    fold<<<1, kLanes>>>(sums, input);
    fold<<<1, kLanes>>>(sums, weights);
    read_back(sums);
  }
}

// LAUNCHES ROUNDS: slow work, and then a fault that needs none of it, or all.
void grind_and_fault(unsigned mask) {
  unsigned* sums = new_sums();
  for (size_t launch = 0; launch < argument(1); ++launch) grind<<<1, kLanes>>>(sums, argument(2));
  fault_if<<<1, 1>>>(sums, mask, mask == 0 ? 0 : read_back(sums));
  CHECK(hipDeviceSynchronize());
}
SCENARIO(slow_crash) { grind_and_fault(0); }
SCENARIO(slow_chain) { grind_and_fault(~0U); }

// LAUNCHES ROUNDS: one slow launch and then quick ones, and a fault that needs them all.
SCENARIO(slow_start) {
  unsigned* sums = new_sums();
  for (size_t launch = 0; launch < argument(1); ++launch) grind<<<1, kLanes>>>(sums, launch == 0 ? argument(2) : 1);
  fault_if<<<1, 1>>>(sums, ~0U, read_back(sums));
  CHECK(hipDeviceSynchronize());
}

// MIB GROUPS: a large upload, and a fault that does not need it, in workgroup 2 of many.
SCENARIO(upload_crash) {
  const size_t size = argument(1) * kMiB;
  unsigned *weights = vram(size), *staged = pinned(size), *sums = new_sums();
  CHECK(hipMemcpy(weights, staged, size, hipMemcpyHostToDevice));
  fault_in_group<<<argument(2), kLanes>>>(sums, 2);
  CHECK(hipDeviceSynchronize());
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
