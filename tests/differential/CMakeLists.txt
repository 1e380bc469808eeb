find_package(Python3 REQUIRED)
set(HSARR_DIFFERENTIAL_PROGRAMS "1;3" CACHE STRING "The seed and the number of the generated programs")
set(generated_programs ${CMAKE_CURRENT_BINARY_DIR}/generated.cpp)
add_custom_command(OUTPUT ${generated_programs} DEPENDS generate.py
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${generated_programs} ${HSARR_DIFFERENTIAL_PROGRAMS})
set(programs operators.cpp maths.cpp ${generated_programs})

# As all_targets() in tests/isa/machine.cpp.
foreach(target gfx900_wave64 gfx906_wave64 gfx908_wave64 gfx90a_wave64 gfx942_wave64 gfx950_wave64 gfx1030_wave32
    gfx1030_wave64 gfx1100_wave32 gfx1102_wave32 gfx1102_wave64 gfx1151_wave32 gfx1151_wave64 gfx1201_wave32 gfx1201_wave64)
  string(REGEX REPLACE "_wave.*" "" gpu ${target})
  hsarr_clang_for(${gpu} compiler)
  string(REGEX REPLACE "(.*)_wave32" "--offload-arch=\\1" options ${target})
  string(REGEX REPLACE "(.*)_wave64" "--offload-arch=\\1;-mwavefrontsize64" options ${options})
  foreach(program ${programs})
    cmake_path(GET program STEM name)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.${target}.co)
    hsarr_compile_for_gpu(${program} ${output} ${compiler} -x hip -std=c++20 --cuda-device-only -nogpuinc
      --no-gpu-bundle-output -ffp-contract=off -w -I${PROJECT_SOURCE_DIR} ${options})
    list(APPEND code_objects ${output})
  endforeach()
endforeach()

add_library(differential_programs OBJECT ${programs})
target_compile_options(differential_programs PRIVATE -O0 -ffp-contract=off -w)
# Their odd expressions are the point, and the linter could not read a file that is not generated yet.
set_target_properties(differential_programs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Clang warns of LDS in a callable copy of the kernel, which nothing calls.
hsarr_code_object(gemm SOURCE gemm.cl GPUS gfx950 OPTIONS -w)
hsarr_test(differential_test SOURCES differential_test.cpp gemm_test.cpp ${code_objects}
  LIBRARIES differential_programs isa_machine fmt::fmt-header-only)
add_dependencies(differential_test gemm)
