add_subdirectory(isa)

# All that a launcher may know of the emulator: its settings and its report.
add_library(hsarr_emulator_interface STATIC settings.cpp)
