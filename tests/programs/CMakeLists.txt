add_custom_target(test_programs)

hsarr_code_object(kernels SOURCE hsa/kernels.cl GPUS ${HSARR_GPUS})
hsarr_code_object(generic_kernels SOURCE hsa/kernels.cl OPTIONS -mcode-object-version=6 -DGENERIC
  GPUS gfx9-generic gfx9-4-generic gfx10-3-generic gfx11-generic gfx12-generic)
hsarr_code_object(images SOURCE hsa/images.cl GPUS gfx906 gfx90a gfx1030 gfx1100 gfx1201)
hsarr_code_object(external SOURCE hsa/external.cl OPTIONS -Wl,-z,undefs)
hsarr_code_object(by_value SOURCE hsa/by_value.cl)
hsarr_code_object(by_value_xnack SOURCE hsa/by_value.cl OPTIONS -mcpu=gfx90a:xnack+)
hsarr_code_object(idle_kernels SOURCE hsa/idle_kernels.cl)

add_library(hsa_harness STATIC hsa/harness.cpp)
target_link_libraries(hsa_harness PUBLIC hsa_headers ${HSARR_ROCR_LIBRARY} Threads::Threads)
target_compile_options(hsa_harness PUBLIC -O0)
add_dependencies(hsa_harness kernels generic_kernels images external by_value by_value_xnack)

add_executable(hsa_scenarios hsa/main.cpp hsa/calls_amd.cpp hsa/calls_core.cpp hsa/copies.cpp hsa/faults.cpp
  hsa/images.cpp hsa/memory.cpp hsa/newer_calls.cpp hsa/packets.cpp hsa/processes.cpp hsa/random.cpp
  hsa/signals.cpp)
target_link_libraries(hsa_scenarios PRIVATE hsa_harness)

add_executable(interpreter hsa/interpreter.cpp)
add_library(framework MODULE hsa/framework.cpp)
target_link_libraries(framework PRIVATE hsa_harness)

add_library(other_tool MODULE hsa/other_tool.cpp)
target_link_libraries(other_tool PRIVATE hsa_headers)

add_library(lenient_aligned_alloc MODULE lenient_aligned_alloc.cpp)

add_library(newer_runtime MODULE hsa/newer_runtime.cpp)
target_link_libraries(newer_runtime PRIVATE hsa_headers Threads::Threads)
target_compile_options(newer_runtime PRIVATE -O0)
target_link_options(newer_runtime PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)  # HIP 6 brings a newer one.

hsarr_hip_program(hip5/hip_scenarios SOURCE hip_scenarios.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip6/hip_scenarios SOURCE hip_scenarios.hip HIP6 GPUS gfx90a gfx942 OPTIONS -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip5/false_alarms SOURCE false_alarms.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip6/false_alarms SOURCE false_alarms.hip HIP6 OPTIONS -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip5/random_memory SOURCE random_memory.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip6/random_memory SOURCE random_memory.hip HIP6 OPTIONS -I${PROJECT_SOURCE_DIR})

hsarr_hip_program(hip5/host_services SOURCE host_services.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip6/host_services SOURCE host_services.hip HIP6 OPTIONS -I${PROJECT_SOURCE_DIR})

hsarr_compile_for_gpu(changed_kernels.hip ${CMAKE_CURRENT_BINARY_DIR}/changed_kernels.bundle
  ${HSARR_HIPCC} -O2 --offload-arch=gfx90a --genco)
add_custom_target(changed_kernels ALL DEPENDS changed_kernels.bundle)

hsarr_hip_program(hip5/chaos_scenarios SOURCE chaos_scenarios.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})

hsarr_hip_program(host_memory SOURCE host_memory.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(private_data SOURCE private_data.hip)
hsarr_hip_program(ten_kernels SOURCE ten_kernels.hip)
hsarr_hip_program(ten_kernels_changed SOURCE ten_kernels.hip OPTIONS -DCHANGED)

set(openmp ${HSARR_CACHE_DIR}/openmp-19/usr/lib/llvm-19/lib)
hsarr_compile_for_gpu(openmp_offload.cpp ${CMAKE_CURRENT_BINARY_DIR}/openmp_offload
  ${HSARR_CLANG} --driver-mode=g++ -O2 -fopenmp -fopenmp-offload-mandatory --offload-arch=gfx90a -nogpulib
  -L${openmp} -Wl,-rpath,${openmp},--disable-new-dtags -lomptarget.devicertl)
add_custom_target(openmp_program DEPENDS openmp_offload)
add_dependencies(full openmp_program)

add_dependencies(test_programs hsa_scenarios interpreter framework other_tool hip5_hip_scenarios idle_kernels
  changed_kernels hip5_random_memory newer_runtime)

add_subdirectory(rebuilt)
add_subdirectory(regressions)
