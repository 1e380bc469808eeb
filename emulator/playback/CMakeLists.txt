add_library(hsarr_taping STATIC taping.cpp)
target_link_libraries(hsarr_taping PUBLIC hsarr_isa hsarr_base)

add_library(hsarr_playback STATIC crossings.cpp lineage.cpp player.cpp tape.cpp tape_memory.cpp thread_step.cpp
  turn_log.cpp)
target_link_libraries(hsarr_playback PUBLIC hsarr_taping)
