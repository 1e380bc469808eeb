add_library(hsarr_hsa STATIC
  agents.cpp
  code_object.cpp
  functions.cpp
  image.cpp
  kernel_names.cpp
  packet.cpp
  value_types.cpp
  visible_gpus.cpp)
target_compile_definitions(hsarr_hsa PRIVATE MSGPACK_NO_BOOST)
target_link_libraries(hsarr_hsa PUBLIC hsarr_base hsa_headers PRIVATE ${ELF_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
