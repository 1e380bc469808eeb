// Compiled for AVX2, and so kept apart. xxHash can choose at run time by itself, but only in its shared library.

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace hsarr {

XXH128_hash_t hash_with_avx2(const void* bytes, size_t size) { return XXH3_128bits(bytes, size); }

uint64_t checksum_with_avx2(const void* bytes, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace hsarr
