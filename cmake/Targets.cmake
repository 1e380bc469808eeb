# The build tree has the layout of an installation, so the program finds its libraries the same way in both.
set(HSARR_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(HSARR_PRIVATE_DIR ${PROJECT_BINARY_DIR}/lib/hsarr)

# A library that is loaded into someone else's process. It exports only what is marked visible and carries its own
# C++ runtime, so that it cannot clash with the program's.
function(hsarr_injected_library name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${HSARR_PRIVATE_DIR})
  file(CONFIGURE OUTPUT ${name}.map CONTENT "{ local: _Z*; };\n")
  # The sanitizer must see the calls that guard static variables.
  target_link_options(${name} PRIVATE $<$<NOT:$<BOOL:${HSARR_SANITIZE_THREADS}>>:-static-libstdc++>
    LINKER:--exclude-libs,ALL LINKER:--no-undefined LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
endfunction()

# One of hsarr's own programs that loads a ROCr. It leaves the choice of a shared C++ runtime to that ROCr.
function(hsarr_runtime_host name)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HSARR_PRIVATE_DIR})
  target_link_options(${name} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
endfunction()

# Each target that generates source files is a dependency of this one, which is all that the linter has to build.
add_custom_target(generated)
