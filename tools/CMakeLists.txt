add_library(hsarr_tools STATIC
  api.cpp
  check.cpp
  command_line.cpp
  device.cpp
  diagnosis.cpp
  diff.cpp
  doctor.cpp
  dump.cpp
  emulate.cpp
  export.cpp
  export_cpp.cpp
  extract.cpp
  explanation.cpp
  failure_test.cpp
  info.cpp
  investigation.cpp
  locate.cpp
  minimize.cpp
  process.cpp
  record.cpp
  recording.cpp
  reduction.cpp
  regression/corpus.cpp
  regression/examiner.cpp
  regression/expectations.cpp
  regression/measurement.cpp
  regression/report.cpp
  replay.cpp
  replay_report.cpp
  replay_runner.cpp
  self_test.cpp
  test.cpp
  trial_runner.cpp
  trim.cpp
  window.cpp
)
target_link_libraries(hsarr_tools PUBLIC hsarr_emulator_interface fmt::fmt Threads::Threads)
target_link_libraries(hsarr_tools PUBLIC hsarr_analysis hsarr_replay_request PRIVATE hsarr_isa pugixml::pugixml)
# Optimising CLI11 takes far longer than it could ever save.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS HSARR_VERSION="${PROJECT_VERSION}")

add_executable(hsarr-self-test self_test/kernel.cpp self_test/main.cpp)
target_link_libraries(hsarr-self-test PRIVATE hsarr_events fmt::fmt)
set_target_properties(hsarr-self-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HSARR_PRIVATE_DIR})

add_executable(hsarr main.cpp)
target_link_libraries(hsarr PRIVATE hsarr_tools)
add_dependencies(hsarr hsarr-capture hsarr-emulator hsarr-replayer hsarr-self-test)
set_target_properties(hsarr PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HSARR_BIN_DIR})
