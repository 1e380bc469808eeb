cmake_minimum_required(VERSION 3.25)
project(hsarr VERSION 0.1.0 DESCRIPTION "Record and replay for HSA (AMD ROCm) workloads" LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(HSARR_SAMPLES "Build the samples, which need GPU compilers" OFF)
option(HSARR_TESTS "Build the tests too, which also need GoogleTest" OFF)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(emulator)

if(HSARR_SAMPLES OR HSARR_TESTS)
  include(cmake/GpuPrograms.cmake)
  add_subdirectory(samples)
endif()
if(HSARR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
