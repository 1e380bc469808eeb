hsarr_test(e2e_test
  SOURCES bad_input_test.cpp calls_test.cpp capture_test.cpp checks_test.cpp explanation_test.cpp failures_test.cpp
    machines_test.cpp processes_test.cpp reading_test.cpp record_replay_test.cpp stored_traces_test.cpp
  LIBRARIES test_support hsarr_format)
target_compile_definitions(e2e_test PRIVATE HSARR_ROCR_LIBRARY="${HSARR_ROCR_LIBRARY}")
add_dependencies(e2e_test hsarr test_programs)

hsarr_test(correct_programs_test SOURCES false_alarms_test.cpp random_programs_test.cpp LIBRARIES test_support)
add_dependencies(correct_programs_test hsarr test_programs hip5_false_alarms)

hsarr_test(host_memory_test SOURCES host_memory_test.cpp LIBRARIES test_support hsarr_format)
target_compile_definitions(host_memory_test PRIVATE HSARR_ROCR_LIBRARY="${HSARR_ROCR_LIBRARY}")
add_dependencies(host_memory_test hsarr host_memory careless_runtime)

hsarr_test(surroundings_test SOURCES debugger_test.cpp newer_runtime_test.cpp LIBRARIES test_support)
add_dependencies(surroundings_test hsarr test_programs)

hsarr_test(reduction_test SOURCES minimize_test.cpp trim_test.cpp window_test.cpp LIBRARIES test_support hsarr_format)
add_dependencies(reduction_test hsarr test_programs shapes)

hsarr_test(chaos_test SOURCES chaos_test.cpp LIBRARIES test_support hsarr_format)
add_dependencies(chaos_test hsarr hip5_chaos_scenarios hsa_scenarios)
