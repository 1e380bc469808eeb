hsarr_hip_program(hip5/waiting SOURCE waiting.hip OPTIONS -std=c++17 -I${PROJECT_SOURCE_DIR})
hsarr_hip_program(hip6/waiting SOURCE waiting.hip HIP6 OPTIONS -I${PROJECT_SOURCE_DIR})

add_library(deaf_runtime SHARED deaf_runtime.cpp)
target_link_libraries(deaf_runtime PRIVATE hsa_headers -Wl,--no-as-needed real_runtime_path)
set_target_properties(deaf_runtime PROPERTIES OUTPUT_NAME hsa-runtime64 SOVERSION 1 CXX_VISIBILITY_PRESET default)

hsarr_test(waiting_test SOURCES waiting_test.cpp LIBRARIES test_support hsarr_format)
add_dependencies(waiting_test hsarr hsa_scenarios hip5_waiting deaf_runtime)
