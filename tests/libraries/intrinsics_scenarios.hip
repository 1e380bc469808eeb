// HIP's fences and lane functions, and a GEMM on the matrix cores, against plain loops on the host.
#include <hip/hip_runtime.h>

#include "tests/libraries/shared.h"

#define LAUNCH(kernel, workgroups, threads, ...) \
  kernel<<<workgroups, threads>>>(__VA_ARGS__);  \
  FINISH(hipGetLastError())

namespace hsarr::programs {

constexpr int kThreads = 128;

int host_wave_size() {
  int size = 0;
  FINISH(hipDeviceGetAttribute(&size, hipDeviceAttributeWarpSize, 0));
  return size;
}

// Each thread offers its number, and tells the number that it got.
template <typename Exchange>
__global__ void exchange_numbers(int* got, Exchange exchange) {
  got[threadIdx.x] = exchange(threadIdx.x, threadIdx.x % warpSize);
}

template <typename Exchange, typename Source>
void check_exchange(Exchange exchange, Source source_lane) {
  const Shared<int> got(kThreads);
  LAUNCH(exchange_numbers, 1, kThreads, got.begin(), exchange);
  const int size = host_wave_size();
  for (int i = 0; i < kThreads; ++i) REQUIRE(got[i] == i - i % size + source_lane(i % size) % size);
}

SCENARIO(ds_bpermute) {
  const auto source = [](int lane) { return 3 * lane + 5; };
  check_exchange([] __device__(int mine, int lane) { return __hip_ds_bpermute(4 * (3 * lane + 5), mine); }, source);
  check_exchange(
      [] __device__(int mine, int lane) { return __hip_ds_bpermutef(4 * (3 * lane + 5), mine + 0.5F) - 0.5F; }, source);
}

SCENARIO(ds_permute) {
  const auto source = [](int lane) { return lane + 64 - 5; };
  check_exchange([] __device__(int mine, int lane) { return __hip_ds_permute(4 * (lane + 5), mine); }, source);
  check_exchange([] __device__(int mine, int lane) { return __hip_ds_permutef(4 * (lane + 5), mine + 0.5F) - 0.5F; },
                 source);
}

SCENARIO(ds_swizzle) {
  constexpr int kAndOrXor = 0x1e | 2 << 5 | 16 << 10, kReversedQuads = 0x801b;
  check_exchange([] __device__(int mine, int) { return __hip_ds_swizzle(mine, kAndOrXor); },
                 [](int lane) { return ((lane & ~1) | 2) ^ 16; });
  check_exchange([] __device__(int mine, int) { return __hip_ds_swizzlef(mine + 0.5F, kReversedQuads) - 0.5F; },
                 [](int lane) { return lane ^ 3; });
}

SCENARIO(move_dpp) {
  constexpr int kRotateRowBy3 = 0x123, kMirrorRow = 0x140;
  check_exchange([] __device__(int mine, int) { return __hip_move_dpp(mine, kRotateRowBy3, 15, 15, false); },
                 [](int lane) { return lane / 16 * 16 + (lane + 13) % 16; });
  check_exchange([] __device__(int mine, int) { return __hip_move_dpp(mine, kMirrorRow, 15, 15, true); },
                 [](int lane) { return lane ^ 15; });
}

constexpr int kStages = 4;

// Each stage waits for the flag of the one after it in the grid, and passes its value on.
template <typename Fence>
__global__ void relay(volatile int* flags, int* values, Fence fence) {
  if (threadIdx.x % 64 != 0) return;
  const int stage = (blockIdx.x * blockDim.x + threadIdx.x) / 64;
  while (flags[stage + 1] == 0) {
  }
  fence();
  values[stage] = 3 * values[stage + 1];
  fence();
  flags[stage] = 1;
}

// The host starts the relay and reads its result, both while the kernel runs.
template <typename Fence>
void check_relay(int workgroups, Fence fence) {
  const Shared<int> flags(kStages + 1), values(kStages + 1);
  relay<<<workgroups, 64 * kStages / workgroups>>>(flags.begin(), values.begin(), fence);
  (void)hipStreamQuery(nullptr);  // Submits the launch.
  values[kStages] = 2;
  __atomic_store_n(&flags[kStages], 1, __ATOMIC_RELEASE);
  while (__atomic_load_n(&flags[0], __ATOMIC_ACQUIRE) == 0) {
  }
  REQUIRE(values[0] == 162);
}

SCENARIO(threadfence_block) {
  check_relay(1, [] __device__ { __threadfence_block(); });
}
SCENARIO(threadfence) {
  check_relay(kStages, [] __device__ { __threadfence(); });
}
SCENARIO(threadfence_system) {
  check_relay(kStages, [] __device__ { __threadfence_system(); });
}

constexpr int kRows = 48, kColumns = 64, kDepth = 80, kTile = 16;

template <typename T, int Count>
using Vector = T __attribute__((ext_vector_type(Count)));

// One wave makes one tile of C. B is stored transposed.
__global__ void multiply_tiles(float* c, const _Float16* a, const _Float16* b) {
  const int line = threadIdx.x % kTile, group = threadIdx.x / kTile;
  a += (blockIdx.y * kTile + line) * kDepth;
  b += (blockIdx.x * kTile + line) * kDepth;
  c += blockIdx.y * kTile * kColumns + blockIdx.x * kTile + line;
#if defined(__gfx1100__)
  using Factor = Vector<_Float16, 16>;
  Vector<float, 8> sums = {};
  for (int k = 0; k < kDepth; k += kTile) {
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(*reinterpret_cast<const Factor*>(a + k),
                                                      *reinterpret_cast<const Factor*>(b + k), sums);
  }
  for (int i = 0; i < 8; ++i) c[(2 * i + group) * kColumns] = sums[i];
#elif defined(__gfx1201__)
  using Factor = Vector<_Float16, 8>;
  Vector<float, 8> sums = {};
  for (int k = 8 * group; k < kDepth; k += kTile) {
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(*reinterpret_cast<const Factor*>(a + k),
                                                            *reinterpret_cast<const Factor*>(b + k), sums);
  }
  for (int i = 0; i < 8; ++i) c[(8 * group + i) * kColumns] = sums[i];
#elif defined(__gfx90a__) || defined(__gfx942__)
  using Factor = Vector<_Float16, 4>;
  Vector<float, 4> sums = {};
  for (int k = 4 * group; k < kDepth; k += kTile) {
    sums = __builtin_amdgcn_mfma_f32_16x16x16f16(*reinterpret_cast<const Factor*>(a + k),
                                                 *reinterpret_cast<const Factor*>(b + k), sums, 0, 0, 0);
  }
  for (int i = 0; i < 4; ++i) c[(4 * group + i) * kColumns] = sums[i];
#endif
}

SCENARIO(gemm) {
  const Shared<_Float16> a(kRows * kDepth), b(kColumns * kDepth);
  const Shared<float> c(kRows * kColumns);
  for (const auto& factor : {a, b}) {
    // None is negative, since gfx11's sums are exact only if all terms have one sign.
    for (_Float16& value : factor) value = static_cast<float>(random_below(64)) / 8;
  }
  LAUNCH(multiply_tiles, dim3(kColumns / kTile, kRows / kTile), host_wave_size(), c.begin(), a.begin(), b.begin());
  for (int i = 0; i < kRows * kColumns; ++i) {
    float sum = 0;
    for (int k = 0; k < kDepth; ++k) sum += float{a[i / kColumns * kDepth + k]} * float{b[i % kColumns * kDepth + k]};
    REQUIRE(c[i] == sum);
  }
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
