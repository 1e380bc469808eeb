#pragma once

#include <set>

#include "replay/survey.h"

namespace hsarr::replay {

// The memory that HIP's listener allocated for kernels' malloc in the recording, on its way to the replayed kernels
// and back. Their waves may ask in another order, so an allocation goes to whichever asks for its size.
class DeviceHeap {
 public:
  explicit DeviceHeap(const Survey& survey) : survey_(survey) {}

  // A null address stands for an allocation that failed. It is held back until the trace has said what it holds.
  void add(uint64_t address, uint64_t size);
  void advance_to(Event event);

  std::optional<uint64_t> lend(uint64_t size);  // Nothing if the trace has yet to allocate it.
  void take_back(uint64_t address) { out_.erase(address); }

  bool is_out(uint64_t address) const { return out_.contains(address); }  // No kernel has freed it yet.
  void forget(Range allocation);

 private:
  const Survey& survey_;
  std::optional<Range> newest_;
  std::multimap<uint64_t, uint64_t> ready_;  // By size, and then oldest first.
  std::set<uint64_t> out_;
};

}  // namespace hsarr::replay
