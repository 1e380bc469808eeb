find_library(DW_LIBRARY dw REQUIRED)

add_library(hsarr_analysis STATIC
  alignment.cpp
  call_json.cpp
  code_files.cpp
  coverage.cpp
  destroyed_handles.cpp
  diff.cpp
  disassembly.cpp
  dump.cpp
  event_json.cpp
  facets.cpp
  findings.cpp
  kernargs.cpp
  lint.cpp
  live_memory.cpp
  order_diff.cpp
  ordering.cpp
  packet_fields.cpp
  packet_rules.cpp
  place_set.cpp
  result_diff.cpp
  signal_model.cpp
  stalls.cpp
  summary.cpp
  summary_report.cpp
  wording.cpp
  work_list.cpp
  work_model.cpp
)
target_link_libraries(hsarr_analysis
  PUBLIC hsarr_format nlohmann_json::nlohmann_json
  PRIVATE ${DW_LIBRARY} ${ELF_LIBRARY} ${CMAKE_DL_LIBS})
