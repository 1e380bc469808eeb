#include "replay/messages.h"

#include "base/wire.h"

namespace hsarr {

template std::string encode(const replay::Command&);
template void decode(std::string, replay::Command&);
template std::string encode(const replay::Answer&);
template void decode(std::string, replay::Answer&);

}  // namespace hsarr
