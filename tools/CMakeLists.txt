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
  printing/console.cpp
  printing/replay_text.cpp
)
target_link_libraries(hsarr_commands PUBLIC hsarr_flags PRIVATE hsarr_isa)

add_executable(hsarr main.cpp)
target_link_libraries(hsarr PRIVATE hsarr_commands)
add_dependencies(hsarr hsarr-capture hsarr-emulator hsarr-replayer hsarr-self-test)
set_target_properties(hsarr PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HSARR_BIN_DIR})
