hsarr_test(regression_test SOURCES corpus_test.cpp doctor_test.cpp install_test.cpp
  LIBRARIES hsarr_self_test_kernel hsarr_engine test_support pugixml::pugixml)
add_dependencies(regression_test hsarr hsarr_library manual subject broken_runtime false_assumptions hsa_scenarios ten_kernels
  ten_kernels_changed)

hsarr_test(robustness_test SOURCES forgery_test.cpp robustness_test.cpp LIBRARIES fuzz_targets test_support)
add_dependencies(robustness_test hsarr subject hsa_scenarios)
