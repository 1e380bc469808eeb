// A HIP program to try hsarr on: heat spreads from the middle of a plate, one kernel launch per time step.
//
//   hsarr record --device emulator -o heat.hsarr -- build/samples/heat
//   hsarr replay heat.hsarr
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

constexpr int kSide = 64;
constexpr int kTile = 16;
constexpr int kSteps = 100;
constexpr float kHeat = 1000;

// The plate's edges wrap around, so no heat is lost.
__device__ float at(const float* plate, int x, int y) {
  return plate[(y + kSide) % kSide * kSide + (x + kSide) % kSide];
}

__global__ void diffuse(const float* before, float* after) {
  const int x = blockIdx.x * kTile + threadIdx.x;
  const int y = blockIdx.y * kTile + threadIdx.y;
  const float around = at(before, x - 1, y) + at(before, x + 1, y) + at(before, x, y - 1) + at(before, x, y + 1);
  after[y * kSide + x] = 0.2f * (at(before, x, y) + around);
}

void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "heat: %s\n", hipGetErrorString(error));
  std::exit(1);
}

int main() {
  const int middle = kSide / 2 * kSide + kSide / 2;
  std::vector<float> plate(kSide * kSide);
  plate[middle] = kHeat;
  const size_t bytes = plate.size() * sizeof(float);

  float* before;
  float* after;
  check(hipMalloc(&before, bytes));
  check(hipMalloc(&after, bytes));
  check(hipMemcpy(before, plate.data(), bytes, hipMemcpyHostToDevice));
  for (int step = 0; step < kSteps; ++step) {
    diffuse<<<dim3(kSide / kTile, kSide / kTile), dim3(kTile, kTile)>>>(before, after);
    std::swap(before, after);
  }
  check(hipMemcpy(plate.data(), before, bytes, hipMemcpyDeviceToHost));
  check(hipFree(before));
  check(hipFree(after));

  const double total = std::accumulate(plate.begin(), plate.end(), 0.0);
  std::printf("After %d steps the middle has cooled from %g to %.2f, and the plate holds %.1f.\n", kSteps, kHeat,
              plate[middle], total);
  const bool passed = std::abs(total - kHeat) < 0.1 && plate[middle] < kHeat / 100;
  std::puts(passed ? "PASS heat" : "FAIL heat: the heat did not spread, or was not conserved");
  return passed ? 0 : 1;
}
