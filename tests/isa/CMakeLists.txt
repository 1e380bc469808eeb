add_library(isa_machine STATIC machine.cpp)
target_link_libraries(isa_machine PUBLIC hsarr_observers test_support)

hsarr_test(isa_test
  SOURCES cases.cpp checks_test.cpp clock_test.cpp conversion_test.cpp coverage_test.cpp decoder_test.cpp
    dispatch_test.cpp hardware_test.cpp image_test.cpp lanes_test.cpp matrix_test.cpp observer_test.cpp operations_test.cpp
    shorthand_test.cpp transpose_test.cpp wave_registers.cpp widths_test.cpp
  LIBRARIES isa_machine fmt::fmt-header-only)
find_library(HSARR_ROCRAND rocrand)
find_library(HSARR_ROCSPARSE rocsparse)
set_property(SOURCE decoder_test.cpp PROPERTY COMPILE_DEFINITIONS
  ROCRAND_LIBRARY="${HSARR_ROCRAND}" ROCSPARSE_LIBRARY="${HSARR_ROCSPARSE}")

# Each vector width of the host must give the same bits.
add_executable(lane_digests lane_digests.cpp)
target_link_libraries(lane_digests PRIVATE hsarr_isa)
add_dependencies(isa_test lane_digests)
foreach(vectors baseline avx2)
  add_test(NAME Operations.With_${vectors} COMMAND isa_test --gtest_filter=Operations.All*:Lanes.*:*Shorthand.Changes*gfx942*)
  set_tests_properties(Operations.With_${vectors} PROPERTIES ENVIRONMENT HSARR_HOST_VECTORS=${vectors})
endforeach()
