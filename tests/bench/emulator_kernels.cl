// What kernel_cases.cpp describes. All but the two that need AMD's instructions also run on any OpenCL device.

#ifdef __AMDGCN__
#define THREAD(axis, number) __builtin_amdgcn_workitem_id_##axis()
#define GROUP(axis, number) __builtin_amdgcn_workgroup_id_##axis()
#else
#define THREAD(axis, number) (int)get_local_id(number)
#define GROUP(axis, number) (int)get_group_id(number)
#endif
#define INDEX(width) (GROUP(x, 0) * (width) + THREAD(x, 0))

kernel void saxpy(global float* y, global const float* x, int n) {
  const int i = INDEX(256);
  if (i < n) y[i] = fma(2.5f, x[i], y[i]);
}

kernel void saxpy_small(global float* y, global const float* x, int n) {
  const int i = INDEX(64);
  if (i < n) y[i] = fma(2.5f, x[i], y[i]);
}

#define SGEMM(name, kTile)                                                                              \
  kernel void name(global float* c, global const float* a_and_b, int n) {                               \
    local float a_tile[kTile][kTile], b_tile[kTile][kTile];                                             \
    const int x = THREAD(x, 0), y = THREAD(y, 1), row = GROUP(y, 1) * kTile + y, column = INDEX(kTile); \
    float sum = 0;                                                                                      \
    for (int tile = 0; tile < n; tile += kTile) {                                                       \
      a_tile[y][x] = a_and_b[row * n + tile + x];                                                       \
      b_tile[y][x] = a_and_b[(n + tile + y) * n + column];                                              \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                     \
      for (int k = 0; k < kTile; ++k) sum = fma(a_tile[y][k], b_tile[k][x], sum);                       \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                     \
    }                                                                                                   \
    c[row * n + column] = sum;                                                                          \
  }
SGEMM(sgemm, 16)
SGEMM(sgemm_small, 8)

kernel void hash(global uint* out, global const uint* in, int rounds) {
  const int i = INDEX(256);
  uint h = in[i];
  for (int round = 0; round < rounds; ++round) {
    h = (h ^ h >> 16) * 0x85ebca6b;
    h = (h ^ h >> 13) * 0xc2b2ae35 + round;
  }
  out[i] = h;
}

kernel void gather(global uint* out, global const uint* in, int unused) { out[INDEX(256)] = in[in[INDEX(256)]]; }

kernel void collatz(global uint* out, global const uint* unused, int most_steps) {
  uint steps = 0;
  for (uint n = INDEX(128); n > 1 && steps < most_steps; ++steps) n = n % 2 != 0 ? 3 * n + 1 : n / 2;
  out[INDEX(128)] = steps;
}

kernel void histogram(global uint* bins, global const uint* in, int last_bin) {
  atomic_add(&bins[in[INDEX(256)] & last_bin], 1);
}

#ifdef __AMDGCN__
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// Behind the floats of sgemm lie A and the transpose of B, as halves. A wave makes 16 rows of 64 columns.
kernel void hgemm(global float* c, global const float* in, int n) {
  global const half4 *a = (global const half4*)(in + 2 * n * n), *b = a + n * n / 4;
  const int lane = THREAD(x, 0) % 64, top = GROUP(y, 1) * 64 + THREAD(x, 0) / 64 * 16, left = GROUP(x, 0) * 64;
  float4 sums[4] = {0};
  for (int k = lane / 16; k < n / 4; k += 4) {
    const half4 of_a = a[(top + lane % 16) * n / 4 + k];
    for (int j = 0; j < 4; ++j)
      sums[j] =
          __builtin_amdgcn_mfma_f32_16x16x16f16(of_a, b[(left + 16 * j + lane % 16) * n / 4 + k], sums[j], 0, 0, 0);
  }
  for (int j = 0; j < 4; ++j) {
    for (int i = 0; i < 4; ++i) c[(top + lane / 16 * 4 + i) * n + left + 16 * j + lane % 16] = sums[j][i];
  }
}

// A wave to each row.
kernel void rms_norm(global float* out, global const half* in, int width) {
  const int lane = THREAD(x, 0), first = GROUP(x, 0) * width;
  float sum = 0;
  for (int i = lane; i < width; i += 64) sum += (float)in[first + i] * (float)in[first + i];
  for (int distance = 32; distance != 0; distance /= 2)
    sum += as_float(__builtin_amdgcn_ds_bpermute(4 * (lane ^ distance), as_int(sum)));
  const float scale = 1 / sqrt(sum / width + 1);
  for (int i = lane; i < width; i += 64) out[first + i] = (float)in[first + i] * scale;
}
#endif
