// Programs whose results depend on what hardware is free to choose: stale bytes, last bits and the order of waves.
// Each prints a digest of what it read back.
#include <hip/hip_runtime.h>

#include <numeric>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

using hsarr::programs::require;
using hsarr::programs::scenarios;

namespace {

constexpr unsigned kCount = 4096, kGroup = 256;
constexpr size_t kMiB = 1 << 20;

template <typename T>
T* fresh(size_t count = kCount) {
  T* memory = nullptr;
  CHECK(hipMalloc(&memory, count * sizeof(T)));
  return memory;
}

template <typename T>
T* upload(const std::vector<T>& values) {
  T* memory = fresh<T>(values.size());
  CHECK(hipMemcpy(memory, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return memory;
}

template <typename T>
std::vector<T> download(const T* memory, size_t count = kCount) {
  std::vector<T> values(count);
  CHECK(hipMemcpy(values.data(), memory, count * sizeof(T), hipMemcpyDeviceToHost));
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), count * sizeof(T));
  std::printf("digest %zx\n", std::hash<std::string_view>()(bytes));
  return values;
}

float* ramp() {
  std::vector<float> values(kCount);
  for (unsigned i = 0; i < kCount; ++i) values[i] = 0.1F + 0.0013F * i;
  return upload(values);
}

__device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

struct Padded {
  unsigned number;
  unsigned short small;
  unsigned char smaller;
};

}  // namespace

__global__ void number(unsigned* out) { out[item()] = item() + 1; }
__global__ void add_one(unsigned* values) { ++values[item()]; }
__global__ void invert_far_in(unsigned* values, size_t first) { values[first + item()] ^= ~0U; }

__global__ void set_members(Padded* out) {
  volatile Padded& padded = out[item()];
  padded.number = item();
  padded.small = 2;
  padded.smaller = 3;
}

__global__ void read_lds(unsigned* out) {
  __shared__ volatile unsigned lds[kGroup];
  out[item()] = lds[threadIdx.x];
}

__global__ void read_scratch(unsigned* out, unsigned written) {
  volatile unsigned scratch[64];
  scratch[written] = 0;
  out[item()] = scratch[threadIdx.x % 64];
}

__global__ void use_much_scratch(unsigned* out, unsigned index) {
  volatile unsigned scratch[32000];
  scratch[index] = item();
  out[item()] = scratch[index];
}

__global__ void read_vector_register(unsigned* out) { asm volatile("v_mov_b32 %0, v20" : "=v"(out[item()]) : : "v20"); }
__global__ void read_scalar_register(unsigned* out) { asm volatile("v_mov_b32 %0, s40" : "=v"(out[item()]) : : "s40"); }

__global__ void take_tickets(unsigned* counter, unsigned* out) { out[atomicAdd(counter, 1)] = item(); }
__global__ void exponentiate(const float* in, float* out) { out[item()] = __expf(in[item()]); }
__global__ void subtract_mean(float* values) { values[item()] -= 20; }
__global__ void square(const float* in, float* out) { out[item()] = in[item()] * in[item()]; }
__global__ void add_up(const float* in, float* sums) { atomicAdd(&sums[item() % 16], in[item()]); }

__global__ void exact_with_approximations(unsigned* wrong, const float* in) {
  const unsigned divisor = item() + 1, dividend = 0xfffffff0 - 977 * item();
  const unsigned long long wide = 0xfedcba9876543210 + item();
  const float power = 1 << item() % 8;
  if (dividend - dividend / divisor * divisor >= divisor || wide - wide / divisor * divisor >= divisor) *wrong = 1;
  if (__builtin_amdgcn_rcpf(power) * power != 1 || __builtin_amdgcn_sqrtf(power * power) != power) *wrong = 2;
  if (!isinf(__expf(in[item()] + 200))) *wrong = 3;
}

__global__ void overrun(unsigned* out, long long first) { out[first + item() * 1024LL] = 1; }

SCENARIO(stale_vram) { download(fresh<unsigned>()); }

SCENARIO(stale_lds) {
  unsigned* out = fresh<unsigned>();
  read_lds<<<kCount / kGroup, kGroup>>>(out);
  download(out);
}

SCENARIO(stale_scratch) {
  unsigned* out = fresh<unsigned>();
  read_scratch<<<kCount / kGroup, kGroup>>>(out, 0);
  download(out);
}

SCENARIO(stale_vector_register) {
  unsigned* out = fresh<unsigned>();
  read_vector_register<<<kCount / kGroup, kGroup>>>(out);
  download(out);
}

SCENARIO(stale_scalar_register) {
  unsigned* out = fresh<unsigned>();
  read_scalar_register<<<kCount / kGroup, kGroup>>>(out);
  download(out);
}

SCENARIO(order_of_workgroups) {
  unsigned* out = fresh<unsigned>();
  take_tickets<<<kCount / 64, 64>>>(upload<unsigned>({0}), out);
  download(out);
}

SCENARIO(order_of_waves) {
  unsigned* out = fresh<unsigned>(1024);
  take_tickets<<<1, 1024>>>(upload<unsigned>({0}), out);
  download(out, 1024);
}

SCENARIO(exact_results) {
  unsigned* wrong = upload<unsigned>({0});
  exact_with_approximations<<<kCount / kGroup, kGroup>>>(wrong, ramp());
  REQUIRE(download(wrong, 1)[0] == 0);
}

// The subtraction leaves some results near zero, with a large relative error.
SCENARIO(last_bits) {
  float* out = fresh<float>();
  exponentiate<<<kCount / kGroup, kGroup>>>(ramp(), out);
  subtract_mean<<<kCount / kGroup, kGroup>>>(out);
  download(out);
}

SCENARIO(float_sums) {
  float* sums = upload(std::vector<float>(16));
  add_up<<<kCount / kGroup, kGroup>>>(ramp(), sums);
  download(sums, 16);
}

SCENARIO(exact_beside_approximate) {
  float *in = ramp(), *approximate = fresh<float>(), *exact = fresh<float>();
  exponentiate<<<kCount / kGroup, kGroup>>>(in, approximate);
  square<<<kCount / kGroup, kGroup>>>(in, exact);
  download(approximate);
  download(exact);
}

// These three read back bytes that nothing wrote, further in than a kernel's pointer makes the recorder save.
SCENARIO(half_written) {
  constexpr size_t kWords = 1 * kMiB, kWritten = kWords / 2 + 3 * kGroup;
  unsigned* out = fresh<unsigned>(kWords);
  number<<<kWritten / kGroup, kGroup>>>(out);
  download(out, kWords);
}

SCENARIO(half_written_and_copied) {
  constexpr size_t kWords = 1 * kMiB, kWritten = kWords / 2 + 3 * kGroup;
  unsigned *first = fresh<unsigned>(kWords), *second = fresh<unsigned>(kWords);
  number<<<kWritten / kGroup, kGroup>>>(first);
  CHECK(hipMemcpy(second, first, kWords * sizeof(unsigned), hipMemcpyDeviceToDevice));
  download(second, kWords);
}

SCENARIO(padding) {
  constexpr size_t kStructures = 2 * kMiB / sizeof(Padded);
  Padded* out = fresh<Padded>(kStructures);
  set_members<<<kStructures / kGroup, kGroup>>>(out);
  download(out, kStructures);
}

SCENARIO(uninitialised_read) {
  unsigned* values = fresh<unsigned>();
  add_one<<<kCount / kGroup, kGroup>>>(values);
  download(values);
}

SCENARIO(uninitialised_read_far_in) {
  unsigned* values = fresh<unsigned>(2 * kMiB);
  invert_far_in<<<kCount / kGroup, kGroup>>>(values, kMiB);
  download(values + kMiB);
}

// No stale byte matters here: one buffer is never used, one is uploaded, and a kernel writes what is read of the third.
SCENARIO(large_and_little_used) {
  fresh<unsigned>(1024 * kMiB);
  add_one<<<kCount / kGroup, kGroup>>>(upload(std::vector<unsigned>(kMiB, 7)));
  unsigned* out = fresh<unsigned>(4 * kMiB);
  number<<<kMiB / kGroup, kGroup>>>(out);
  download(out, kMiB);
}

// The emulator takes 125 MiB for this workgroup.
SCENARIO(much_scratch) {
  unsigned* out = fresh<unsigned>(1024);
  use_much_scratch<<<1, 1024>>>(out, 7);
  download(out, 1024);
}

// Each thread has a page of its own, far from any buffer.
SCENARIO(overrun_of_many_pages) {
  overrun<<<kCount / kGroup, kGroup>>>(fresh<unsigned>(), -(1LL << 36));
  CHECK(hipDeviceSynchronize());
}

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
