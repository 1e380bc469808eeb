#pragma once

#include <random>

#include "base/bytes.h"

namespace hsarr::fuzz {

// What someone who knows the format does to a flat trace. A field becomes extreme, nearly right, or what another holds;
// or an event is dropped, repeated or moved.
Bytes forge(ByteView flat, std::mt19937_64& random);

}  // namespace hsarr::fuzz
