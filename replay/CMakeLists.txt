# What the command line and the replayer process say to each other.
add_library(hsarr_replay_request STATIC request.cpp)
target_link_libraries(hsarr_replay_request PUBLIC hsarr_format PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(hsarr_replay_request PRIVATE -O0)

# What vets a trace before the runtime sees any of it.
add_library(hsarr_replay_vetting STATIC loadable.cpp survey.cpp)
target_link_libraries(hsarr_replay_vetting PUBLIC hsarr_format)

# What a replay works out with no need of a runtime.
add_library(hsarr_replay_reasoning STATIC differences.cpp pairing.cpp replacement_plan.cpp tolerance.cpp)
target_link_libraries(hsarr_replay_reasoning PUBLIC hsarr_replay_request)

# ROCr's driver library must find its mmap and munmap.
add_library(hsarr_placement OBJECT placement.cpp)
target_link_libraries(hsarr_placement PUBLIC hsarr_format)
target_link_options(hsarr_placement INTERFACE LINKER:--export-dynamic-symbol=mmap,--export-dynamic-symbol=munmap)

add_executable(hsarr-replayer
  audit.cpp
  calls.cpp
  checker.cpp
  contested.cpp
  device_heap.cpp
  engines.cpp
  executables.cpp
  handles.cpp
  hostcalls.cpp
  lookout.cpp
  machine.cpp
  main.cpp
  memory.cpp
  open_waits.cpp
  operation.cpp
  overwrites.cpp
  prospects.cpp
  reference.cpp
  replacements.cpp
  replayer.cpp
  runtime.cpp
  scheduler.cpp
  signals.cpp
  turns.cpp
  verdict.cpp
  vram_blocks.cpp)
target_link_libraries(hsarr-replayer PRIVATE hsarr_placement hsarr_replay_reasoning hsarr_replay_vetting Threads::Threads)
hsarr_runtime_host(hsarr-replayer)
