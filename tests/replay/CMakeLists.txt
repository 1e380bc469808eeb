hsarr_test(results_test
  SOURCES host_services_test.cpp partial_test.cpp printf_test.cpp replacement_test.cpp tolerance_test.cpp
  LIBRARIES test_support hsarr_replay_reasoning)
add_dependencies(results_test hsarr hip5_host_services rebuilt rebuilt_kernels)
