# What the subcommands share, with each other and with the public library.
add_library(hsarr_tools STATIC
  console.cpp
  launch/device.cpp
  launch/process.cpp
  recording/origin.cpp
  recording/recording.cpp
  recording/trace_names.cpp
  recording/window.cpp
  reduction/failure_test.cpp
  reduction/reduction.cpp
  reduction/trial_runner.cpp
  regression/corpus.cpp
  regression/examiner.cpp
  regression/expectations.cpp
  regression/measurement.cpp
  regression/report.cpp
  replay/doubts.cpp
  replay/explanation.cpp
  replay/investigation.cpp
  replay/locate.cpp
  replay/mending.cpp
  replay/report.cpp
  replay/runner.cpp
  replay/scatter.cpp
  replay/upstream.cpp
  replay/variation.cpp
  self_test/bug_report.cpp
  self_test/diagnosis.cpp
  self_test/run.cpp
)
target_link_libraries(hsarr_tools
  PUBLIC hsarr_analysis hsarr_emulator_interface hsarr_replay_reasoning fmt::fmt-header-only Threads::Threads
  PRIVATE pugixml::pugixml)
target_compile_definitions(hsarr_tools PUBLIC HSARR_VERSION="${PROJECT_VERSION}")

add_library(hsarr_commands STATIC
  command_line.cpp
  commands/api.cpp
  commands/check.cpp
  commands/diff.cpp
  commands/doctor.cpp
  commands/dump.cpp
  commands/emulate.cpp
  commands/export.cpp
  commands/export_cpp.cpp
  commands/extract.cpp
  commands/info.cpp
  commands/minimize.cpp
  commands/record.cpp
  commands/replay.cpp
  commands/test.cpp
  commands/trim.cpp
  flag_values.cpp
)
target_link_libraries(hsarr_commands PUBLIC hsarr_tools PRIVATE hsarr_isa)

add_library(hsarr_self_test_kernel STATIC self_test/kernel.cpp)
add_executable(hsarr-self-test self_test/assumptions.cpp self_test/gpu.cpp self_test/main.cpp self_test/rocr.cpp)
target_link_libraries(hsarr-self-test PRIVATE hsarr_format hsarr_placement hsarr_self_test_kernel)
hsarr_runtime_host(hsarr-self-test)

add_executable(hsarr main.cpp)
target_link_libraries(hsarr PRIVATE hsarr_commands)
add_dependencies(hsarr hsarr-capture hsarr-emulator hsarr-replayer hsarr-self-test)
set_target_properties(hsarr PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HSARR_BIN_DIR})
