// Ten kernels that each feed the next, and only the last result is read. With CHANGED, the seventh gets element 100
// wrong.
#include <hip/hip_runtime.h>

#include <cstdio>

constexpr unsigned kCount = 256;

template <unsigned kStage>
__global__ void stage(unsigned* to, const unsigned* from) {
  const unsigned i = threadIdx.x;
  to[i] = from[(i + 1) % kCount] * 3 + kStage;
#ifdef CHANGED
  if (kStage == 7 && i == 100) ++to[i];
#endif
}

int main() {
  unsigned values[kCount] = {};
  unsigned* buffers[2];
  bool fine = hipMalloc(&buffers[0], sizeof values) == hipSuccess &&
              hipMalloc(&buffers[1], sizeof values) == hipSuccess &&
              hipMemcpy(buffers[0], values, sizeof values, hipMemcpyHostToDevice) == hipSuccess;
  for (auto* kernel :
       {stage<1>, stage<2>, stage<3>, stage<4>, stage<5>, stage<6>, stage<7>, stage<8>, stage<9>, stage<10>}) {
    hipLaunchKernelGGL(kernel, 1, kCount, 0, nullptr, buffers[1], buffers[0]);
    std::swap(buffers[0], buffers[1]);
  }
  fine = fine && hipMemcpy(values, buffers[0], sizeof values, hipMemcpyDeviceToHost) == hipSuccess;
  std::puts(fine ? "PASS ten_kernels" : "FAIL ten_kernels");
  return fine ? 0 : 1;
}
