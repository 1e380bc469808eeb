// Stand-ins for the kernels of the workloads sgemm and zero_copy, for `replay --code-object`.
#include <hip/hip_runtime.h>

// Wrong from the first element of row 1 on.
__global__ void sgemm(int n, float alpha, const float* a, const float* b, float beta, float* c) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n) return;
  float sum = row > 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = alpha * sum + beta * c[row * n + column];
}

__global__ void accumulate(const unsigned*, const unsigned*, unsigned*) {}
