#pragma once

// What one entry of a turn's log did for one thread.

#include "emulator/playback/crossings.h"
#include "emulator/playback/making.h"

namespace hsarr::isa {

struct ThreadStep {
  const TurnLog& log;
  Crossings& crossings;
  Cursor cursor;
  u64 workgroup;
  unsigned wave_size;
  u32 thread;

  Making of_register(const Spot& spot, const Registers& written) const;
  // Nothing if the access left another value than the spot's, or none.
  std::optional<Making> of_memory(const Spot& spot, const TurnLog::Reach& reach) const;
  Making of_address() const;  // Its inputs are the registers that give the address.
};

}  // namespace hsarr::isa
