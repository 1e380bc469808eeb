#pragma once

// Follows, from one operation of a trace to the next, the bytes that a GPU may give otherwise than a replay does. All
// that a dispatch writes counts as coming from all that it read and ran.

#include <unordered_map>

#include "emulator/observers/accesses.h"
#include "format/trace_reader.h"

namespace hsarr::engine {

// What lies upstream of some bytes.
struct Sources {
  std::vector<isa::Inexact> operations;
  bool stale_vram = false;  // A kernel read bytes that nothing had written, and that the trace withholds.
};

class Upstream {
 public:
  using Accesses = std::unordered_map<uint64_t, isa::Accesses>;  // By operation.
  // Stands for the other ranks of a job. What they ran may reach any shared byte at any time.
  static constexpr uint64_t kPeers = UINT64_MAX;

  Upstream(const TraceReader& trace, const Accesses& accesses) : trace_(trace), accesses_(accesses) {}

  void take(Event event);

  // Of the bytes in which two blocks at this address differ. Nothing if one of those has no source.
  std::optional<Sources> of_difference(uint64_t address, ByteView one, ByteView other) const;

 private:
  struct Spread {
    isa::Inexact operation;
    RangeSet bytes;
  };

  void take_dispatch(const isa::Accesses& accesses);
  void let_peers_write();
  void take_copy(schema::Copy::Reader copy);
  void overwrite(Range range);

  const TraceReader& trace_;
  const Accesses& accesses_;
  std::map<std::string, Spread> spreads_;  // By the operation's name.
  RangeSet withheld_, from_withheld_;
  RangeSet shared_;
};

}  // namespace hsarr::engine
