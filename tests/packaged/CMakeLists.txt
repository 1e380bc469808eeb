# Other people's software, as Debian packages it.

# scripts/test --full makes the packages first.
hsarr_test(portable_test SOURCES portable_test.cpp LIBRARIES test_support)
target_compile_definitions(portable_test PRIVATE
  HSARR_TARBALL="hsarr-${PROJECT_VERSION}-linux-x86_64" HSARR_DEB="hsarr_${PROJECT_VERSION}_amd64.deb")

add_executable(exact_gemms exact_gemms.cpp)
target_link_libraries(exact_gemms PRIVATE ${CMAKE_DL_LIBS})
hsarr_test(packaged_libraries_test SOURCES ggml_test.cpp opencl_test.cpp rocblas_test.cpp rocfft_test.cpp
  LIBRARIES test_support)
target_compile_definitions(packaged_libraries_test PRIVATE HSARR_CACHE_DIR="${HSARR_CACHE_DIR}")
add_dependencies(packaged_libraries_test exact_gemms hsarr hsarr-emulator)

foreach(subject gcc llama newest_runtime rccl smi)
  hsarr_test(${subject}_test SOURCES ${subject}_test.cpp LIBRARIES test_support)
  add_dependencies(${subject}_test hsarr)
endforeach()
