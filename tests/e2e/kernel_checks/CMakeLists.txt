set(options -std=c++17 -gline-tables-only -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip5/kernel_bugs SOURCE kernel_bugs.hip GPUS gfx90a gfx1030 OPTIONS ${options})
hsarr_hip_program(hip5/unoptimised_bugs SOURCE kernel_bugs.hip FULL OPTIONS ${options} -O0)
hsarr_hip_program(hip6/kernel_bugs SOURCE kernel_bugs.hip HIP6 GPUS gfx942 gfx1151 gfx1201 OPTIONS ${options})
hsarr_hip_program(hip5/sound_kernels SOURCE sound_kernels.hip GPUS gfx90a gfx1030 OPTIONS ${options})
hsarr_hip_program(hip6/sound_kernels SOURCE sound_kernels.hip HIP6 GPUS gfx942 gfx1151 gfx1201 OPTIONS ${options})

add_executable(opencl_bugs EXCLUDE_FROM_ALL opencl_bugs.cpp)
target_link_libraries(opencl_bugs PRIVATE OpenCL)
add_dependencies(full opencl_bugs)

hsarr_test(kernel_checks_test SOURCES findings_test.cpp healthy_test.cpp mutants_test.cpp LIBRARIES test_support)
add_dependencies(kernel_checks_test hsarr hip5_kernel_bugs hip5_sound_kernels hsa_scenarios)
