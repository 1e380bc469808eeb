find_library(DW_LIBRARY dw REQUIRED)

# The page of `export --format html`, and the files that every exported C++ project has, as string literals to include.
foreach(file export/report.html reproducer/project/CMakeLists.txt.in reproducer/project/gpu.h reproducer/project/gpu.cpp
    ../hsa/device_printf.h ../hsa/hostcall.h)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/analysis/${file}.inc CONTENT "R\"file(@text@)file\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()

add_library(hsarr_analysis STATIC
  check/destroyed_handles.cpp
  check/findings.cpp
  check/lint.cpp
  check/packet_rules.cpp
  check/stalls.cpp
  decode/code_files.cpp
  decode/comgr.cpp
  decode/disassembly.cpp
  decode/dwarf_entries.cpp
  decode/host_frames.cpp
  decode/kernargs.cpp
  decode/packets.cpp
  decode/operation_facts.cpp
  decode/own_line.cpp
  decode/source_lines.cpp
  diff/alignment.cpp
  diff/diff.cpp
  diff/facets.cpp
  diff/matching.cpp
  diff/order_diff.cpp
  diff/padding.cpp
  diff/result_diff.cpp
  diff/upload_diff.cpp
  diff/work_list.cpp
  dump/call_json.cpp
  dump/dump.cpp
  dump/event_json.cpp
  export/chart_data.cpp
  export/extract.cpp
  export/html_report.cpp
  export/origin_report.cpp
  export/perfetto.cpp
  export/timeline.cpp
  info/growth.cpp
  info/job_summary.cpp
  info/summary.cpp
  info/summary_report.cpp
  output_file.cpp
  races/access_log.cpp
  races/fences.cpp
  races/handshakes.cpp
  races/races.cpp
  races/releases.cpp
  races/shadow_memory.cpp
  races/stated_memory.cpp
  reduce/code_scrubber.cpp
  reduce/cut.cpp
  reduce/minimize.cpp
  reduce/order_filter.cpp
  reduce/rewriter.cpp
  reduce/scrub.cpp
  reduce/search.cpp
  reduce/slice.cpp
  reduce/steps.cpp
  reduce/supplies.cpp
  reduce/trim.cpp
  reproducer/project.cpp
  reproducer/reproducer.cpp
  stored_bytes.cpp
  wording.cpp
)
target_link_libraries(hsarr_analysis
  PUBLIC hsarr_model hsarr_replay_messages nlohmann_json::nlohmann_json
  PRIVATE pugixml::pugixml ${DW_LIBRARY} ${ELF_LIBRARY} ${CMAKE_DL_LIBS})

add_library(hsarr_variables STATIC
  variables/dwarf_types.cpp
  variables/expression.cpp
  variables/location.cpp
  variables/statements.cpp
  variables/value.cpp
  variables/variables.cpp
)
target_link_libraries(hsarr_variables PUBLIC hsarr_analysis ${DW_LIBRARY} ${ELF_LIBRARY})
