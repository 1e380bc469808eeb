#pragma once

// Sharing VRAM and signals with the other replayers, through the calls that any program would use.

#include "replay/job/peers.h"
#include "replay/memory/rebuilt_memory.h"
#include "replay/runtime/signals.h"

namespace hsarr::replay {

class SharedObjects {
 public:
  SharedObjects(Context& context, const Shares& shares, Peers& peers, RebuiltMemory& memory, Signals& signals)
      : context_(context), shares_(shares), peers_(peers), memory_(memory), signals_(signals) {}

  void attach(const Share& share, Range allocation);
  void share();  // For a `sharing` event.

  // These list what Request::lists_shared_uses asks for.
  void finished(const ScheduledOperation& operation);
  void host_wrote(Range range);

 private:
  void offer(const Share& share);
  void take(const Share& share);
  void list(uint64_t operation, uint64_t event, Range range, bool writes);

  Context& context_;
  Runtime& runtime_ = context_.runtime;
  const Shares& shares_;
  Peers& peers_;
  RebuiltMemory& memory_;
  Signals& signals_;
};

}  // namespace hsarr::replay
