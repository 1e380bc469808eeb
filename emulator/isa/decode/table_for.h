#pragma once

#include <mutex>

#include "hsa/targets.h"

namespace hsarr::isa {

// A GPU's table of this kind, made on first use. Never destroyed, since a queue may still be running when the process
// exits.
template <typename Table>
const Table& table_for(Processor gpu) {
  static std::array<std::once_flag, kEmulatedTargets.size()> built;
  static std::array<const Table*, kEmulatedTargets.size()> tables;
  const auto index = static_cast<size_t>(gpu);
  std::call_once(built.at(index), [&] { tables[index] = new Table(gpu); });
  return *tables[index];
}

}  // namespace hsarr::isa
