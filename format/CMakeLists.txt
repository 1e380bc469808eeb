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
add_library(hsarr_events STATIC
  agents.cpp
  bytes.cpp
  code_object.cpp
  destination.cpp
  event.cpp
  file.cpp
  functions.cpp
  hash_avx2.cpp
  image.cpp
  journal.cpp
  kernel_names.cpp
  packet.cpp
  range.cpp
  text.cpp
  value_types.cpp)
set_source_files_properties(hash_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-O3")
target_compile_definitions(hsarr_events PRIVATE MSGPACK_NO_BOOST)
target_include_directories(hsarr_events SYSTEM PRIVATE ${DEMANGLE_INCLUDE_DIR})
target_link_libraries(hsarr_events PUBLIC hsarr_schema hsa_headers PRIVATE fmt::fmt-header-only ${ELF_LIBRARY} ${IBERTY_ARCHIVE}
  Threads::Threads ${CMAKE_DL_LIBS})

add_library(hsarr_format STATIC
  chunk_writer.cpp
  event_delta.cpp
  idle_sightings.cpp
  live_trace.cpp
  trace_reader.cpp
  trace_state.cpp
  trace_writer.cpp
  visible_gpus.cpp
  well_formed.cpp)
target_link_libraries(hsarr_format PUBLIC hsarr_events fmt::fmt-header-only PRIVATE ${ZSTD_ARCHIVE})
