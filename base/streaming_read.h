#pragma once

// Reading VRAM through the PCIe BAR. It is mapped write-combining, so each ordinary load is a trip across the bus, of
// about a microsecond. A streaming load (MOVNTDQA) brings its whole line of 64 bytes in one trip.

#include <smmintrin.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace hsarr {

// As memcpy, for any kind of memory. Loads each line that the source touches once, and nothing else.
__attribute__((target("sse4.1"))) inline void streaming_read(void* to, const void* from, size_t size) {
  constexpr size_t kLine = 64, kVectorsInLine = 4;
  auto* out = static_cast<uint8_t*>(to);
  size_t skipped = reinterpret_cast<uintptr_t>(from) % kLine;
  auto* line = reinterpret_cast<__m128i*>(reinterpret_cast<uintptr_t>(from) - skipped);
  _mm_mfence();  // Streaming loads are not ordered with other accesses.
  for (; size != 0; line += kVectorsInLine, skipped = 0) {
    const __m128i loaded[] = {_mm_stream_load_si128(line), _mm_stream_load_si128(line + 1),
                              _mm_stream_load_si128(line + 2), _mm_stream_load_si128(line + 3)};
    const size_t count = std::min(size, kLine - skipped);
    if (count == kLine) {
      std::memcpy(out, loaded, kLine);  // Plain stores, as the size is a constant.
    } else {
      std::memcpy(out, reinterpret_cast<const uint8_t*>(loaded) + skipped, count);
    }
    out += count;
    size -= count;
  }
}

}  // namespace hsarr
