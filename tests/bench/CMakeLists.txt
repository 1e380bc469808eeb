hsarr_code_object(bench_emulator_kernels SOURCE emulator_kernels.cl)
add_executable(emulator_bench EXCLUDE_FROM_ALL emulator_bench.cpp)
target_link_libraries(emulator_bench PRIVATE isa_machine fmt::fmt-header-only)
target_compile_options(emulator_bench PRIVATE -O3)  # The host code that the emulator is compared with.
add_dependencies(emulator_bench bench_emulator_kernels)

hsarr_hip_program(recorder_bench SOURCE recorder_bench.hip)
set_target_properties(recorder_bench PROPERTIES EXCLUDE_FROM_ALL ON)
