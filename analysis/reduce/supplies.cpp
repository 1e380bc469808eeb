#include "analysis/reduce/supplies.h"

namespace hsarr::analysis {

std::optional<HostStores> host_stores(TraceReader& trace, schema::Write::Reader write, uint64_t number,
                                      const Supplies& supplies) {
  if (!has_unknown_writer(write)) return HostStores{trace.read(write.getData()), trace.read(write.getMask())};
  return supplied_stores(trace, write, number, supplies);
}

std::optional<HostStores> supplied_stores(TraceReader& trace, schema::Write::Reader write, uint64_t number,
                                          const Supplies& supplies) {
  const auto supplied = supplies.find(number);
  if (supplied == supplies.end()) return std::nullopt;

  const Bytes recorded = trace.read(write.getData());
  HostStores stores{Bytes(recorded.size()), Bytes(align_up(recorded.size(), 8) / 8)};
  for (const Range range : supplied->second.within(Range::of(write.getAddress(), recorded.size()))) {
    for (uint64_t at = range.begin - write.getAddress(); at < range.end - write.getAddress(); ++at) {
      stores.bytes[at] = recorded[at];
      stores.mask[at / 8] |= 1U << at % 8;
    }
  }
  return stores;
}

}  // namespace hsarr::analysis
