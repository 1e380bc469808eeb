set(options -g -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip5/ranks SOURCE ranks.hip OPTIONS ${options})
hsarr_hip_program(hip6/ranks SOURCE ranks.hip HIP6 OPTIONS ${options})
hsarr_hip_program(mpi/ranks SOURCE ranks.hip FULL LIBRARIES mpi
  OPTIONS ${options} -I/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openmpi/include -DWITH_MPI -DOMPI_SKIP_MPICXX)

hsarr_compile_for_gpu(ranks.hip ${CMAKE_CURRENT_BINARY_DIR}/wrong_ranks.bundle
  ${HSARR_HIPCC} -O2 ${options} --offload-arch=gfx90a --genco -DERROR=1)
add_custom_target(wrong_ranks ALL DEPENDS wrong_ranks.bundle)

add_executable(raw_ranks raw_ranks.cpp)
target_link_libraries(raw_ranks PRIVATE hsa_harness hsarr_base)
set_target_properties(raw_ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs)  # With its kernels.

hsarr_test(jobs_test SOURCES job_tools_test.cpp jobs_test.cpp LIBRARIES test_support)
add_dependencies(jobs_test hsarr hip5_ranks raw_ranks wrong_ranks)
