find_library(DW_LIBRARY dw REQUIRED)

# The page of `export --format html`, as a string literal.
file(READ report.html page)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/analysis/report.html.inc CONTENT "R\"html(@page@)html\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report.html)

# The files that every exported C++ project has.
foreach(name CMakeLists.txt.in gpu.h gpu.cpp)
  file(READ reproducer/project/${name} project_${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reproducer/project/${name})
endforeach()
configure_file(reproducer/project_files.cpp.in project_files.cpp @ONLY)

add_library(hsarr_analysis STATIC
  alignment.cpp
  call_json.cpp
  chart_data.cpp
  code_files.cpp
  coverage.cpp
  destroyed_handles.cpp
  diff.cpp
  disassembly.cpp
  dump.cpp
  event_json.cpp
  extract.cpp
  facets.cpp
  findings.cpp
  html_report.cpp
  idle_sightings.cpp
  kernargs.cpp
  lint.cpp
  live_memory.cpp
  order_diff.cpp
  ordering.cpp
  packet_fields.cpp
  packet_rules.cpp
  perfetto.cpp
  place_set.cpp
  races.cpp
  result_diff.cpp
  reduce/live_objects.cpp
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
  ${CMAKE_CURRENT_BINARY_DIR}/project_files.cpp
  scene.cpp
  shadow_memory.cpp
  signal_model.cpp
  stalls.cpp
  summary.cpp
  summary_report.cpp
  timeline.cpp
  wording.cpp
  work_list.cpp
  work_model.cpp
)
target_link_libraries(hsarr_analysis
  PUBLIC hsarr_format hsarr_replay_request nlohmann_json::nlohmann_json
  PRIVATE pugixml::pugixml ${DW_LIBRARY} ${ELF_LIBRARY} ${CMAKE_DL_LIBS})
