hsarr_test(format_test
  SOURCES code_object_test.cpp damage_test.cpp journal_test.cpp kernel_names_test.cpp random_trace.cpp range_test.cpp
    round_trip_test.cpp streaming_read_test.cpp well_formed_test.cpp
  LIBRARIES hsarr_format test_support)
add_dependencies(format_test analysis_kernels hand_written_kernels)
