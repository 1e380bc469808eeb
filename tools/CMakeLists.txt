add_library(hsarr_printing STATIC printing/console.cpp printing/progress.cpp printing/replay_text.cpp)
target_link_libraries(hsarr_printing PUBLIC hsarr_engine)

find_path(EDIT_INCLUDE_DIR histedit.h REQUIRED)
find_library(EDIT_LIBRARY edit REQUIRED)
add_library(hsarr_debugger STATIC
  debugger/adapter.cpp
  debugger/adapter_channel.cpp
  debugger/adapter_views.cpp
  debugger/interpreter.cpp
  debugger/moving.cpp
  debugger/showing.cpp
  debugger/source_files.cpp
  debugger/terminal.cpp
  debugger/words.cpp
)
target_include_directories(hsarr_debugger SYSTEM PRIVATE ${EDIT_INCLUDE_DIR})
target_link_libraries(hsarr_debugger PUBLIC hsarr_debugging hsarr_flags hsarr_printing PRIVATE ${EDIT_LIBRARY})
target_compile_options(hsarr_debugger PRIVATE -O1)  # It only reads commands and prints.

add_library(hsarr_commands STATIC
  command_line.cpp
  commands/api.cpp
  commands/check.cpp
  commands/debug.cpp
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
  commands/why.cpp
)
target_link_libraries(hsarr_commands PUBLIC hsarr_debugger)

add_executable(hsarr main.cpp)
target_link_libraries(hsarr PRIVATE hsarr_commands)
add_dependencies(hsarr hsarr-capture hsarr-emulator hsarr-replayer hsarr-self-test)
set_target_properties(hsarr PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HSARR_BIN_DIR})
