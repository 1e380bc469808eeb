# That nothing is lost, and nothing leaks.
add_executable(stress_scenarios stress_scenarios.cpp ${PROJECT_SOURCE_DIR}/tests/programs/hsa/main.cpp)
target_link_libraries(stress_scenarios PRIVATE hsa_harness)
# The harness finds its code objects beside the program.
set_target_properties(stress_scenarios PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs)

add_library(failing_sync MODULE failing_sync.cpp)

hsarr_hip_program(hip5/private_code SOURCE private_code.hip OPTIONS -g)
hsarr_hip_program(hip6/private_code SOURCE private_code.hip HIP6 OPTIONS -g)

hsarr_test(custody_test SOURCES origin_test.cpp outputs_test.cpp scrub_test.cpp stress_test.cpp
  LIBRARIES test_support hsarr_library)
add_dependencies(custody_test hsarr hsa_scenarios stress_scenarios failing_sync hip5_private_code)
