add_library(hsarr_isa STATIC
  launch.cpp simd.cpp
  decode/dataflow.cpp
  decode/decode.cpp decode/decoder.cpp decode/decoder_vector.cpp decode/gfx9.cpp decode/gfx10.cpp decode/gfx11.cpp
  decode/gfx12.cpp  decode/inspect.cpp decode/opcodes.cpp decode/register_range.cpp decode/semantics.cpp
  registers/pattern.cpp registers/vector_file.cpp
  execute/addresses.cpp
  execute/code.cpp execute/convoy.cpp execute/dispatch.cpp execute/gang.cpp execute/inexact.cpp execute/kernel.cpp
  execute/ledger.cpp execute/memory_view.cpp execute/observer.cpp execute/thread_ids.cpp execute/threads.cpp
  execute/turn.cpp execute/wait_detector.cpp execute/workgroup.cpp execute/workgroup_image.cpp
  ops/scalar/barrier.cpp ops/scalar/control.cpp ops/scalar/scalar.cpp ops/scalar/scalar_float.cpp ops/scalar/wave_sync.cpp
  ops/vector/compare.cpp ops/vector/convert.cpp ops/vector/cross_lane.cpp ops/vector/float.cpp ops/vector/float8.cpp
  ops/vector/integer.cpp ops/vector/interpolate.cpp ops/vector/packed.cpp ops/vector/scaled_convert.cpp
  ops/vector/vector_alu.cpp
  ops/matrix/accumulate.cpp ops/matrix/dot.cpp ops/matrix/matrix.cpp ops/matrix/multiply.cpp
  ops/memory/atomics.cpp ops/memory/buffer.cpp ops/memory/flat.cpp ops/memory/lds.cpp
  ops/memory/move.cpp ops/memory/pattern_move.cpp ops/memory/scalar_memory.cpp ops/memory/transfer.cpp
  ops/memory/transpose.cpp
  ops/image/buffer_format.cpp ops/image/image.cpp ops/image/sample.cpp ops/image/texel.cpp)
target_link_libraries(hsarr_isa PUBLIC Threads::Threads)

# A multiplication and an addition are never fused unless the operation says so, or results would depend on the host.
# The other flags let loops over lanes vectorise; they change no result.
target_compile_options(hsarr_isa PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
# GCC would copy a wave's registers with a string instruction, which is slow to start.
target_compile_options(hsarr_isa PRIVATE $<$<CXX_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)
