# A project of its own that uses an installed hsarr:
#   cmake -S samples/find_package -B build/sample -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/sample
cmake_minimum_required(VERSION 3.16)
project(list_and_replay CXX)

find_package(hsarr REQUIRED)
add_executable(list_and_replay list_and_replay.cpp)
target_link_libraries(list_and_replay PRIVATE hsarr::hsarr)
