// Kernels as Tensile writes them: their symbols have no size, each has a metadata note of its own, and no note names the
// GPU. They take an address, a count, and four bytes under the given name, and store to address 0.

.macro kernel name, last_argument, kernarg_size=0, second_instruction=0xbf800001
  .text
  .globl \name
  .p2align 8
  .type \name, @function
\name:
  s_mov_b64 s[0:1], 0
  .long \second_instruction
  v_mov_b32 v0, 0
label_\@:
  global_store_dword v0, v0, s[0:1]
  s_endpgm

  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size \kernarg_size
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
    .amdhsa_accum_offset 4
  .end_amdhsa_kernel

  .amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: \name
    .symbol: \name\().kd
    .kernarg_segment_size: 24
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 8
    .vgpr_count: 4
    .max_flat_workgroup_size: 256
    .args:
      - {.name: AddressD, .offset: 0, .size: 8, .value_kind: by_value}
      - {.name: Count, .offset: 8, .size: 4, .value_kind: by_value}
      - {.name: \last_argument, .offset: 12, .size: 4, .value_kind: by_value}
  .end_amdgpu_metadata
.endm

kernel Cijk_Ailk_Bljk_SB_MT64x32x16_MI16x16x4x1_SE_1LDSB0_APM1_ABV0_ACED0_AF0EM1_AF1EM1_AMAS0_WG32_8_1_WGM1, padding
kernel Cijk_Ailk_Bljk_SB_MT64x32x16_MI16x16x4x1_SE_1LDSB0_APM1_ABV0_ACED0_AF0EM1_AF1EM1_AMAS0_WG32_8_1_WGM8, Beta
kernel __amd_rocclr_copyBuffer, Beta
kernel vector_add, Beta, 24
kernel illegal, Beta, 0, 0xffffffff
