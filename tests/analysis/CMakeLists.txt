hsarr_code_object(analysis_kernels SOURCE kernels.cl OPTIONS -gline-tables-only)
hsarr_code_object(analysis_kernels_changed SOURCE kernels.cl OPTIONS -DCHANGED)
hsarr_code_object(functor_kernel SOURCE functor_kernel.cl)
hsarr_code_object(hand_written_kernels SOURCE hand_written.S OPTIONS -cl-no-stdinc -Wno-unused-command-line-argument)

add_library(fake_comgr MODULE fake_comgr.cpp)

add_library(trace_script STATIC trace_script.cpp)
target_link_libraries(trace_script PUBLIC hsarr_format test_support)
target_compile_options(trace_script PRIVATE -O0)
add_dependencies(trace_script analysis_kernels analysis_kernels_changed functor_kernel hand_written_kernels)

hsarr_test(analysis_test
  SOURCES api_test.cpp check_test.cpp comgr_test.cpp diff_test.cpp export_test.cpp hand_written_test.cpp
    hostile_test.cpp info_dump_test.cpp ordering_test.cpp races_test.cpp rewriter_test.cpp search_test.cpp
    variables_test.cpp
  LIBRARIES hsarr_variables trace_script)
target_compile_definitions(analysis_test PRIVATE
  HSARR_CLANG="${HSARR_CLANG}" HSARR_HSA_INCLUDE_DIR="${HSA_INCLUDE_DIR}" HSARR_ROCR_LIBRARY="${HSARR_ROCR_LIBRARY}")
add_dependencies(analysis_test fake_comgr hsarr vector_add)
