set(compiler ${HSARR_HIPCC} -O2 --offload-arch=gfx90a -std=c++17 -I${PROJECT_SOURCE_DIR})
set(folder ${CMAKE_CURRENT_BINARY_DIR})

hsarr_hip_program(rebuilt SOURCE program.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_compile_for_gpu(namesake.hip ${folder}/namesake.o ${compiler} -DMARK=10 -fPIE -c)
target_sources(rebuilt PRIVATE ${folder}/namesake.o)

hsarr_compile_for_gpu(program.hip ${folder}/new_kernels ${compiler} -DNEW_KERNELS --genco)
hsarr_compile_for_gpu(program.hip ${folder}/new_initialisers ${compiler} -DNEW_INITIALISERS --genco)
hsarr_compile_for_gpu(namesake.hip ${folder}/new_namesake ${compiler} -DMARK=11 --genco)
add_custom_target(rebuilt_kernels ALL DEPENDS new_kernels new_initialisers new_namesake)
