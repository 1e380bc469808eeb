add_library(hsarr_observers STATIC
  accesses.cpp allocations.cpp answers.cpp awaited_values.cpp barriers.cpp bounds.cpp checker.cpp counters.cpp
  dependence.cpp pointers.cpp polling.cpp races.cpp shared_accesses.cpp special_values.cpp unknown_bytes.cpp
  unwritten.cpp unwritten_memory.cpp waits.cpp wave_order.cpp)
target_link_libraries(hsarr_observers PUBLIC hsarr_isa hsarr_base)
