# These need neither a runtime nor a clock.
hsarr_test(units_test
  SOURCES bundles_test.cpp connection_test.cpp contested_test.cpp host_memory_test.cpp job_test.cpp layers_test.cpp
    model_test.cpp scheduler_test.cpp spill_test.cpp
    ../../capture/memory/allocations.cpp ../../capture/memory/changes.cpp ../../capture/memory/host_memory.cpp
    ../../capture/memory/host_pools.cpp ../../capture/memory/host_results.cpp ../../capture/memory/host_scans.cpp
    ../../capture/memory/slices.cpp
    ../../capture/queues/work.cpp
  LIBRARIES hsarr_replay_reasoning hsarr-preload trace_script)
