set(every_workload_gpus gfx900 gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1102 gfx1151 gfx1201)
foreach(name device_printf handshake histogram host_threads linked_list math_double_half scratch sgemm stream_pipeline
    symbols wave_reduce zero_copy)
  set(gpus ${every_workload_gpus})
  set(wave64_gpus gfx1102 gfx1151 gfx1201)
  if(name MATCHES "histogram|scratch|sgemm")
    list(APPEND gpus gfx1101 gfx1103 gfx1150 gfx1152 gfx1200)
    list(APPEND wave64_gpus gfx1030)
  endif()
  hsarr_hip_program(hip5/${name} SOURCE ${name}.hip GPUS gfx90a gfx1030)
  hsarr_hip_program(hip6/${name} SOURCE ${name}.hip HIP6 GPUS ${gpus})
  # HIP 5.2's header refuses wave64 on gfx1030 if it can tell; the GPU and the compiler have no trouble with it.
  hsarr_hip_program(wave64/${name} SOURCE ${name}.hip HIP6 GPUS ${wave64_gpus}
    OPTIONS -mwavefrontsize64 -DRDNA_WAVE64 -U__gfx1030__)
endforeach()
hsarr_hip_program(v6/sgemm SOURCE sgemm.hip HIP6 OPTIONS -mcode-object-version=6 -w)

hsarr_hip_program(hip5/rocprim_sort SOURCE rocprim_sort.hip FULL GPUS gfx90a gfx1030 OPTIONS -std=c++14)
hsarr_hip_program(hip5/rocrand_philox SOURCE rocrand_philox.hip FULL GPUS gfx90a gfx1030 LIBRARIES rocrand)
hsarr_hip_program(hip5/rocsparse_csrmv SOURCE rocsparse_csrmv.hip FULL GPUS gfx90a gfx1030 LIBRARIES rocsparse)

foreach(name assert hang nan_birth oob_chain race use_after_free)
  hsarr_hip_program(faulty/${name} SOURCE faulty/${name}.hip OPTIONS -gline-tables-only)
  hsarr_hip_program(faulty6/${name} SOURCE faulty/${name}.hip HIP6 OPTIONS -gline-tables-only)
endforeach()
