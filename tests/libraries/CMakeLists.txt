foreach(library rocrand rocsparse)
  add_executable(${library}_scenarios EXCLUDE_FROM_ALL ${library}_scenarios.cpp)
  target_compile_definitions(${library}_scenarios PRIVATE __HIP_PLATFORM_AMD__)
  target_compile_options(${library}_scenarios PRIVATE -O0)
  target_include_directories(${library}_scenarios PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${library}_scenarios PRIVATE ${library} ${HSARR_HIP_LIBRARY})
  add_dependencies(full ${library}_scenarios)
endforeach()
hsarr_hip_program(rocprim_scenarios SOURCE rocprim_scenarios.hip FULL GPUS gfx90a gfx1030
  OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})

hsarr_hip_program(intrinsics_scenarios SOURCE intrinsics_scenarios.hip HIP6 GPUS gfx90a gfx942 gfx1100 gfx1201
  OPTIONS -I${PROJECT_SOURCE_DIR})

hsarr_test(libraries_test SOURCES libraries_test.cpp LIBRARIES test_support)
add_dependencies(libraries_test hsarr hsarr-emulator)
