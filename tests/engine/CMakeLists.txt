hsarr_test(session_test SOURCES session_test.cpp LIBRARIES hsarr_engine test_support)
# The engine finds lib/hsarr beside the folder of its program.
set_target_properties(session_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test_bin)
add_dependencies(session_test hsarr test_programs)
