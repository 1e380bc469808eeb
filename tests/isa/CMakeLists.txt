add_library(isa_machine STATIC machine.cpp)
target_link_libraries(isa_machine PUBLIC hsarr_isa test_support)

hsarr_test(isa_test SOURCES cases.cpp operations_test.cpp LIBRARIES isa_machine)
