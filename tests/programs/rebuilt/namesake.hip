// A kernel with the name of one in program.hip.
#include <hip/hip_runtime.h>

static __global__ void mark(int* numbers) { numbers[1] = MARK; }

void mark_elsewhere(int* numbers) { mark<<<1, 1>>>(numbers); }
