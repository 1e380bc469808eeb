// C = A B on gfx950's own matrix instructions. All three are floats, row after row, and each wave makes one tile of C.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

enum { kSize = 48, kDepth = 256, kTile = 16 };

#define TILE __builtin_amdgcn_workgroup_id_x()
#define LANE __builtin_amdgcn_workitem_id_x()
#define FIRST_ROW (TILE / (kSize / kTile) * kTile)
#define FIRST_COLUMN (TILE % (kSize / kTile) * kTile)

static void store_tile(global float* c, float4 sums) {
  for (int i = 0; i < 4; ++i) c[(FIRST_ROW + LANE / kTile * 4 + i) * kSize + FIRST_COLUMN + LANE % kTile] = sums[i];
}

// B goes through LDS, and is transposed on its way out.
kernel void in_halves(global float* c, global const float* a, global const float* b) {
  local half panel[kDepth][kTile];
  for (int k = LANE / kTile; k < kDepth; k += 4) panel[k][LANE % kTile] = b[k * kSize + FIRST_COLUMN + LANE % kTile];
  __builtin_amdgcn_wave_barrier();
  a += (FIRST_ROW + LANE % kTile) * kDepth;
  float4 sums = 0;
  for (int k = LANE / kTile * 8; k < kDepth; k += 32) {
    local short4* start = (local short4*)&panel[k + LANE % kTile / 4][LANE % 4 * 4];
    const short8 column = {__builtin_amdgcn_ds_read_tr16_b64_v4i16(start),
                           __builtin_amdgcn_ds_read_tr16_b64_v4i16(start + kTile)};
    const half8 row = __builtin_convertvector(*(global const float8*)&a[k], half8);
    sums = __builtin_amdgcn_mfma_f32_16x16x32_f16(row, as_half8(column), sums, 0, 0, 0);
  }
  store_tile(c, sums);
}

// A becomes floats of four bits, with a scale for each 32, and B floats of eight.
kernel void in_scaled_nibbles(global float* c, global const float* a, global const float* b) {
  enum { kFp8 = 0, kFp4 = 4, kNoScale = 127 };
  a += (FIRST_ROW + LANE % kTile) * kDepth + LANE / kTile * 32;
  b += LANE / kTile * 16 * kSize + FIRST_COLUMN + LANE % kTile;
  float4 sums = 0;
  for (int k = 0; k < kDepth; k += 128) {
    float largest = 0;
    for (int i = 0; i < 32; ++i) largest = __builtin_fmaxf(largest, __builtin_fabsf(a[k + i]));
    const float scale = largest / 4;
    int8 row = 0, column;
    for (int i = 0; i < 4; ++i) {
      const float8 x = *(global const float8*)&a[k + 8 * i];
      row[i] = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(row[i], x[0], x[1], scale, 0);
      row[i] = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(row[i], x[2], x[3], scale, 1);
      row[i] = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(row[i], x[4], x[5], scale, 2);
      row[i] = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(row[i], x[6], x[7], scale, 3);
    }
    for (int i = 0; i < 8; ++i) {
      global const float* y = &b[(k + i / 4 * 64 + i % 4 * 4) * kSize];
      const int low = __builtin_amdgcn_cvt_pk_fp8_f32(y[0], y[kSize], 0, false);
      column[i] = __builtin_amdgcn_cvt_pk_fp8_f32(y[2 * kSize], y[3 * kSize], low, true);
    }
    sums = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(row, column, sums, kFp4, kFp8, 0, as_int(scale) >> 23, 0,
                                                            kNoScale);
  }
  store_tile(c, sums);
}
