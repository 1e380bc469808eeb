hsarr_hip_program(heat SOURCE heat.hip GPUS gfx90a gfx1030)

hsarr_code_object(vector_add_kernel SOURCE vector_add.cl GPUS ${HSARR_GPUS})
add_executable(vector_add vector_add.cpp)
target_link_libraries(vector_add PRIVATE hsa_headers ${HSARR_ROCR_LIBRARY})
add_dependencies(vector_add vector_add_kernel)
