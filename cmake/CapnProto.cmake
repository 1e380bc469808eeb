# Cap'n Proto's compiler, and the target capnp_libraries.

option(HSARR_STATIC_CAPNP "Link Cap'n Proto statically into shared libraries too, which Debian's does not allow" OFF)

find_program(CAPNP_TOOL capnp REQUIRED)
find_program(CAPNP_GENERATOR capnpc-c++ REQUIRED)
find_path(CAPNP_INCLUDE_DIRECTORY capnp/message.h REQUIRED)
add_library(capnp_libraries INTERFACE)
target_include_directories(capnp_libraries SYSTEM INTERFACE ${CAPNP_INCLUDE_DIRECTORY})
target_compile_options(capnp_libraries INTERFACE
  $<$<CXX_COMPILER_ID:Clang>:--include=${PROJECT_SOURCE_DIR}/cmake/kj_with_clang.h>)

set(for_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
# The copy of libkj is found only by a library that names it itself.
target_link_options(capnp_libraries INTERFACE $<$<NOT:${for_program}>:LINKER:--no-as-needed>)

foreach(name capnp kj)
  find_library(${name}_archive lib${name}.a REQUIRED)
  if(HSARR_STATIC_CAPNP)
    target_link_libraries(capnp_libraries INTERFACE ${${name}_archive})
    continue()
  endif()
  # Shared libraries use a copy in lib/hsarr, so that a build records in containers and on nodes that lack it.
  find_library(${name}_shared ${name} REQUIRED)
  file(REAL_PATH ${${name}_shared} original)
  file(COPY ${original} DESTINATION ${HSARR_PRIVATE_DIR})
  install(FILES ${original} DESTINATION lib/hsarr)
  cmake_path(GET original FILENAME copy)
  target_link_libraries(capnp_libraries INTERFACE
    $<IF:${for_program},${${name}_archive},${HSARR_PRIVATE_DIR}/${copy}>)
endforeach()
