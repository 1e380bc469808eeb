find_library(DW_LIBRARY dw REQUIRED)

add_library(hsarr_analysis STATIC
  call_json.cpp
  code_files.cpp
  coverage.cpp
  disassembly.cpp
  dump.cpp
  event_json.cpp
  kernargs.cpp
  live_memory.cpp
  ordering.cpp
  packet_fields.cpp
  place_set.cpp
  signal_model.cpp
  summary.cpp
  summary_report.cpp
  wording.cpp
  work_model.cpp
)
target_link_libraries(hsarr_analysis
  PUBLIC hsarr_format nlohmann_json::nlohmann_json
  PRIVATE ${DW_LIBRARY} ${ELF_LIBRARY} ${CMAKE_DL_LIBS})
