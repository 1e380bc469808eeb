// What emulator_bench runs. Workgroups have 256 threads, but for saxpy_small.

#define THREAD(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()

kernel void saxpy(global float* y, global const float* x, int n) {
  const int i = GROUP(x) * 256 + THREAD(x);
  if (i < n) y[i] = fma(2.5f, x[i], y[i]);
}

kernel void saxpy_small(global float* y, global const float* x, int n) {
  const int i = GROUP(x) * 64 + THREAD(x);
  if (i < n) y[i] = fma(2.5f, x[i], y[i]);
}

kernel void sgemm(global float* c, global const float* a_and_b, int n) {
  local float a_tile[16][16], b_tile[16][16];
  const int x = THREAD(x), y = THREAD(y), row = GROUP(y) * 16 + y, column = GROUP(x) * 16 + x;
  float sum = 0;
  for (int tile = 0; tile < n; tile += 16) {
    a_tile[y][x] = a_and_b[row * n + tile + x];
    b_tile[y][x] = a_and_b[(n + tile + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; ++k) sum = fma(a_tile[y][k], b_tile[k][x], sum);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void hash(global uint* out, global const uint* in, int rounds) {
  const int i = GROUP(x) * 256 + THREAD(x);
  uint h = in[i];
  for (int round = 0; round < rounds; ++round) {
    h = (h ^ h >> 16) * 0x85ebca6b;
    h = (h ^ h >> 13) * 0xc2b2ae35 + round;
  }
  out[i] = h;
}
