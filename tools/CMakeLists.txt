add_library(hsarr_tools STATIC
  api.cpp
  check.cpp
  command_line.cpp
  device.cpp
  diff.cpp
  dump.cpp
  emulate.cpp
  info.cpp
  process.cpp
)
target_link_libraries(hsarr_tools PUBLIC hsarr_emulator_interface fmt::fmt Threads::Threads)
target_link_libraries(hsarr_tools PUBLIC hsarr_analysis PRIVATE hsarr_isa)
# Optimising CLI11 takes far longer than it could ever save.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS HSARR_VERSION="${PROJECT_VERSION}")

add_executable(hsarr main.cpp)
target_link_libraries(hsarr PRIVATE hsarr_tools)
set_target_properties(hsarr PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HSARR_BIN_DIR})
