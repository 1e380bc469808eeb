# Compiles the GPU code of the samples and tests. The product itself has none, and needs no GPU compiler.

# HSARR_GPUS are the rows that have a card. Of those, clang 19 lacks HSARR_LATEST_GPUS.
set(targets_file ${PROJECT_SOURCE_DIR}/hsa/targets.def)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${targets_file})
file(STRINGS ${targets_file} HSARR_GPUS REGEX "^HSARR_TARGET.*\", 0x")
file(STRINGS ${targets_file} HSARR_LATEST_GPUS REGEX "^HSARR_TARGET.*\"(6[.]4|[7-9][.].)\".*\", 0x")
list(TRANSFORM HSARR_GPUS REPLACE "^HSARR_TARGET.([^,]*),.*" "\\1")
list(TRANSFORM HSARR_LATEST_GPUS REPLACE "^HSARR_TARGET.([^,]*),.*" "\\1")

find_program(HSARR_HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin REQUIRED)
find_program(HSARR_CLANG clang-19 REQUIRED)
find_program(HSARR_LATEST_CLANG clang-22 REQUIRED)
find_program(HSARR_LLVM_AS llvm-as-19 REQUIRED)
find_library(HSARR_HIP_LIBRARY amdhip64 HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES lib REQUIRED)
find_library(HSARR_ROCR_LIBRARY hsa-runtime64 HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES lib REQUIRED)
find_path(HSARR_DEVICE_LIBS ocml.bc HINTS ENV ROCM_PATH
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib/llvm-17/lib/clang/17 /opt/rocm PATH_SUFFIXES amdgcn/bitcode REQUIRED)

# Builds what only `scripts/test --full` has the packages for.
add_custom_target(full)

# Debian's device libraries predate the GPUs from gfx942 and gfx1100 on, and code object version 6. All that they lack for each is a
# module with one constant, so a copy of them gets those.
function(hsarr_add_device_constant module constant value)
  set(stem ${PROJECT_BINARY_DIR}/device-libs/${module})
  file(WRITE ${stem}.ll "target triple = \"amdgcn-amd-amdhsa\"\n"
    "@${constant} = linkonce_odr protected local_unnamed_addr addrspace(4) constant i32 ${value}\n")
  execute_process(COMMAND ${HSARR_LLVM_AS} ${stem}.ll COMMAND_ERROR_IS_FATAL ANY)
endfunction()
file(COPY ${HSARR_DEVICE_LIBS}/ DESTINATION ${PROJECT_BINARY_DIR}/device-libs)
foreach(gpu ${HSARR_GPUS})
  if(NOT gpu MATCHES "^gfx90" AND gpu MATCHES "^gfx(9|1[1-9])([0-9])([0-9])$")
    hsarr_add_device_constant(oclc_isa_version_${CMAKE_MATCH_1}${CMAKE_MATCH_2}${CMAKE_MATCH_3} __oclc_ISA_version
      ${CMAKE_MATCH_1}${CMAKE_MATCH_2}0${CMAKE_MATCH_3})
  endif()
endforeach()
foreach(generic 9:9000 9-4:9402 10-3:10300 11:11000 12:12000)
  string(REPLACE : "-generic;__oclc_ISA_version;" arguments ${generic})
  hsarr_add_device_constant(oclc_isa_version_${arguments})
endforeach()
hsarr_add_device_constant(oclc_abi_version_600 __oclc_ABI_version 600)

# The path is relative, so that a compiler cache serves every checkout.
set(HSARR_GPU_OPTIONS -O2 --rocm-device-lib-path=device-libs -Wno-linker-warnings)
set(HSARR_CLANG_GPU ${CMAKE_CXX_COMPILER_LAUNCHER} ${HSARR_CLANG} ${HSARR_GPU_OPTIONS})

# Sets `command` to a compiler that knows the GPU.
function(hsarr_clang_for gpu command)
  if(gpu IN_LIST HSARR_LATEST_GPUS OR gpu MATCHES generic)
    # Debian's device libraries still ask for a module that this clang no longer links.
    set(${command} ${CMAKE_CXX_COMPILER_LAUNCHER} ${HSARR_LATEST_CLANG} ${HSARR_GPU_OPTIONS}
      -Xclang -mlink-builtin-bitcode -Xclang device-libs/oclc_daz_opt_off.bc PARENT_SCOPE)
  else()
    set(${command} ${HSARR_CLANG_GPU} PARENT_SCOPE)
  endif()
endfunction()

function(hsarr_compile_for_gpu source output)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${output} COMMAND ${ARGN} ${source} -o ${output} -MD -MF ${output}.d
    DEPENDS ${source} DEPFILE ${output}.d WORKING_DIRECTORY ${PROJECT_BINARY_DIR} VERBATIM)
endfunction()

# hsarr_hip_program(PATH SOURCE file [HIP6] [FULL] [GPUS gpu...] [OPTIONS flag...] [LIBRARIES library...])
# Builds the program PATH, relative to the current build folder, for GPUS (gfx90a unless given). The target is named
# like PATH, with underscores for slashes.
#   By default  it is built as on Debian: by hipcc, as code object version 4, for the system's HIP.
#   HIP6        builds it by clang 19, which emits version 5, for HIP 6.3.3. Implies FULL.
#   FULL        makes it part of the target `full` instead of `all`.
function(hsarr_hip_program path)
  cmake_parse_arguments(ARG "HIP6;FULL" "SOURCE" "GPUS;OPTIONS;LIBRARIES" ${ARGN})
  if(NOT ARG_GPUS)
    set(ARG_GPUS gfx90a)
  endif()
  list(TRANSFORM ARG_GPUS PREPEND --offload-arch=)
  if(ARG_HIP6)
    set(compiler ${HSARR_CLANG_GPU} -x hip --rocm-path=/usr)
    set(folder ${HSARR_CACHE_DIR}/rocm-6.3.3/lib)
    set(runtime -L${folder} -Wl,-rpath,${folder} amdhip64)
  else()
    set(compiler ${HSARR_HIPCC} -O2)
    set(runtime ${HSARR_HIP_LIBRARY})
  endif()

  set(output ${CMAKE_CURRENT_BINARY_DIR}/${path})
  hsarr_compile_for_gpu(${ARG_SOURCE} ${output}.o ${compiler} -fPIE ${ARG_GPUS} ${ARG_OPTIONS} -c)

  string(REPLACE / _ target ${path})
  cmake_path(GET output PARENT_PATH directory)
  cmake_path(GET output FILENAME name)
  add_executable(${target} ${output}.o)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${directory} OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE ${ARG_LIBRARIES} ${runtime} Threads::Threads)
  if(ARG_HIP6 OR ARG_FULL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(full ${target})
  endif()
endfunction()

# hsarr_code_object(NAME SOURCE file.cl [GPUS gpu...] [OPTIONS flag...])
# The target NAME builds the bare code object NAME.GPU.co in the current build folder for each of GPUS (gfx90a unless
# given), as version 4 unless OPTIONS say otherwise.
function(hsarr_code_object name)
  cmake_parse_arguments(ARG "" "SOURCE" "GPUS;OPTIONS" ${ARGN})
  if(NOT ARG_GPUS)
    set(ARG_GPUS gfx90a)
  endif()
  foreach(gpu ${ARG_GPUS})
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.${gpu}.co)
    hsarr_clang_for(${gpu} compiler)
    hsarr_compile_for_gpu(${ARG_SOURCE} ${output} ${compiler} -cl-std=CL2.0 -target amdgcn-amd-amdhsa
      -mcpu=${gpu} -mcode-object-version=4 ${ARG_OPTIONS})
    list(APPEND outputs ${output})
  endforeach()
  add_custom_target(${name} ALL DEPENDS ${outputs})
endfunction()
