# Preloaded into every process under `hsarr record`, HSA or not, so it takes no C++ runtime along.
add_library(hsarr-preload SHARED
  preload/io.cpp
  preload/mappings.cpp
  preload/signals.cpp
  preload/threads.cpp)
target_compile_options(hsarr-preload PRIVATE -fno-exceptions -U_FORTIFY_SOURCE -ftls-model=initial-exec)
# A sanitizer calls it before it has started itself.
if(HSARR_SANITIZE_THREADS)
  target_compile_options(hsarr-preload PRIVATE -fno-sanitize=thread)
  target_link_options(hsarr-preload PRIVATE -fno-sanitize=thread)
endif()
# Before glibc 2.34, aio_read is in librt, where dlsym finds it only if that is not a plug-in's private copy.
target_link_libraries(hsarr-preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS}
  -Wl,--push-state,--no-as-needed rt -Wl,--pop-state)
target_link_options(hsarr-preload PRIVATE LINKER:--as-needed LINKER:--no-undefined LINKER:-z,now)
set_target_properties(hsarr-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${HSARR_PRIVATE_DIR})

hsarr_injected_library(hsarr-capture
  calls/batch_copies.cpp
  calls/checkpoints.cpp
  calls/code_calls.cpp
  calls/copy_calls.cpp
  calls/entry.cpp
  calls/image_calls.cpp
  calls/managed_memory.cpp
  calls/memory_calls.cpp
  calls/packets.cpp
  calls/plain_pointers.cpp
  calls/queue_calls.cpp
  calls/sharing_calls.cpp
  calls/signal_calls.cpp
  calls/snapshot.cpp
  calls/watcher.cpp
  hooks/call.cpp
  hooks/debugger.cpp
  hooks/hip_copies.cpp
  hooks/imports.cpp
  hooks/launcher.cpp
  hooks/machine.cpp
  hooks/mpi_calls.cpp
  hooks/runtime.cpp
  hooks/unknown_slots.cpp
  log/backtrace.cpp
  log/log.cpp
  memory/allocations.cpp
  memory/bar_guard.cpp
  memory/changes.cpp
  memory/dead_ends.cpp
  memory/host_memory.cpp
  memory/host_pools.cpp
  memory/host_results.cpp
  memory/host_scans.cpp
  memory/loans.cpp
  memory/mappings.cpp
  memory/memory_recorder.cpp
  memory/outside_writers.cpp
  memory/slices.cpp
  memory/stale_vram.cpp
  memory/vram_reader.cpp
  queues/proxy_queue.cpp
  queues/work.cpp
  recorder/recording.cpp
  recorder/watch_bell.cpp)
target_compile_definitions(hsarr-capture PRIVATE HSARR_VERSION="${PROJECT_VERSION}")
target_link_libraries(hsarr-capture PRIVATE hsarr_events hsarr-preload fmt::fmt-header-only ${ELF_LIBRARY})
# Bound at load time, since the fault handler may run on a small signal stack.
target_link_options(hsarr-capture PRIVATE LINKER:-z,now LINKER:--gc-sections)
set_target_properties(hsarr-capture PROPERTIES BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN)
