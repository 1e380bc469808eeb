// A program whose kernels are also built with NEW_KERNELS and with NEW_INITIALISERS, for `replay --code-object`. Each
// scenario meets one of the changes.
#include <hip/hip_runtime.h>

#include "tests/programs/scenario.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

#ifdef NEW_KERNELS
constexpr int kNew = 1;
using Count = unsigned;
using Amount = long;
#else
constexpr int kNew = 0;
using Count = int;
using Amount = int;
#endif

#ifdef NEW_INITIALISERS
constexpr int kGain = 3;
#else
constexpr int kGain = 2;
#endif

void mark_elsewhere(int* numbers);  // In namesake.hip.
static __global__ void mark(int* numbers) { numbers[0] = 1 + kNew; }

namespace hsarr::programs {

constexpr int kCount = 64;

template <typename T = int>
T* on_device(size_t count = kCount) {
  T* values;
  CHECK(hipMalloc(&values, count * sizeof(T)));
  return values;
}

template <typename T>
std::vector<T> fetch(const T* values, size_t count = kCount) {
  std::vector<T> fetched(count);
  CHECK(hipMemcpy(fetched.data(), values, count * sizeof(T), hipMemcpyDeviceToHost));
  return fetched;
}

__constant__ int gains[2] = {kGain, kGain};
__device__ int total = 100;
__global__ void amplify(int* numbers) { numbers[threadIdx.x] = threadIdx.x * gains[threadIdx.x % 2]; }
__global__ void add_one() { total += 1; }
__global__ void add_through(int* alias) { *alias += 5; }

SCENARIO(constants) {
  int* numbers = on_device();
  amplify<<<1, kCount>>>(numbers);
  amplify<<<1, kCount>>>(numbers);
  REQUIRE(fetch(numbers)[10] == 20);
}

SCENARIO(constants_set_by_host) {
  const int chosen[2] = {7, 7};
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(gains), chosen, sizeof chosen));
  int* numbers = on_device();
  amplify<<<1, kCount>>>(numbers);
  REQUIRE(fetch(numbers)[10] == 70);
}

SCENARIO(variable_by_address) {
  int* alias;
  CHECK(hipGetSymbolAddress(reinterpret_cast<void**>(&alias), HIP_SYMBOL(total)));
  add_one<<<1, 1>>>();
  add_through<<<1, 1>>>(alias);
  add_one<<<1, 1>>>();
  REQUIRE(fetch(alias, 1)[0] == 107);
}

__device__ int* cursor;
__global__ void aim(int** shown) { *shown = cursor = &total; }
__global__ void add_at_cursor() { *cursor += 1, total += 2; }

SCENARIO(pointer_to_variable) {
  int** shown = on_device<int*>(1);
  aim<<<1, 1>>>(shown);
  add_at_cursor<<<1, 1>>>();
  int* address;
  CHECK(hipGetSymbolAddress(reinterpret_cast<void**>(&address), HIP_SYMBOL(total)));
  REQUIRE(fetch(shown, 1)[0] == address && fetch(address, 1)[0] == 103);
}

__device__ int first_rule() { return 1; }
__device__ int second_rule() { return 2 + kNew; }
__device__ int (*rules[2])() = {first_rule, second_rule};
__global__ void apply_rule(int* numbers, int rule) { numbers[0] = rules[rule](); }

SCENARIO(function_table) {
  int* numbers = on_device();
  apply_rule<<<1, 1>>>(numbers, 1);
  REQUIRE(fetch(numbers, 1)[0] == 2);
}

__global__ void step(int* numbers, Count count) { numbers[0] += count; }
extern "C" __global__ void plain_step(int* numbers, Amount amount) { numbers[0] += amount; }

template <typename Kernel>
void step_with(Kernel kernel) {
  int* numbers = on_device();
  amplify<<<1, kCount>>>(numbers);
  kernel<<<1, 1>>>(numbers, 5);
  REQUIRE(fetch(numbers)[0] == 5);
}

SCENARIO(signature) { step_with(step); }
SCENARIO(unmangled_signature) { step_with(plain_step); }

__global__ void fill_second_half(int* numbers) { numbers[kCount / 2 + threadIdx.x] = 1 + kNew; }
__global__ void fill_through(int** table) { (*table)[0] = 1 + kNew; }

// The first half is read back, and agrees. The argument says what becomes of the second.
SCENARIO(unread) {
  int* numbers = on_device();
  amplify<<<1, kCount>>>(numbers);
  if (arguments[1] == "indirect") {
    int **table = on_device<int*>(1), *half = numbers + kCount / 2;
    CHECK(hipMemcpy(table, &half, sizeof half, hipMemcpyHostToDevice));
    fill_through<<<1, 1>>>(table);
  } else {
    fill_second_half<<<1, kCount / 2>>>(numbers);
  }
  if (arguments[1] == "overwritten") amplify<<<1, kCount>>>(numbers);
  REQUIRE(fetch(numbers, kCount / 2)[10] == 20);
  if (arguments[1] == "freed") CHECK(hipFree(numbers));
}

// Each process has its queues elsewhere.
__global__ void note_packet(uintptr_t* address) { *address = (uintptr_t)__builtin_amdgcn_dispatch_ptr(); }

SCENARIO(unread_and_varying) {
  note_packet<<<1, 1>>>(on_device<uintptr_t>());
  scenario_constants();
}

__global__ void count_in_heap(int* numbers) {
  int* volatile box = new int(4);
  numbers[0] = *box + printf("x\n");
}

SCENARIO(heap) {
  int* numbers = on_device();
  count_in_heap<<<1, 1>>>(numbers);
  REQUIRE(fetch(numbers, 1)[0] == 6);
}

SCENARIO(namesakes) {
  int* numbers = on_device();
  mark<<<1, 1>>>(numbers);
  mark_elsewhere(numbers);
  REQUIRE(fetch(numbers, 2) == std::vector<int>({1, 10}));
}

__global__ void ramp(float* values) {
  const unsigned i = blockIdx.x * 256 + threadIdx.x;
  values[i] = __uint_as_float(0x3f800000 + i * 2 + kNew);
}

// As many MiB of results as the argument says.
SCENARIO(floats) {
  const size_t count = number_argument(1) << 18;
  float* values = on_device<float>(count);
  ramp<<<count / 256, 256>>>(values);
  REQUIRE(fetch(values, count)[0] == 1);
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
