// Has a kernel, a function, a table and a string that its fault does not need, and one of each that it does.
#include <hip/hip_runtime.h>

__constant__ char unused_table[32] = "UNNEEDED_TABLE";
__device__ char unused_variable[32] = "UNNEEDED_VARIABLE";
__device__ const char* unused_pointer = "UNNEEDED_STRING";

struct Offsets {
  char before[32];
  char distance[8];
  char after[32];
};
__constant__ Offsets offsets = {"UNNEEDED_BEFORE", "afar", "UNNEEDED_AFTER"};
__device__ Offsets* volatile chosen = &offsets;

__device__ __attribute__((noinline)) char unused_function(int i) {
  return unused_table[i] + unused_variable[i] + unused_pointer[i];
}

__global__ void unused_kernel(char* out) {
  out[threadIdx.x] = unused_function(threadIdx.x);
  printf("UNNEEDED_FORMAT %d\n", out[0]);
}

__device__ __attribute__((noinline)) long far_offset() { return long{chosen->distance[2]} << 32; }

__global__ void store_far(char* unused_argument_name, int rare) {
  unused_argument_name[rare != 0 ? unused_function(rare) : far_offset()] = 1;
}

int main() {
  char* out;
  if (hipMalloc(&out, 4096)) return 1;
  store_far<<<1, 1>>>(out, 0);
  return hipDeviceSynchronize();
}
