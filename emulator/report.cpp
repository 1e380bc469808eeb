#include "emulator/report.h"

#include "base/wire.h"

namespace hsarr {

template std::string encode(const emulator::Record&);
template void decode(std::string, emulator::Record&);
template std::string encode(const emulator::Settings&);
template void decode(std::string, emulator::Settings&);

}  // namespace hsarr
