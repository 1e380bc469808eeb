hsarr_code_object(bench_emulator_kernels SOURCE emulator_kernels.cl)
add_library(kernel_cases STATIC EXCLUDE_FROM_ALL kernel_cases.cpp)
target_link_libraries(kernel_cases PUBLIC isa_machine fmt::fmt-header-only)
target_compile_options(kernel_cases PRIVATE -O3 -fno-strict-aliasing -fno-trapping-math)  # The emulator's rivals.
add_executable(opencl_bench EXCLUDE_FROM_ALL opencl_bench.cpp)
target_link_libraries(opencl_bench PRIVATE kernel_cases OpenCL)
add_executable(emulator_bench EXCLUDE_FROM_ALL emulator_bench.cpp)
target_link_libraries(emulator_bench PRIVATE kernel_cases)
add_dependencies(emulator_bench bench_emulator_kernels)

hsarr_hip_program(recorder_bench SOURCE recorder_bench.hip)
hsarr_hip_program(shapes SOURCE shapes.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_compile_for_gpu(shapes.hip ${CMAKE_CURRENT_BINARY_DIR}/changed_shapes.bundle
  ${HSARR_HIPCC} -O2 -std=c++17 -I${PROJECT_SOURCE_DIR} --offload-arch=gfx90a --genco -DSTEP=1)
add_custom_target(changed_shapes DEPENDS changed_shapes.bundle)
set_target_properties(recorder_bench PROPERTIES EXCLUDE_FROM_ALL ON)
