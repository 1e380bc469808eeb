# What the engine and the replayer process say to each other.
add_library(hsarr_replay_messages STATIC messages.cpp request.cpp)
target_link_libraries(hsarr_replay_messages PUBLIC hsarr_model PRIVATE cereal::cereal)
target_compile_options(hsarr_replay_messages PRIVATE -O1)

# What vets a trace before the runtime sees any of it.
add_library(hsarr_replay_vetting STATIC memory/loadable.cpp runtime/survey.cpp)
target_link_libraries(hsarr_replay_vetting PUBLIC hsarr_model)

# What a replay works out with no need of a runtime.
add_library(hsarr_replay_reasoning STATIC
  replace/pairing.cpp
  replace/replacement_plan.cpp
  schedule/blame.cpp
  schedule/lanes.cpp
  schedule/operation.cpp
  schedule/prospects.cpp
  schedule/scheduler.cpp
  schedule/waiting.cpp
  verify/checker.cpp
  verify/tolerance.cpp
  verify/watch.cpp
  writers/audit.cpp
  writers/contested.cpp)
target_link_libraries(hsarr_replay_reasoning PUBLIC hsarr_replay_messages hsarr_replay_vetting)

# ROCr's driver library must find its mmap and munmap.
add_library(hsarr_placement OBJECT memory/placement.cpp)
target_link_libraries(hsarr_placement PUBLIC hsarr_format)
target_link_options(hsarr_placement INTERFACE LINKER:--export-dynamic-symbol=mmap,--export-dynamic-symbol=munmap)

add_executable(hsarr-replayer
  job/peers.cpp
  job/shared_objects.cpp
  job/shared_pages.cpp
  job/shares.cpp
  memory/calls.cpp
  memory/device_heap.cpp
  memory/executables.cpp
  memory/hostcalls.cpp
  memory/rebuilt_memory.cpp
  memory/vram_blocks.cpp
  replace/reference.cpp
  replace/replacements.cpp
  runtime/device_lookout.cpp
  runtime/handles.cpp
  runtime/machine.cpp
  runtime/runtime.cpp
  runtime/signals.cpp
  schedule/engines.cpp
  schedule/from_events.cpp
  session/events.cpp
  session/main.cpp
  session/session.cpp
  session/snapshots.cpp
  verify/host_hang.cpp
  verify/verdict.cpp
  writers/overwrites.cpp
  writers/turns.cpp)
target_link_libraries(hsarr-replayer PRIVATE hsarr_placement hsarr_replay_reasoning cereal::cereal Threads::Threads)
hsarr_runtime_host(hsarr-replayer)
