# Other people's software, as Debian packages it.

# scripts/test --full makes the packages first.
hsarr_test(portable_test SOURCES portable_test.cpp LIBRARIES test_support)
target_compile_definitions(portable_test PRIVATE
  HSARR_TARBALL="hsarr-${PROJECT_VERSION}-linux-x86_64" HSARR_DEB="hsarr_${PROJECT_VERSION}_amd64.deb")
