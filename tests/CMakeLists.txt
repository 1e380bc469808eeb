find_package(GTest REQUIRED)
include(GoogleTest)

# hsarr_test(NAME SOURCES file... LIBRARIES target...): one GoogleTest program, each of its tests known to CTest.
# Suites whose names start with Full get the label `full`: they need what only `scripts/test --full` provides. Those that
# start with Newest get `newest`, and need `scripts/test --newest`.
function(hsarr_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)  # Optimising assertions takes longer than running them.
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
  gtest_discover_tests(${name} TEST_FILTER -Full*:Newest* ${discovery})
  # ROCr 6.1 sets the affinity of each thread that it starts, and aborts if that thread has already ended.
  gtest_discover_tests(${name} TEST_FILTER Full* ${discovery} LABELS full ENVIRONMENT HSA_OVERRIDE_CPU_AFFINITY_DEBUG=0)
  gtest_discover_tests(${name} TEST_FILTER Newest* ${discovery} LABELS newest)
endfunction()

add_subdirectory(support)
add_subdirectory(e2e)
add_subdirectory(programs)
add_subdirectory(analysis)
add_subdirectory(format)
add_subdirectory(units)
add_subdirectory(engine)
add_subdirectory(replay)
add_subdirectory(workloads)
add_subdirectory(e2e/custody)
add_subdirectory(e2e/debugging)
add_subdirectory(e2e/kernel_checks)
add_subdirectory(e2e/regression)
add_subdirectory(e2e/jobs)
add_subdirectory(e2e/waiting)
add_subdirectory(emulator)
add_subdirectory(isa)
add_subdirectory(differential)
add_subdirectory(libraries)
add_subdirectory(packaged)
add_subdirectory(bench)
