#include "engine/replay/upstream.h"

namespace hsarr::engine {
namespace {

bool reads_any(const isa::Accesses& accesses, const RangeSet& bytes) {
  const auto overlaps = [&](isa::AddressRange read) { return bytes.overlaps(Range::of(read.address, read.size)); };
  return !bytes.empty() &&
         (std::ranges::any_of(accesses.reads, overlaps) || std::ranges::any_of(accesses.atomic_reads, overlaps));
}

void mark_writes(const isa::Accesses& accesses, RangeSet& bytes, bool are_affected) {
  for (const auto* writes : {&accesses.writes, &accesses.atomic_writes}) {
    for (const auto [address, size] : *writes) {
      are_affected ? bytes.add(Range::of(address, size)) : bytes.remove(Range::of(address, size));
    }
  }
}

void follow_copy(RangeSet& bytes, Range from, Range to) {
  const std::vector<Range> parts = bytes.within(from);
  bytes.remove(to);
  for (const Range part : parts) bytes.add(Range::of(to.begin + (part.begin - from.begin), part.size()));
}

}  // namespace

void Upstream::take(Event event) {
  if (event.isPacket()) {
    if (const auto found = accesses_.find(event.getPacket().getOperation()); found != accesses_.end()) {
      take_dispatch(found->second);
    }
  } else if (event.isCopy()) {
    take_copy(event.getCopy());
  } else if (event.isAllocate() && event.getAllocate().getKind() == schema::Allocation::Kind::DEVICE) {
    overwrite(Range::of(event.getAllocate().getAddress(), event.getAllocate().getSize()));
  } else if (event.isWrite() && !has_unknown_writer(event.getWrite()) && !event.getWrite().hasMask()) {
    const auto data = event.getWrite().getData();
    const Range range = Range::of(event.getWrite().getAddress(), data.getSize());
    overwrite(range);
    if (!trace_.has(data)) withheld_.add(range);
  } else if (event.isSharing()) {
    shared_.add(Range::of(event.getSharing().getLocal(), event.getSharing().getSize()));
  }
  if (!event.isNone() && !shared_.empty()) let_peers_write();
}

void Upstream::let_peers_write() {
  const auto peers = accesses_.find(kPeers);
  if (peers == accesses_.end()) return;
  for (const isa::Inexact& inexact : peers->second.inexact) {
    Spread& spread = spreads_[inexact.operation];
    spread.operation = inexact;
    for (const Range range : shared_.within()) spread.bytes.add(range);
  }
}

void Upstream::take_dispatch(const isa::Accesses& accesses) {
  for (const isa::Inexact& inexact : accesses.inexact) spreads_[inexact.operation].operation = inexact;
  for (auto& [name, spread] : spreads_) {
    const bool ran_it = std::ranges::count(accesses.inexact, spread.operation) != 0;
    mark_writes(accesses, spread.bytes, ran_it || reads_any(accesses, spread.bytes));
  }
  // A kernel that reads what it also writes may have written it first, but that cannot be told here.
  mark_writes(accesses, from_withheld_, reads_any(accesses, withheld_) || reads_any(accesses, from_withheld_));
  mark_writes(accesses, withheld_, false);
}

void Upstream::take_copy(schema::Copy::Reader copy) {
  if (copy.getKind() == schema::Copy::Kind::PREFETCH || is_indirect(copy)) return;
  const std::vector<Range> from = rows_of(copy, copy.getSource()), to = rows_of(copy, copy.getDestination());
  for (size_t row = 0; row < to.size(); ++row) {
    const Range source = copy.getKind() == schema::Copy::Kind::FILL ? Range() : from[row];
    for (auto& [name, spread] : spreads_) follow_copy(spread.bytes, source, to[row]);
    follow_copy(withheld_, source, to[row]);
    follow_copy(from_withheld_, source, to[row]);
  }
}

void Upstream::overwrite(Range range) {
  for (auto& [name, spread] : spreads_) spread.bytes.remove(range);
  withheld_.remove(range);
  from_withheld_.remove(range);
}

std::optional<Sources> Upstream::of_difference(uint64_t address, ByteView one, ByteView other) const {
  const Range block = Range::of(address, one.size());
  const auto differs = [&](Range part) {
    const size_t offset = part.begin - address;
    return !std::ranges::equal(one.subspan(offset, part.size()), other.subspan(offset, part.size()));
  };
  RangeSet without_source;
  without_source.add(block);
  const auto accounts_for_some = [&](const RangeSet& bytes) {
    const std::vector<Range> parts = bytes.within(block);
    for (const Range part : parts) without_source.remove(part);
    return std::ranges::any_of(parts, differs);
  };
  Sources sources{.stale_vram = accounts_for_some(from_withheld_)};
  for (const auto& [name, spread] : spreads_) {
    if (accounts_for_some(spread.bytes)) sources.operations.push_back(spread.operation);
  }
  return std::ranges::any_of(without_source.within(), differs) ? std::nullopt : std::optional(sources);
}

}  // namespace hsarr::engine
