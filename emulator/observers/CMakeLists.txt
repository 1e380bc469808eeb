add_library(hsarr_observers STATIC accesses.cpp nans.cpp)
target_link_libraries(hsarr_observers PUBLIC hsarr_isa)
