# The flags that the public API and the command line share.
add_library(hsarr_flags STATIC flag_values.cpp replay_flags.cpp)
target_link_libraries(hsarr_flags PUBLIC hsarr_engine)
target_compile_options(hsarr_flags PRIVATE -O0)  # Optimising CLI11 takes longer than all its runs together.

# libhsarr.so, behind the public headers. It exports their functions alone.
add_library(hsarr_library SHARED replay.cpp trace.cpp)
target_link_libraries(hsarr_library PRIVATE hsarr_flags)
target_link_options(hsarr_library PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
target_compile_features(hsarr_library INTERFACE cxx_std_17)
set_target_properties(hsarr_library PROPERTIES OUTPUT_NAME hsarr EXPORT_NAME hsarr INSTALL_RPATH $ORIGIN/hsarr
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
