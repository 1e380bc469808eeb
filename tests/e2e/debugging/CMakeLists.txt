set(options -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip5/chains SOURCE chains.hip GPUS gfx90a gfx1030 OPTIONS ${options} -g)
hsarr_hip_program(hip5/unoptimised_chains SOURCE chains.hip FULL OPTIONS ${options} -g -O0)
hsarr_hip_program(hip6/chains SOURCE chains.hip HIP6 GPUS gfx942 gfx1151 gfx1201 OPTIONS ${options} -g)
hsarr_hip_program(hip5/survey SOURCE survey.hip OPTIONS ${options})
hsarr_hip_program(hip6/survey SOURCE survey.hip HIP6 OPTIONS ${options})

# variables_code(TARGET CLANG GPU LEVEL [FLAG...]) makes variables.CLANG.GPU.LEVEL.co.
function(variables_code target clang gpu level)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/variables.${clang}.${gpu}.${level}.co)
  hsarr_compile_for_gpu(variables.hip ${output} clang-${clang} -x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc
    -nogpulib -Wno-unused-command-line-argument --offload-arch=${gpu} -g -${level} ${ARGN})
  target_sources(${target} PRIVATE ${output})
endfunction()

add_custom_target(variables_by_default ALL)
add_custom_target(variables_in_full)
add_dependencies(full variables_in_full)
# HIP 5.2 crashes on the hidden arguments that the newer compilers give an unoptimised kernel.
foreach(level O0 O2)
  foreach(gpu gfx90a gfx1030)
    variables_code(variables_by_default 15 ${gpu} ${level})
    variables_code(variables_in_full 19 ${gpu} ${level})
    variables_code(variables_in_full 22 ${gpu} ${level})
  endforeach()
  variables_code(variables_in_full 19 gfx942 ${level} -gdwarf-4)
  variables_code(variables_in_full 22 gfx1100 ${level})
  variables_code(variables_in_full 22 gfx1201 ${level})
endforeach()

hsarr_test(debugging_test SOURCES commands_test.cpp variables_test.cpp why_test.cpp LIBRARIES test_support)
add_dependencies(debugging_test hsarr hip5_chains hip5_survey variables_by_default)

hsarr_test(walk_test SOURCES walk_test.cpp LIBRARIES hsarr_debugging test_support)
# The engine finds lib/hsarr beside the folder of its program.
set_target_properties(walk_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test_bin)
add_dependencies(walk_test hsarr hip5_chains hip5_survey test_programs variables_by_default)
