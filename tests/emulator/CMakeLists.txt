# Clang 22 warns of LDS in a callable copy of a kernel, which nothing calls.
hsarr_code_object(emulator_kernels SOURCE kernels.cl GPUS ${HSARR_GPUS} OPTIONS -w)
hsarr_code_object(odd_symbols SOURCE odd_symbols.cl)
hsarr_code_object(static_relocations SOURCE odd_symbols.cl OPTIONS -Wl,--emit-relocs)

# Uses the real ROCr, so CTest starts it through `hsarr emulate`.
set(CMAKE_CROSSCOMPILING_EMULATOR ${HSARR_BIN_DIR}/hsarr emulate --)
hsarr_test(driver_test
  SOURCES coherence_test.cpp loadable_test.cpp machine.cpp memory_test.cpp queues_test.cpp sysfs_test.cpp
  LIBRARIES hsarr_emulator_interface hsarr_replay_vetting drm_headers hsa_headers test_support
    ${HSARR_ROCR_LIBRARY} ${CMAKE_DL_LIBS})
unset(CMAKE_CROSSCOMPILING_EMULATOR)
add_dependencies(driver_test emulator_kernels odd_symbols static_relocations hsarr hsarr-emulator)

hsarr_test(launcher_test SOURCES launcher_test.cpp LIBRARIES hsarr_engine test_support)
add_dependencies(launcher_test driver_test faulty_use_after_free)
