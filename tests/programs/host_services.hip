// Programs whose results depend on what HIP and ROCr do for them on the host: the answers to a kernel's printf and
// malloc, and access that nobody asked for.
#include <hip/hip_runtime.h>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

namespace hsarr::programs {

using Numbers = std::vector<int>;

int* zeros_on_device(size_t count) {
  int* numbers;
  CHECK(hipMalloc(&numbers, count * sizeof(int)));
  CHECK(hipMemset(numbers, 0, count * sizeof(int)));
  return numbers;
}

Numbers fetch(const int* numbers, size_t count) {
  Numbers fetched(count);
  CHECK(hipMemcpy(fetched.data(), numbers, count * sizeof(int), hipMemcpyDeviceToHost));
  return fetched;
}

__global__ void print_formats(int* length) {
  *length++ =
      printf("%d%% of %+06ld, %hhu %hd %#llx %zu %o\n", 12, -(1L << 40), uint8_t{200}, short{-7}, ~0ULL, size_t{9}, 8);
  *length++ = printf("%a %#g %10.3e %f %G %.0f\n", 0.1, 2.0, -1e-300, 1e300, __builtin_inf(), 2.5);
  *length++ = printf("%p %c [%*d] [%-*.*f]\n", static_cast<void*>(nullptr), 'x', -6, 1, 9, 2, 3.0);
  *length++ = printf("%s|%s|%d|%.2s\n", "", "a string that takes several pieces of a message to carry it", 7, "abc");
  *length++ = printf("%12s|%d|%d\n", "wide", 1, 22);
  *length++ = printf("%3000d %.1500f\n", 1, 0.5);
}

__global__ void print_by_lane(int* lengths) { lengths[threadIdx.x] = printf("%d\n", threadIdx.x * threadIdx.x); }

SCENARIO(printf_values) {
  int *lengths = zeros_on_device(6), *by_lane = zeros_on_device(70);
  print_formats<<<1, 1>>>(lengths);
  print_by_lane<<<1, 70>>>(by_lane);
  REQUIRE(fetch(lengths, 6)[5] == 3000 + 1 + 1502 + 1);
  REQUIRE(fetch(by_lane, 70)[69] == 5);
}

// The device library asks the host for each allocation of more than 4 KiB.
constexpr int kScratchCount = 2048;
__device__ int* scratch;

__global__ void take_scratch() { scratch = new int[kScratchCount]; }

__global__ void fill_scratch(int value) {
  for (int i = threadIdx.x; i < kScratchCount; i += blockDim.x) scratch[i] = value;
}

__global__ void return_scratch(int* last) {
  *last = scratch[kScratchCount - 1];
  delete[] scratch;
}

SCENARIO(malloc_reuse) {
  int* last = zeros_on_device(1);
  for (int round = 1; round <= 20; ++round) {
    take_scratch<<<1, 1>>>();
    fill_scratch<<<1, 64>>>(round);
    return_scratch<<<1, 1>>>(last);
    REQUIRE(fetch(last, 1)[0] == round);
  }
}

constexpr int kRounds = 3, kWorkgroups = 3, kThreads = 70;

// The waves of a workgroup differ in their number of lanes, and so in how much they take and free at once.
__global__ void sum_in_scratch(int* sums) {
  const int thread = blockIdx.x * kThreads + threadIdx.x, count = kScratchCount * (1 + thread % 3);
  for (int round = 0; round < kRounds; ++round) {
    volatile int* own = new int[count];
    for (int i = 0; i < count; i += 64) own[i] = thread;
    for (int i = 0; i < count; i += 64) sums[thread] += own[i];
    delete[] own;
  }
}

SCENARIO(malloc_by_many_waves) {
  int* sums = zeros_on_device(kWorkgroups * kThreads);
  sum_in_scratch<<<kWorkgroups, kThreads>>>(sums);
  const Numbers fetched = fetch(sums, kWorkgroups * kThreads);
  for (int thread = 0; thread < kWorkgroups * kThreads; ++thread) {
    REQUIRE(fetched[thread] == kRounds * thread * kScratchCount / 64 * (1 + thread % 3));
  }
}

__global__ void try_malloc(int* refused, size_t size) {
  scratch = static_cast<int*>(malloc(size));
  *refused += scratch == nullptr;
}

// HIP takes host memory when VRAM is full.
SCENARIO(malloc_beyond_vram) {
  size_t free = 0, total = 0;
  CHECK(hipMemGetInfo(&free, &total));
  int* refused = zeros_on_device(1);
  for (const size_t size : {total / 8 * 5, size_t{1} << 50, total / 8 * 5}) try_malloc<<<1, 1>>>(refused, size);
  REQUIRE(fetch(refused, 1)[0] == 1);
}

__global__ void store(int* where, int value) { *where = value; }

// ROCr keeps a spare block of VRAM for each GPU, which stays open to the peer that a copy once opened it to.
SCENARIO(peer_access_from_spare_block) {
  int *near, *far;
  CHECK(hipSetDevice(1));
  CHECK(hipMalloc(&far, 2048));
  CHECK(hipSetDevice(0));
  CHECK(hipMalloc(&near, 2048));
  CHECK(hipSetDevice(1));
  CHECK(hipMemcpy(far, near, 2048, hipMemcpyDeviceToDevice));
  CHECK(hipDeviceSynchronize());
  CHECK(hipFree(near));
  CHECK(hipFree(far));

  CHECK(hipSetDevice(0));
  CHECK(hipMalloc(&near, 2048));
  CHECK(hipSetDevice(1));
  store<<<1, 1>>>(near, 41);
  store<<<1, 1>>>(near + 1, 42);
  CHECK(hipDeviceSynchronize());
  REQUIRE(fetch(near, 2) == Numbers({41, 42}));
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
