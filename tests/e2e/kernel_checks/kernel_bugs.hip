// One silent bug in each scenario. The argument 1 runs the same without it. A comment `// [NAME]` marks the line that
// the finding must name, and `// [NAME other]` that of its other side.

#include "tests/e2e/kernel_checks/arrays.h"
#include "tests/e2e/kernel_checks/store_relaxed.h"

namespace hsarr::programs {
namespace {

bool is_fixed() { return number_argument(0) != 0; }

__global__ void set_bytes(char* bytes, int count) {
  if (threadIdx.x < count) bytes[threadIdx.x] = 1;  // [one_byte_too_far] [freed_buffer]
}

SCENARIO(one_byte_too_far) {
  char* bytes = filled<char>(99);
  set_bytes<<<1, 128>>>(bytes, is_fixed() ? 99 : 100);
  downloaded(bytes, 99);
}

SCENARIO(freed_buffer) {
  char *bytes = filled<char>(99), *other = filled<char>(99);
  if (!is_fixed()) REQUIRE(hipFree(bytes) == hipSuccess);  // [freed_buffer free]
  set_bytes<<<1, 128>>>(bytes, 99);
  set_bytes<<<1, 128>>>(other, 99);
  downloaded(other, 99);
}

struct Table {
  int rows;
  int* cells;
};

__global__ void count_in(Table table, const int* indices) {
  atomicAdd(&table.cells[indices[threadIdx.x]], table.rows);  // [into_the_neighbour] [wild_index]
}

SCENARIO(into_the_neighbour) {
  int *first = filled<int>(1024), *second = filled<int>(1024);
  count_in<<<1, 2>>>({1, first}, uploaded<int>({5, is_fixed() ? 6 : static_cast<int>(second - first) + 6}));
  downloaded(second, 1024);
}

SCENARIO(wild_index) {
  int* cells = filled<int>(1024);
  count_in<<<1, 1>>>({1, cells}, uploaded<int>({is_fixed() ? 0 : 1 << 30}));
  downloaded(cells, 1024);
}

__global__ void sum_through(int* const* rows, int* out, int column) {
  *out = rows[threadIdx.x][-1];
  *out += rows[threadIdx.x][column];  // [loaded_pointer]
}

// The loaded pointer is both the end of one buffer and the start of the next, which is also an argument.
SCENARIO(loaded_pointer) {
  filled<int>(1);  // HIP allocates for itself at the first copy.
  int *first = filled<int>(1024), *second = filled<int>(1024), *third = filled<int>(1024);
  REQUIRE(second == first + 1024 && third == second + 1024);
  sum_through<<<1, 1>>>(uploaded<int*>({second}), second, is_fixed() ? 1023 : 1024);
  downloaded(second, 1);
}

__global__ void through_lds(int* out, int shift) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = 7;  // [too_little_lds]
  __syncthreads();
  out[threadIdx.x] = staged[threadIdx.x + shift];  // [unwritten_lds]
}

SCENARIO(too_little_lds) {
  int* out = filled<int>(64);
  through_lds<<<1, 64, is_fixed() ? 256 : 252>>>(out, 0);
  downloaded(out, 64);
}

SCENARIO(unwritten_lds) {
  int* out = filled<int>(64);
  through_lds<<<1, 64, 512>>>(out, is_fixed() ? 0 : 8);
  downloaded(out, 64);
}

__global__ void through_private(int* out, int count, int chosen) {
  volatile int kept[40];
  for (int i = 0; i < count; ++i) kept[i] = i;
  out[threadIdx.x] = kept[chosen] + 1;  // [past_private_memory] [unwritten_private_memory]
}

SCENARIO(past_private_memory) {
  int* out = filled<int>(64);
  through_private<<<1, 64>>>(out, 40, is_fixed() ? 39 : 9000);
  downloaded(out, 64);
}

SCENARIO(unwritten_private_memory) {
  int* out = filled<int>(64);
  through_private<<<1, 64>>>(out, is_fixed() ? 40 : 20, 30);
  downloaded(out, 64);
}

__device__ __noinline__ int recurse(int depth) {
  volatile int frame[100];
  frame[depth % 100] = depth;  // [stack_overflow]
  return (depth > 0 ? recurse(depth - 1) : 0) + frame[depth % 100];
}

__global__ void start_recursion(int* out, int depth) { *out = recurse(depth); }

SCENARIO(stack_overflow) {
  int* out = filled<int>(1);
  start_recursion<<<1, 1>>>(out, is_fixed() ? 1 : 200);
  downloaded(out, 1);
}

__global__ void doubled(const float* in, float* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  // [short_upload] [unwritten_in_a_chain] [overflow] [nan_in_the_data]
}

// The zeros change nothing in new VRAM, and must count as written all the same.
SCENARIO(short_upload) {
  float *in = uploaded(std::vector<float>(is_fixed() ? 64 : 16), 64), *out = filled<float>(64);
  doubled<<<1, 64>>>(in, out);
  downloaded(out, 64);
}

__global__ void negated(const float* in, float* out) { out[threadIdx.x] = 1 - in[threadIdx.x]; }

SCENARIO(unwritten_in_a_chain) {
  float *in = is_fixed() ? filled<float>(64) : unwritten<float>(64), *middle = unwritten<float>(64);
  float *copy = unwritten<float>(64), *out = unwritten<float>(64);
  for (int i = 0; i < 3; ++i) negated<<<1, 64>>>(filled<float>(64), out);
  doubled<<<1, 64>>>(in, middle);
  REQUIRE(hipMemcpy(copy, middle, 64 * sizeof(float), hipMemcpyDeviceToDevice) == hipSuccess);
  negated<<<1, 64>>>(copy, out);
  downloaded(out, 12);
}

struct Padded {
  char tag;
  double value;
};

__global__ void tag_all(Padded* all) { all[threadIdx.x].tag = 1, all[threadIdx.x].value = 2; }

__global__ void keep_tagged(const Padded* all, Padded* kept) {
  const Padded one = all[threadIdx.x];  // [unwritten_branch]
  if (one.tag == 1) kept[threadIdx.x] = one;
}

SCENARIO(unwritten_branch) {
  Padded *all = unwritten<Padded>(64), *kept = unwritten<Padded>(64);
  tag_all<<<1, is_fixed() ? 64 : 63>>>(all);
  keep_tagged<<<1, 64>>>(all, kept);
  downloaded(kept, 64);
}

__global__ void reversed(int* data, bool waits) {
  __shared__ int staged[256];
  staged[threadIdx.x] = data[threadIdx.x];  // [missing_barrier]
  if (waits) __syncthreads();
  data[threadIdx.x] = staged[255 - threadIdx.x];  // [missing_barrier other]
}

SCENARIO(missing_barrier) {
  int* data = filled<int>(256, 1);
  reversed<<<1, 256>>>(data, is_fixed());
  downloaded(data, 256);
}

__global__ void last_writer(int* out, int spread) {
  out[threadIdx.x / spread] = threadIdx.x;  // [lanes_collide] [lanes_collide other]
}

SCENARIO(lanes_collide) {
  int* out = filled<int>(32);
  last_writer<<<1, 32>>>(out, is_fixed() ? 1 : 2);
  downloaded(out, 32);
}

__global__ void smooth(const int* in, int* out) {
  const int left = in[blockIdx.x];  // [in_place other]
  out[blockIdx.x + 1] = left + 1;   // [in_place]
}

__global__ void exchange(int* word) { store_relaxed(word, blockIdx.x); }

SCENARIO(in_place) {
  int *in = filled<int>(9), *out = is_fixed() ? filled<int>(9) : in;
  smooth<<<8, 1>>>(in, out);
  exchange<<<8, 1>>>(filled<int>(1));
  downloaded(out, 9);
}

template <bool kFences>
__global__ void last_one_sums(int* parts, unsigned* tickets, int* sum) {
  parts[blockIdx.x] = 3;  // [no_fence]
  if (kFences) __threadfence();
  if (atomicAdd(tickets, 1) != gridDim.x - 1) return;
  if (kFences) __threadfence();
  *sum = parts[0] + parts[1];  // [no_fence other]
}

SCENARIO(no_fence) {
  int* sum = filled<int>(1);
  (is_fixed() ? last_one_sums<true> : last_one_sums<false>)<<<4, 1>>>(filled<int>(4), filled<unsigned>(1), sum);
  downloaded(sum, 1);
}

__global__ void produce(int* data) {
  data[threadIdx.x] = 5;  // [two_streams other]
}

__global__ void consume(const int* data, int* out) {
  out[threadIdx.x] = data[threadIdx.x] & 2;  // [two_streams]
}

SCENARIO(two_streams) {
  int *data = filled<int>(64), *out = filled<int>(64);
  hipStream_t first, second;
  REQUIRE(hipStreamCreate(&first) == hipSuccess && hipStreamCreate(&second) == hipSuccess);
  for (hipStream_t stream : {first, second}) {
    consume<<<1, 64, 0, stream>>>(data, out);
    REQUIRE(hipStreamSynchronize(stream) == hipSuccess);
  }
  produce<<<1, 64, 0, first>>>(data);
  consume<<<1, 64, 0, is_fixed() ? first : second>>>(data, out);
  REQUIRE(hipDeviceSynchronize() == hipSuccess);
  downloaded(out, 64);
}

__global__ void guarded(int* data, int count) {
  if (threadIdx.x >= count) return;
  data[threadIdx.x] = 1;
  __syncthreads();  // [early_return] [early_return other]
  data[threadIdx.x] += 1;
}

SCENARIO(early_return) {
  int* data = filled<int>(256);
  guarded<<<1, 256>>>(data, is_fixed() ? 256 : 200);
  downloaded(data, 256);
}

template <bool kWaits>
__global__ void load_by_hand(const int* in, int* out) {
  int value;
  if (kWaits) asm volatile("global_load_dword %0, %1, off\n s_waitcnt vmcnt(0)" : "=&v"(value) : "v"(in));
  if (!kWaits) asm volatile("global_load_dword %0, %1, off" : "=&v"(value) : "v"(in));  // [no_wait other]
  asm volatile("v_xor_b32 %0, 1, %0" : "+v"(value));                                    // [no_wait]
  *out = value;
}

SCENARIO(no_wait) {
  int* out = filled<int>(1);
  (is_fixed() ? load_by_hand<true> : load_by_hand<false>)<<<1, 1>>>(filled<int>(1), out);
  downloaded(out, 1);
}

SCENARIO(overflow) {
  float* data = filled<float>(64, 1e37F);
  for (int i = 0; i < (is_fixed() ? 4 : 9); ++i) doubled<<<1, 64>>>(data, data);
  downloaded(data, 64);
}

template <typename T>
__global__ void inverted(T* data) {
  data[threadIdx.x] = 1 / data[threadIdx.x];  // [division_by_zero] [division_of_doubles]
}

template <typename T>
void invert() {
  T* data = filled<T>(64, is_fixed() ? 2 : 0);
  inverted<<<1, 64>>>(data);
  downloaded(data, 64);
}

SCENARIO(division_by_zero) { invert<float>(); }
SCENARIO(division_of_doubles) { invert<double>(); }

SCENARIO(nan_in_the_data) {
  std::vector<float> values(64, 1);
  if (!is_fixed()) values[9] = __builtin_nanf("");
  float* out = filled<float>(64);
  doubled<<<1, 64>>>(uploaded(values), out);
  downloaded(out, 64);
}

__global__ void scribble(int* workspace) {
  workspace[threadIdx.x] = -1;  // [stale_pointer]
}

SCENARIO(stale_pointer) {
  int* workspace = unwritten<int>(1 << 20);
  scribble<<<1, 64>>>(workspace);
  REQUIRE(hipFree(workspace) == hipSuccess);
  int* weights = is_fixed() ? unwritten<int>(1 << 20) : uploaded(std::vector<int>(64, 6), 1 << 20);
  REQUIRE(weights == workspace);
  scribble<<<1, 64>>>(weights);
  downloaded(weights, 64);
}

// Prints the address of a word of recycled memory, which one thread changes.
SCENARIO(watched) {
  int* keeps_the_block = filled<int>(1);
  REQUIRE(hipFree(filled<int>(1024, 9)) == hipSuccess);
  int* data = unwritten<int>(1024);
  std::printf("%p\n", static_cast<void*>(data + 7));
  produce<<<1, 64>>>(data);
  downloaded(data, 64);
  downloaded(keeps_the_block, 1);
}

SCENARIO(other_input) {
  std::vector<float> values(number_argument(0) == 2 ? 1 << 16 : 64, 1);
  values[9] = std::getenv("OTHER_INPUT") ? 3 : 1;
  float* out = filled<float>(64);
  doubled<<<1, 64>>>(uploaded(values), out);
  downloaded(out, 64);
}

}  // namespace
}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
