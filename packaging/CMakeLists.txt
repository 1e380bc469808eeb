# What `cmake --install` and CPack install. The program finds lib/hsarr from bin, so these two names are fixed, and an
# installation can be moved.

include(CMakePackageConfigHelpers)

add_executable(describe describe.cpp)
target_link_libraries(describe PRIVATE hsarr_commands)
add_custom_command(OUTPUT hsarr.1.gz completion.bash
  COMMAND describe man ${CMAKE_CURRENT_SOURCE_DIR}/hsarr.1 hsarr.1
  COMMAND gzip -9 --no-name --force hsarr.1
  COMMAND describe bash ${CMAKE_CURRENT_SOURCE_DIR}/completion.bash completion.bash
  DEPENDS describe ${CMAKE_CURRENT_SOURCE_DIR}/hsarr.1 ${CMAKE_CURRENT_SOURCE_DIR}/completion.bash
  VERBATIM)
add_custom_target(manual ALL DEPENDS hsarr.1.gz completion.bash)

# The extension for VS Code, which is a zip file.
configure_file(vscode/package.json extension/package.json @ONLY)
configure_file(vscode/extension.js extension/extension.js COPYONLY)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/hsarr)
set(extension ${PROJECT_BINARY_DIR}/share/hsarr/hsarr.vsix)
add_custom_command(OUTPUT ${extension} COMMAND ${CMAKE_COMMAND} -E tar cf ${extension} --format=zip extension
  DEPENDS vscode/package.json vscode/extension.js VERBATIM)
add_custom_target(extension ALL DEPENDS ${extension})
add_dependencies(hsarr extension)
install(FILES ${extension} DESTINATION share/hsarr)

install(TARGETS hsarr DESTINATION bin)
install(TARGETS hsarr-capture hsarr-emulator hsarr-preload hsarr-replayer hsarr-self-test DESTINATION lib/hsarr)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hsarr.1.gz DESTINATION share/man/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/completion.bash DESTINATION share/bash-completion/completions RENAME hsarr)
install(FILES ../LICENSE DESTINATION share/doc/hsarr RENAME copyright)
install(FILES ../CHANGELOG.md DESTINATION share/doc/hsarr)
install(DIRECTORY ../docs/ DESTINATION share/doc/hsarr)

install(TARGETS hsarr_library EXPORT hsarr DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY ../include/hsarr DESTINATION include)
install(EXPORT hsarr NAMESPACE hsarr:: FILE hsarrConfig.cmake DESTINATION lib/cmake/hsarr)
write_basic_package_version_file(hsarrConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hsarrConfigVersion.cmake DESTINATION lib/cmake/hsarr)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME hsarr-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The hsarr project")
set(CPACK_PACKAGE_DESCRIPTION
  "Records what a program asks of the HSA runtime into one file, and replays that\nfile without the program, on an AMD GPU or on a built-in emulator.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libhsa-runtime64-1 | hsa-rocr")  # Debian's name, and AMD's.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libamd-comgr2 | comgr")
include(CPack)
