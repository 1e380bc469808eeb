# libhsarr.so, behind the public headers. It exports their functions alone.
add_library(hsarr_library SHARED replay.cpp trace.cpp)
# Debian's static Cap'n Proto cannot go into a shared library, so the shared one comes first.
find_library(CAPNP_LIBRARY capnp REQUIRED)
find_library(KJ_LIBRARY kj REQUIRED)
target_link_libraries(hsarr_library PRIVATE ${CAPNP_LIBRARY} ${KJ_LIBRARY} -Wl,--as-needed hsarr_tools)
target_link_options(hsarr_library PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined LINKER:--no-as-needed)
target_compile_features(hsarr_library INTERFACE cxx_std_17)
set_target_properties(hsarr_library PROPERTIES OUTPUT_NAME hsarr EXPORT_NAME hsarr
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
