// Values that come a long way. A comment `// [NAME]` marks a line for the tests. Kernels whose names start with
// `innocent` touch the same buffers, but never the value. Scenarios print the address of the value, if it is no
// fault's.

#include <unistd.h>

#include "tests/e2e/kernel_checks/arrays.h"

using namespace hsarr::programs;

void print_address(const void* address) { std::printf("%p\n", address); }

__global__ void innocent_fill(int* data, int first, int value) { data[first + threadIdx.x] = value; }

__global__ void scale_up(const int* in, int* out, int factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] * factor;  // [scale_up]
}

__global__ void mirror(const int* in, int* out) {
  __shared__ int staged[256];
  staged[threadIdx.x] = in[threadIdx.x];  // [stage]
  __syncthreads();
  out[threadIdx.x] = staged[255 - threadIdx.x] + 3;  // [mirror]
}

__global__ void swap_neighbours(int* data) {
  data[threadIdx.x] = __shfl_xor(data[threadIdx.x], 1);  // [swap_neighbours]
}

__global__ void scatter(int* out, const int* indices) {
  out[indices[threadIdx.x]] = 1;  // [scatter]
}

// The upload's word 200 is scaled, copied, mirrored to 55 and swapped to 54. With the argument 1 it is a wild index.
SCENARIO(relay) {
  std::vector<int> input(256, 1);
  input[200] = number_argument(0) == 1 ? 1 << 28 : 5;
  int *in = uploaded(input), *scaled = unwritten<int>(256), *copy = unwritten<int>(256), *out = unwritten<int>(256);
  innocent_fill<<<1, 256>>>(scaled, 0, 9);
  scale_up<<<4, 64>>>(in, scaled, 7);
  innocent_fill<<<1, 8>>>(scaled, 201, 9);
  REQUIRE(hipMemcpy(copy, scaled, 256 * sizeof(int), hipMemcpyDeviceToDevice) == hipSuccess);
  innocent_fill<<<1, 256>>>(scaled, 0, 9);
  mirror<<<1, 256>>>(copy, out);
  innocent_fill<<<1, 1>>>(out, 54, 9);
  swap_neighbours<<<1, 256>>>(out);
  print_address(out + 54);
  scatter<<<1, 64>>>(filled<int>(256), out);
  downloaded(out, 256);
}

SCENARIO(beginnings) {
  int *fresh = unwritten<int>(64), *cleared = unwritten<int>(64), *out = unwritten<int>(256);
  REQUIRE(hipMemset(cleared, 1, 64 * sizeof(int)) == hipSuccess);
  scale_up<<<1, 64>>>(fresh, out, 0);
  scale_up<<<1, 64>>>(cleared, out + 64, 2);
  innocent_fill<<<1, 64>>>(out, 128, 77);
  print_address(out);
  downloaded(out, 192);
}

__global__ void set_term(float* terms, int index, float value) {
  terms[index] = value;  // [set_term]
}

__global__ void sum_terms(const float* terms, int count, float* sum) {
  float total = 0;
  for (int i = 0; i < count; ++i) total += terms[i];  // [sum_terms]
  *sum = total;
}

__global__ void sum_atomically(const float* terms, float* sum) {
  atomicAdd(sum, terms[blockIdx.x * blockDim.x + threadIdx.x]);  // [sum_atomically]
}

// One term of many is huge, or with the argument 1 a NaN. The second sum is right behind the first.
SCENARIO(one_bad_term) {
  float *terms = filled<float>(30'000, 1), *sums = filled<float>(2);
  set_term<<<1, 1>>>(terms, 517, number_argument(0) == 1 ? __builtin_nanf("") : 1e30F);
  sum_terms<<<1, 1>>>(terms, 30'000, sums);
  sum_atomically<<<16, 64>>>(terms, sums + 1);
  print_address(sums);
  downloaded(sums, 2);
}

using TwoFloats = float __attribute__((ext_vector_type(2)));
using TwoHalves = _Float16 __attribute__((ext_vector_type(2)));

__global__ void sum_halves(const TwoFloats* terms, int count, TwoHalves* sum) {
  TwoHalves total = 0;
  for (int i = 0; i < count; ++i) {
    const TwoFloats term = terms[i + threadIdx.x];  // [load_pair]
    total = total * 2 + __builtin_convertvector(term, TwoHalves);
  }
  *sum = total;  // [store_halves]
}

SCENARIO(packed) {
  TwoHalves* sum = unwritten<TwoHalves>(1);
  sum_halves<<<1, 1>>>(reinterpret_cast<TwoFloats*>(uploaded(std::vector<float>{1.5, 2.5, 0.25, 0.5})), 2, sum);
  print_address(sum);
  downloaded(sum, 1);
}

using FourFloats = float __attribute__((ext_vector_type(4)));

__global__ void multiply_tiles(const float* a, const float* b, FourFloats* product) {
#ifdef __gfx90a__
  product[threadIdx.x] = __builtin_amdgcn_mfma_f32_16x16x4f32(a[threadIdx.x], b[threadIdx.x], FourFloats(0), 0, 0, 0);
#endif
}

// Lane 37 holds a factor of row 5, and the second word of lane 19 is in that row of the product.
SCENARIO(matrix) {
  float* a = filled<float>(64, 2);
  FourFloats* product = unwritten<FourFloats>(64);
  set_term<<<1, 1>>>(a, 37, __builtin_nanf(""));
  multiply_tiles<<<1, 64>>>(a, filled<float>(64, 3), product);
  print_address(product + 19);
  downloaded(product, 64);
}

__global__ void await(const volatile int* flag, int wanted, const int* payload, int* out) {
  while (*flag != wanted) continue;  // [await]
  __threadfence();
  *out = *payload + 1;  // [after_await]
}

SCENARIO(wrong_flag) {
  int* flag = filled<int>(2);
  innocent_fill<<<1, 1>>>(flag, 1, 4);
  scale_up<<<1, 1>>>(filled<int>(1, 1), flag, 3);
  await<<<1, 1>>>(flag, 4, flag, flag);
  downloaded(flag, 1);
}

// The host gives the payload while the kernel waits.
SCENARIO(late_payload) {
  volatile int* shared = nullptr;
  REQUIRE(hipHostMalloc(const_cast<int**>(&shared), 8192, hipHostMallocCoherent) == hipSuccess);
  shared[0] = shared[1] = 0;
  int* out = filled<int>(1);
  await<<<1, 1>>>(shared, 4, const_cast<int*>(shared + 1), out);
  REQUIRE(hipStreamQuery(nullptr) == hipErrorNotReady);
  usleep(100'000);
  shared[1] = 1234;
  shared[0] = 4;
  print_address(out);
  REQUIRE(downloaded(out, 1)[0] == 1235);
}

__global__ void read_stale_lds(int* out, int slot) {
  __shared__ int first[8], second[8];
  first[0] = second[0] = slot;
  __syncthreads();
  *out = first[slot] + second[slot - 1];  // [stale_lds]
}

SCENARIO(stale_lds) {
  int* out = filled<int>(1);
  read_stale_lds<<<1, 1>>>(out, 1);
  downloaded(out, 1);
}

__global__ __attribute__((optnone)) void take_sides(volatile int* out) {
  if (__builtin_amdgcn_workitem_id_x() % 2 == 0) {
    out[0] = 1;  // [even]
  } else {
    out[1] = 2;  // [odd]
  }
}

SCENARIO(diverge) {
  int* out = filled<int>(2);
  take_sides<<<1, 64>>>(out);
  downloaded(out, 2);
}

SCENARIO(late_overrun) {
  float* sum = filled<float>(1);
  sum_terms<<<1, 1>>>(filled<float>(100), 101, sum);
  downloaded(sum, 1);
}

// Three arrays of 100 words, cut from one buffer as a caching allocator does. It prints the last one's address.
SCENARIO(arena) {
  int* arena = filled<int>(1 << 20, 2);
  scale_up<<<1, 100>>>(arena, arena + 4096, 3);
  scale_up<<<1, 100>>>(arena + 4096, arena + 8192, 5);
  print_address(arena + 8192);
  downloaded(arena + 8192, 100);
}

__global__ void churn(unsigned* data, int rounds) {
  unsigned value = data[blockIdx.x * blockDim.x + threadIdx.x];
  for (int round = 0; round < rounds; ++round) {
    value ^= value >> 15;
    value = value * 0x2c1b3c6d + round;  // [churn]
    if (round % 8192 == 0) static_cast<volatile unsigned*>(data)[blockIdx.x * blockDim.x + threadIdx.x] = value;
  }
  data[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

// The argument is the number of rounds.
SCENARIO(long_dispatch) {
  std::vector<unsigned> seeds(64 * 256);
  for (size_t i = 0; i < seeds.size(); ++i) seeds[i] = i * i;
  unsigned* data = uploaded(seeds);
  churn<<<64, 256>>>(data, number_argument(0));
  downloaded(data, seeds.size());
}

// Its state lies in LDS, private memory and global memory too.
__global__ void churn_in_memory(volatile unsigned* data) {
  __shared__ volatile unsigned shared[128];
  volatile unsigned own[4] = {};
  unsigned value = shared[threadIdx.x] = threadIdx.x + blockIdx.x;
  for (int round = 0; round < 20'000; ++round) {
    value = value * 0x2c1b3c6d + shared[threadIdx.x] + own[value >> 30] + data[blockIdx.x * 128 + threadIdx.x];
    data[blockIdx.x * 128 + threadIdx.x] = own[round % 4] = shared[threadIdx.x] = value >> 3;
  }
}

SCENARIO(long_dispatch_in_memory) {
  unsigned* data = filled<unsigned>(4 * 128);
  churn_in_memory<<<4, 128>>>(data);
  downloaded(data, 4 * 128);
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
