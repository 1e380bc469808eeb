#include "base/bytes.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace hsarr {

XXH128_hash_t hash_with_avx2(const void* bytes, size_t size);
uint64_t checksum_with_avx2(const void* bytes, size_t size, uint64_t seed);

Hash hash_of(ByteView bytes) {
  if (all_zero(bytes)) return {};
  const XXH128_hash_t hash =
      (__builtin_cpu_supports("avx2") ? hash_with_avx2 : XXH3_128bits)(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

uint64_t checksum_of(ByteView bytes, uint64_t seed) {
  return (__builtin_cpu_supports("avx2") ? checksum_with_avx2 : XXH3_64bits_withSeed)(bytes.data(), bytes.size(), seed);
}

}  // namespace hsarr
