add_library(hsarr_base STATIC bytes.cpp destination.cpp file.cpp hash_avx2.cpp lines.cpp range.cpp
  spilled_vector.cpp text.cpp)
set_source_files_properties(hash_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-O3")
target_include_directories(hsarr_base SYSTEM PRIVATE ${DEMANGLE_INCLUDE_DIR})
target_link_libraries(hsarr_base PUBLIC fmt::fmt-header-only PRIVATE ${IBERTY_ARCHIVE})

# Apart, since the capture library starts no process.
add_library(hsarr_process STATIC process.cpp)
target_link_libraries(hsarr_process PUBLIC hsarr_base Threads::Threads)
