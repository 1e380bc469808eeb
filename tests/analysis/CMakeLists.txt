hsarr_code_object(analysis_kernels SOURCE kernels.cl OPTIONS -gline-tables-only)
hsarr_code_object(analysis_kernels_changed SOURCE kernels.cl OPTIONS -DCHANGED)

add_library(trace_script STATIC trace_script.cpp)
target_link_libraries(trace_script PUBLIC hsarr_format test_support)
target_compile_options(trace_script PRIVATE -O0)
add_dependencies(trace_script analysis_kernels analysis_kernels_changed)

hsarr_test(analysis_test
  SOURCES api_test.cpp check_test.cpp diff_test.cpp export_test.cpp hostile_test.cpp info_dump_test.cpp
    ordering_test.cpp races_test.cpp rewriter_test.cpp search_test.cpp
  LIBRARIES hsarr_analysis trace_script)
target_compile_definitions(analysis_test PRIVATE
  HSARR_CLANG="${HSARR_CLANG}" HSARR_HSA_INCLUDE_DIR="${HSA_INCLUDE_DIR}")
add_dependencies(analysis_test hsarr)
