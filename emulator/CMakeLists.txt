add_subdirectory(isa)
add_subdirectory(observers)
add_subdirectory(playback)

# All that a launcher may know of the emulator: its settings and its report.
add_library(hsarr_emulator_interface STATIC report.cpp settings.cpp)
target_link_libraries(hsarr_emulator_interface PRIVATE cereal::cereal)

hsarr_injected_library(hsarr-emulator
  driver/buffers.cpp
  driver/driver.cpp
  driver/events.cpp
  driver/libc.cpp
  driver/libc_files.cpp
  driver/libdrm.cpp
  driver/process.cpp
  driver/storage.cpp
  driver/svm.cpp
  driver/sysfs.cpp
  driver/topology.cpp
  queues/aql_packet.cpp
  queues/aql_queue.cpp
  queues/command_processor.cpp
  queues/kernel_symbol.cpp
  queues/monitor.cpp
  queues/page_table.cpp
  queues/queue.cpp
  queues/receipts.cpp
  queues/reporter.cpp
  queues/sdma_queue.cpp
)
target_link_libraries(hsarr-emulator PRIVATE
  hsarr_emulator_interface hsarr_observers hsarr_taping hsa_headers drm_headers fmt::fmt-header-only Threads::Threads
  ${CMAKE_DL_LIBS})
