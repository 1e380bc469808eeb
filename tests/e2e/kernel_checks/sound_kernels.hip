// Correct kernels that need each of their barriers and fences. They must be clean as they are, and not with one
// removed.

#include <numeric>

#include "tests/e2e/kernel_checks/arrays.h"

namespace hsarr::programs {

constexpr int kThreads = 256, kTile = 16, kSide = 32, kBlocks = 4, kCount = kBlocks * kThreads;

__global__ void transpose(const int* in, int* out) {
  __shared__ int tile[kTile][kTile + 1];
  const int x = threadIdx.x % kTile, y = threadIdx.x / kTile, left = blockIdx.x % 2 * kTile,
            top = blockIdx.x / 2 * kTile;
  tile[y][x] = in[(top + y) * kSide + left + x];
  __syncthreads();
  out[(left + y) * kSide + top + x] = tile[x][y];
}

__global__ void product(const int* a, const int* b, int* out, int side) {
  __shared__ int of_a[kTile][kTile], of_b[kTile][kTile];
  const int x = threadIdx.x % kTile, y = threadIdx.x / kTile, column = blockIdx.x % 2 * kTile + x,
            row = blockIdx.x / 2 * kTile + y;
  int sum = 0;
  for (int first = 0; first < side; first += kTile) {
    of_a[y][x] = a[row * side + first + x];
    of_b[y][x] = b[(first + y) * side + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += of_a[y][k] * of_b[k][x];
    __syncthreads();
  }
  out[row * side + column] = sum;
}

__global__ void scan(const int* in, int* out, int threads) {
  __shared__ int sums[kThreads];
  const int own = threadIdx.x;
  int sum = in[blockIdx.x * kThreads + own];
  for (int distance = 1; distance < threads; distance *= 2) {
    sums[own] = sum;
    __syncthreads();
    if (own >= distance) sum += sums[own - distance];
    __syncthreads();
  }
  out[blockIdx.x * kThreads + own] = sum;
}

__global__ void histogram(const int* in, int* out) {
  __shared__ int bins[kThreads];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[in[blockIdx.x * kThreads + threadIdx.x] * 37 % kThreads], 1);
  __syncthreads();
  atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

// Each workgroup waits for the one before it.
__global__ void relay(int* totals, int* flags) {
  const int own = blockIdx.x;
  int total = 1;
  if (own > 0) {
    while (__hip_atomic_load(&flags[own - 1], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) == 0)
      __builtin_amdgcn_s_sleep(1);
    total += totals[own - 1];
  }
  totals[own] = total;
  __hip_atomic_store(&flags[own], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

__global__ void under_lock(int* lock, int* total) {
  for (int free = 0; !__hip_atomic_compare_exchange_strong(lock, &free, 1, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED,
                                                           __HIP_MEMORY_SCOPE_AGENT);)
    free = 0;
  *total += blockIdx.x + 1;
  __hip_atomic_store(lock, 0, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

// The first wave hands a value to the last through a flag in LDS.
__global__ void hand_over(int* out) {
  __shared__ int value, flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    value = blockIdx.x + 5;
    __hip_atomic_store(&flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
  } else if (threadIdx.x == kThreads - 1) {
    while (__hip_atomic_load(&flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) == 0) __builtin_amdgcn_s_sleep(1);
    out[blockIdx.x] = value;
  }
}

SCENARIO(all) {
  std::vector<int> values(kCount);
  std::iota(values.begin(), values.end(), 1);
  int *in = uploaded(values), *out = filled<int>(kCount), *bins = filled<int>(kThreads);
  transpose<<<kBlocks, kThreads>>>(in, out);
  REQUIRE(downloaded(out, kCount)[1] == kSide + 1);
  product<<<kBlocks, kThreads>>>(in, filled<int>(kCount, 1), out, kSide);
  REQUIRE(downloaded(out, kCount)[0] == kSide * (kSide + 1) / 2);
  scan<<<kBlocks, kThreads>>>(in, out, kThreads);
  REQUIRE(downloaded(out, kCount)[kThreads - 1] == kThreads * (kThreads + 1) / 2);
  histogram<<<kBlocks, kThreads>>>(in, bins);
  REQUIRE(downloaded(bins, kThreads)[0] == kBlocks);
  relay<<<kBlocks, 1>>>(out, filled<int>(kBlocks));
  REQUIRE(downloaded(out, kBlocks)[kBlocks - 1] == kBlocks);
  under_lock<<<kBlocks, 1>>>(filled<int>(1), out);
  REQUIRE(downloaded(out, 1)[0] == 1 + kBlocks * (kBlocks + 1) / 2);
  hand_over<<<kBlocks, kThreads>>>(out);
  REQUIRE(downloaded(out, kBlocks)[1] == 6);
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
