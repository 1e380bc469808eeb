# Preloaded into every process under `hsarr record`, HSA or not, so it takes no C++ runtime along.
add_library(hsarr-preload SHARED
  preload/io.cpp
  preload/mappings.cpp
  preload/signals.cpp
  preload/threads.cpp)
target_compile_options(hsarr-preload PRIVATE -fno-exceptions -U_FORTIFY_SOURCE -ftls-model=initial-exec)
# Before glibc 2.34, aio_read is in librt, where dlsym finds it only if that is not a plug-in's private copy.
target_link_libraries(hsarr-preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS}
  -Wl,--push-state,--no-as-needed rt -Wl,--pop-state)
target_link_options(hsarr-preload PRIVATE LINKER:--as-needed LINKER:--no-undefined LINKER:-z,now)
set_target_properties(hsarr-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${HSARR_PRIVATE_DIR})

hsarr_injected_library(hsarr-capture
  allocations.cpp
  backtrace.cpp
  bar_guard.cpp
  batch_copies.cpp
  call.cpp
  changes.cpp
  checkpoints.cpp
  code_calls.cpp
  copy_calls.cpp
  debugger.cpp
  entry.cpp
  host_memory.cpp
  image_calls.cpp
  loans.cpp
  log.cpp
  machine.cpp
  managed_memory.cpp
  memory.cpp
  memory_calls.cpp
  outside_writers.cpp
  packets.cpp
  plain_pointers.cpp
  proxy_queue.cpp
  queue_calls.cpp
  recorder.cpp
  runtime.cpp
  signal_calls.cpp
  snapshot.cpp
  stale_vram.cpp
  unknown_slots.cpp
  vram_reader.cpp
  watch_bell.cpp
  watcher.cpp
  work.cpp)
target_compile_definitions(hsarr-capture PRIVATE HSARR_VERSION="${PROJECT_VERSION}")
target_link_libraries(hsarr-capture PRIVATE hsarr_events hsarr-preload fmt::fmt-header-only ${ELF_LIBRARY})
# Bound at load time, since the fault handler may run on a small signal stack.
target_link_options(hsarr-capture PRIVATE LINKER:-z,now LINKER:--gc-sections)
set_target_properties(hsarr-capture PROPERTIES BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN)
