set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/format/trace.capnp.h ${generated}/format/trace.capnp.c++
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND ${CAPNP_TOOL} compile -o${CAPNP_GENERATOR}:${generated} format/trace.capnp
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS trace.capnp
  VERBATIM)

add_library(hsarr_schema STATIC ${generated}/format/trace.capnp.c++)
target_include_directories(hsarr_schema SYSTEM PUBLIC ${generated})
target_compile_definitions(hsarr_schema PUBLIC NDEBUG)
target_link_libraries(hsarr_schema PUBLIC capnp_libraries)
set_target_properties(hsarr_schema PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
add_dependencies(generated hsarr_schema)

# The part that the capture library takes into a program.
add_library(hsarr_events STATIC event.cpp journal.cpp)
target_link_libraries(hsarr_events PUBLIC hsarr_hsa hsarr_schema)

add_library(hsarr_format STATIC
  chunk_writer.cpp
  event_delta.cpp
  live_trace.cpp
  trace_reader.cpp
  trace_writer.cpp
  well_formed.cpp)
target_link_libraries(hsarr_format PUBLIC hsarr_events PRIVATE ${ZSTD_ARCHIVE})
