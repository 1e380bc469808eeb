# Beside the harness's code objects.
add_executable(subject subject.cpp ../hsa/main.cpp)
target_link_libraries(subject PRIVATE hsa_harness)
set_target_properties(subject PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)

# The wrapper takes the real runtime's name, so it has to ask for that one by its path. Linking against an empty
# library whose soname is that path arranges it.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(real_runtime_path SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
set_target_properties(real_runtime_path PROPERTIES NO_SONAME ON EXPORT_COMPILE_COMMANDS OFF)
target_link_options(real_runtime_path PRIVATE LINKER:-soname,${HSARR_ROCR_LIBRARY})

add_library(broken_runtime SHARED broken_runtime.cpp)
target_link_libraries(broken_runtime PRIVATE hsa_headers -Wl,--no-as-needed real_runtime_path)
set_target_properties(broken_runtime PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1 CXX_VISIBILITY_PRESET default)

add_library(false_assumptions SHARED false_assumptions.cpp)
target_link_libraries(false_assumptions PRIVATE hsa_headers -Wl,--no-as-needed real_runtime_path)
set_target_properties(false_assumptions PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY false_assumptions.lib)

add_library(careless_runtime SHARED careless_runtime.cpp)
target_link_libraries(careless_runtime PRIVATE hsa_headers -Wl,--no-as-needed real_runtime_path)
set_target_properties(careless_runtime PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY careless_runtime.lib)

add_library(real_runtime_6_path SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
set_target_properties(real_runtime_6_path PROPERTIES NO_SONAME ON EXPORT_COMPILE_COMMANDS OFF)
target_link_options(real_runtime_6_path PRIVATE LINKER:-soname,${HSARR_CACHE_DIR}/rocm-6.3.3/lib/libhsa-runtime64.so.1)

# It leaves the choice of a shared C++ runtime to the real one.
function(add_spoiling_runtime version real)
  add_library(spoiling-${version} SHARED spoiling_runtime.cpp)
  target_link_libraries(spoiling-${version} PRIVATE hsa_headers -Wl,--no-as-needed ${real})
  target_link_options(spoiling-${version} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
  set_target_properties(spoiling-${version} PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1
    CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY spoiling-${version})
endfunction()
add_spoiling_runtime(5.2.3 real_runtime_path)
add_spoiling_runtime(6.3.3 real_runtime_6_path)
