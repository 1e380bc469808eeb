#pragma once

#include <set>

#include "replay/runtime/context.h"

namespace hsarr::replay {

// The memory that HIP's listener allocated for kernels' malloc in the recording, on its way to the replayed kernels
// and back. Their waves may ask in another order, so an allocation goes to whichever asks for its size. Where that
// order would leave a wave waiting for memory that has gone or cannot come yet, it gets a stand-in of the replayer's.
class DeviceHeap {
 public:
  explicit DeviceHeap(Context& context) : context_(context) {}

  // A null address stands for an allocation that failed. An allocation is held back until the trace has stated its
  // contents.
  void add(uint64_t address, uint64_t size, Live pool);
  void advance_to(Event event);

  // Nothing if the trace has yet to allocate it, unless the wave `must_go_on`.
  std::optional<uint64_t> lend(uint64_t size, bool must_go_on);
  void take_back(uint64_t address);

  bool is_lent(uint64_t address) const { return lent_.contains(address); }
  void forget(Range allocation);

  bool has_stand_ins() const { return !stand_ins_.empty(); }
  void serialize(auto& archive) { archive(newest_, ready_, lent_, owed_); }  // While it has none.

 private:
  uint64_t make_stand_in(uint64_t size);

  Context& context_;
  std::optional<Range> newest_;
  Live pool_ = Live::none;                   // Of the newest.
  std::multimap<uint64_t, uint64_t> ready_;  // By size, and then oldest first.
  std::set<uint64_t> lent_;
  std::set<uint64_t> stand_ins_;
  std::map<uint64_t, int64_t> owed_;  // By size: allocations that went before a wave asked, less the stand-ins.
};

}  // namespace hsarr::replay
