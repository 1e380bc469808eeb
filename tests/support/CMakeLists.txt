add_library(test_support STATIC files.cpp process.cpp)
target_link_libraries(test_support PUBLIC nlohmann_json::nlohmann_json)
target_compile_options(test_support PRIVATE -O0)
target_compile_definitions(test_support PRIVATE
  HSARR_BUILD_DIR="${PROJECT_BINARY_DIR}" HSARR_SOURCE_DIR="${PROJECT_SOURCE_DIR}" HSARR_CACHE_DIR="${HSARR_CACHE_DIR}")

hsarr_test(support_test SOURCES process_test.cpp LIBRARIES test_support)
