add_library(hsarr_isa STATIC
  code.cpp decode.cpp decode_vector.cpp dispatch.cpp gang.cpp inspect.cpp kernel.cpp memory.cpp nans.cpp
  opcodes.cpp operation.cpp pattern.cpp simd.cpp threads.cpp turn.cpp vector_file.cpp workgroup.cpp
  ops/atomics.cpp ops/buffer.cpp ops/buffer_format.cpp ops/compare.cpp ops/control.cpp ops/convert.cpp
  ops/cross_lane.cpp ops/flat.cpp ops/float.cpp ops/float8.cpp ops/image.cpp ops/integer.cpp ops/lds.cpp
  ops/matrix.cpp ops/move.cpp ops/packed.cpp ops/pattern_move.cpp ops/sample.cpp ops/scalar.cpp
  ops/scalar_memory.cpp ops/texel.cpp ops/transfer.cpp ops/vector_alu.cpp ops/wave_sync.cpp)
target_link_libraries(hsarr_isa PUBLIC Threads::Threads)

# A multiplication and an addition are never fused unless the operation says so, or results would depend on the host.
# The other flags let loops over lanes vectorise; they change no result.
target_compile_options(hsarr_isa PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
