add_library(hsarr_engine STATIC
  checks/addresses.cpp
  checks/briefing.cpp
  checks/checks.cpp
  checks/flaw_words.cpp
  checks/flaws.cpp
  checks/kernel_code.cpp
  checks/suppressions.cpp
  job/conductor.cpp
  job/hangs.cpp
  job/races.cpp
  job/ranks.cpp
  job/sum.cpp
  job/touches.cpp
  launch/device.cpp
  recording/origin.cpp
  recording/recording.cpp
  recording/trace_names.cpp
  recording/window.cpp
  reduction/failure_test.cpp
  reduction/minimizing.cpp
  reduction/reduction.cpp
  reduction/shortcut.cpp
  reduction/trial_runner.cpp
  reduction/trimming.cpp
  regression/corpus.cpp
  regression/corpus_tester.cpp
  regression/expectations.cpp
  regression/measurement.cpp
  regression/report.cpp
  replay/doubts.cpp
  replay/explanation.cpp
  replay/head_starts.cpp
  replay/investigation.cpp
  replay/locate.cpp
  replay/mending.cpp
  replay/replayer_process.cpp
  replay/report.cpp
  replay/runner.cpp
  replay/scatter.cpp
  replay/session.cpp
  replay/spool.cpp
  replay/strays.cpp
  replay/upstream.cpp
  replay/variation.cpp
  replay/verdict.cpp
  self_test/bug_report.cpp
  self_test/diagnosis.cpp
  self_test/run.cpp
)
target_link_libraries(hsarr_engine
  PUBLIC hsarr_analysis hsarr_emulator_interface hsarr_process hsarr_replay_reasoning
  PRIVATE pugixml::pugixml)
target_compile_definitions(hsarr_engine PUBLIC HSARR_VERSION="${PROJECT_VERSION}")

add_library(hsarr_self_test_kernel STATIC self_test/kernel.cpp)
add_executable(hsarr-self-test self_test/assumptions.cpp self_test/gpu.cpp self_test/main.cpp self_test/rocr.cpp)
target_link_libraries(hsarr-self-test PRIVATE hsarr_format hsarr_placement hsarr_self_test_kernel)
hsarr_runtime_host(hsarr-self-test)

# Apart, since it brings the instruction set along, which the public library does without.
add_library(hsarr_debugging STATIC
  debug/breakpoints.cpp
  debug/crossings.cpp
  debug/debugger.cpp
  debug/history.cpp
  debug/loaded_code.cpp
  debug/peer_writes.cpp
  debug/stepping.cpp
  debug/tape_shelf.cpp
  debug/thread_view.cpp
  debug/tracker.cpp
  debug/why.cpp
  debug/writers.cpp
)
target_link_libraries(hsarr_debugging PUBLIC hsarr_engine hsarr_playback hsarr_variables)
