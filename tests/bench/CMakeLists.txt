hsarr_code_object(bench_emulator_kernels SOURCE emulator_kernels.cl)
add_executable(emulator_bench EXCLUDE_FROM_ALL emulator_bench.cpp)
target_link_libraries(emulator_bench PRIVATE isa_machine fmt::fmt-header-only)
target_compile_options(emulator_bench PRIVATE -O3)  # The host code that the emulator is compared with.
add_dependencies(emulator_bench bench_emulator_kernels)

hsarr_hip_program(recorder_bench SOURCE recorder_bench.hip)
hsarr_hip_program(shapes SOURCE shapes.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_compile_for_gpu(shapes.hip ${CMAKE_CURRENT_BINARY_DIR}/changed_shapes.bundle
  ${HSARR_HIPCC} -O2 -std=c++17 -I${PROJECT_SOURCE_DIR} --offload-arch=gfx90a --genco -DSTEP=1)
add_custom_target(changed_shapes DEPENDS changed_shapes.bundle)
set_target_properties(recorder_bench PROPERTIES EXCLUDE_FROM_ALL ON)
