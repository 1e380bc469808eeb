#include "format/bytes.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace hsarr {

Hash hash_of(ByteView bytes) {
  if (all_zero(bytes)) return {};
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

uint64_t checksum_of(ByteView bytes, uint64_t seed) { return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed); }

}  // namespace hsarr
