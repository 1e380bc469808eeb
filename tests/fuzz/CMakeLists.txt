add_library(fuzz_targets STATIC analyses.cpp debugging_targets.cpp flat_trace.cpp forgery.cpp kernel_target.cpp targets.cpp)
target_link_libraries(fuzz_targets PUBLIC hsarr_debugger hsarr_observers hsarr_replay_vetting)

if(HSARR_FUZZ)
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
