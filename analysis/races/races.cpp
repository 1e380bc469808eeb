#include "analysis/races/races.h"

#include <fmt/core.h>

#include <set>

#include "analysis/decode/packets.h"
#include "analysis/order/work_model.h"
#include "analysis/races/shadow_memory.h"
#include "analysis/walk.h"
#include "analysis/wording.h"
#include "format/idle_sightings.h"
#include "format/kernel_names.h"

namespace hsarr::analysis {
namespace {

using PartyId = ShadowMemory::Party;

constexpr PartyId kHostParty = 0;
constexpr PartyId kAnyParty = SIZE_MAX;   // Whoever waits on a signal that a kernel changes.
constexpr size_t kNearbyHandshakes = 64;  // How far to look, each way, for one that excuses a pair.

RangeSet set_of(const std::vector<Range>& ranges) {
  RangeSet set;
  for (const Range range : ranges) set.add(range);
  return set;
}

std::vector<Range> without(const std::vector<Range>& ranges, const RangeSet& removed) {
  if (removed.empty()) return ranges;
  RangeSet rest = set_of(ranges);
  for (const Range range : removed.within()) rest.remove(range);
  return rest.within();
}

// What a kernel with no fence both reads and writes atomically: sums, tickets and the like, which order nothing.
RangeSet counters_of(const KernelAccesses& accesses) {
  RangeSet counters = accesses.fenced ? RangeSet() : set_of(accesses.atomic_writes);
  for (const Range range : without(counters.within(), set_of(accesses.atomic_reads))) counters.remove(range);
  return counters;
}

// Takes the operations in an order that they could have run in, and checks each against a shadow of memory.
class RaceFinder {
 public:
  RaceFinder(TraceReader& trace, const SeenAccesses& seen) : trace_(trace), seen_(seen) {
    for (const auto [event, address, size] : seen.host_stores) supplied_[event].push_back(Range::of(address, size));
    for (const auto& [operation, accesses] : seen.kernels) {
      for (const Range range : counters_of(accesses).within()) all_counters_.add(range);
    }
  }

  std::vector<replay::Failure> find() && {
    const std::unordered_set<uint64_t> idle = idle_sightings(trace_);

    walk(trace_, state_, [&](Event event) {
      take(event);
      if (!idle.contains(state_.events())) model_.apply(event);
    });
    std::vector<replay::Failure> races;
    for (const Suspect& suspect : suspects_) {
      if (!is_excused(suspect)) races.push_back(finding_for(suspect));
    }
    return races;
  }

 private:
  struct Party {
    uint64_t event = 0;
    uint64_t operation = 0;
    std::optional<uint64_t> dispatch;
    const std::string* kernel = nullptr;
    uint64_t place = 0;
    PlaceSet earlier;
    RangeSet counters;
    bool fenced = false;
  };
  struct Submitted {
    PartyId party = kHostParty;
    KernelAccesses copied;
  };
  // One party atomically read what the other wrote, which is how a flag orders plain accesses.
  struct Handshake {
    PartyId releaser, acquirer;
  };
  struct Suspect {
    ShadowMemory::Conflict first;
    PartyId later = kHostParty;
    bool later_wrote = false;
    uint64_t event = 0;
    uint64_t bytes = 0;
    std::string where;
    std::optional<uint64_t> buffer;
    size_t handshakes = 0;  // So far.
  };

  void take(Event event) {
    if (state_.is_dispatch(event)) {
      const std::string name = state_.kernel_name(kernel_object_of(event.getPacket()));
      submit({state_.events(), event.getPacket().getOperation(), state_.dispatches(), &*kernels_.insert(name).first});
    } else if (event.isCopy()) {
      take_copy(event.getCopy());
    } else if (event.isWrite()) {
      take_write(event);
    } else if (event.isAllocate()) {
      const Range range = Range::of(event.getAllocate().getAddress(), event.getAllocate().getSize());
      plain_.forget(range);
      atomic_.forget(range);
      counted_.forget(range);
      hostcall_buffers_.remove(range);
    } else if (const Buffer* buffer =
                   event.isHostcallBuffer() ? state_.buffer_at(event.getHostcallBuffer()) : nullptr) {
      hostcall_buffers_.add(buffer->range);
    }
  }

  KernelAccesses& submit(Party party) {
    Submitted& submitted = submitted_[party.operation] = {parties_.size()};
    parties_.push_back(std::move(party));
    return submitted.copied;
  }

  void take_copy(schema::Copy::Reader copy) {
    if (copy.getKind() == schema::Copy::Kind::PREFETCH || cancelled_.contains(copy.getOperation())) return;
    KernelAccesses& accesses = submit({state_.events(), copy.getOperation()});
    accesses.writes = rows_of(copy, copy.getDestination());
    if (copy.getKind() != schema::Copy::Kind::FILL) accesses.reads = rows_of(copy, copy.getSource());
    if (copy.getKind() == schema::Copy::Kind::SWAP) accesses.writes.push_back(span_of(copy, copy.getSource()));
    // Of an indirect side, only the read of its pointer is known.
    if (copy.getDestination().getIndirect()) accesses.reads.push_back(std::exchange(accesses.writes, {}).front());
  }

  void take_write(Event event) {
    const auto write = event.getWrite();
    if (write.getWriter() == schema::Write::Writer::SNAPSHOT) return;
    parties_[kHostParty] = {.event = state_.events(), .earlier = model_.known_to(event.getThread())};
    for (const Range range : has_unknown_writer(write) ? supplied_[state_.events()] : stored_ranges(write)) {
      store(kHostParty, range);
    }
  }

  std::vector<Range> stored_ranges(schema::Write::Reader write) {
    const Range all = Range::of(write.getAddress(), write.getData().getSize());
    const Bytes mask = read_mask(trace_, write);
    if (mask.empty()) return {all};
    std::vector<Range> ranges;
    for (uint64_t address = all.begin; address < all.end; ++address) {
      if (!mask_has(mask, address - all.begin)) continue;
      if (ranges.empty() || ranges.back().end != address) ranges.push_back({address, address});
      ++ranges.back().end;
    }
    return ranges;
  }

  void start(const WorkModel::Operation& operation) {
    const auto node = submitted_.extract(operation.number);
    if (!node) return;
    const PartyId party = node.mapped().party;
    parties_[party].place = operation.place;
    parties_[party].earlier = operation.earlier;
    const auto ran = seen_.kernels.find(operation.number);
    const KernelAccesses& accesses = ran == seen_.kernels.end() ? node.mapped().copied : ran->second;
    parties_[party].fenced = accesses.fenced;
    const RangeSet& counters = parties_[party].counters = counters_of(accesses);
    // A loop of compare-and-swap starts with a plain load.
    for (const Range range : without(accesses.reads, counters)) load(party, range);
    for (const Range range : counters.within()) count(party, range);
    for (const Range range : accesses.writes) store(party, range);
    for (const Range range : accesses.atomic_reads) access_atomically(party, range, false);
    for (const Range range : accesses.atomic_writes) access_atomically(party, range, true);
    if (std::ranges::any_of(without(accesses.atomic_writes, counters),
                            [&](Range range) { return host_may_poll(range); })) {
      handshakes_.push_back({party, kHostParty});
    }
    if (changes_signal(accesses)) handshakes_.push_back({party, kAnyParty});
  }

  // The trace does not show the host's loads.
  bool host_may_poll(Range range) const {
    const Buffer* buffer = state_.buffer_at(range.begin);
    return buffer && buffer->kind != schema::Allocation::Kind::DEVICE && !hostcall_buffers_.overlaps(range);
  }

  // A replay's signals lie outside the trace's buffers. A kernel that makes host calls is taken to ring only their
  // doorbell.
  bool changes_signal(const KernelAccesses& accesses) const {
    const auto is_hostcall = [&](Range range) { return hostcall_buffers_.overlaps(range); };
    const auto is_signal = [&](Range range) {
      return range.size() <= sizeof(int64_t) && !state_.buffer_at(range.begin);
    };
    return std::ranges::none_of(accesses.atomic_writes, is_hostcall) &&
           (std::ranges::any_of(accesses.atomic_writes, is_signal) || std::ranges::any_of(accesses.writes, is_signal));
  }

  // The host's stores precede whatever starts after them.
  std::vector<ShadowMemory::Conflict> conflicts(ShadowMemory& shadow, PartyId party, Range range, bool writes) {
    if (hostcall_buffers_.overlaps(range)) return {};
    return shadow.access(party, range, writes, [&](PartyId other) {
      return other == kHostParty || parties_[party].earlier.contains(parties_[other].place);
    });
  }

  // Any store may set a flag: on most GPUs an atomic one is the same instruction as a plain one.
  void store(PartyId party, Range range) {
    access(party, range, true);
    access_atomically(party, range, true);
  }

  void load(PartyId party, Range range) {
    access(party, range, false);
    for (const Range counter : all_counters_.within(range)) {
      for (const auto& conflict : conflicts(counted_, party, counter, false)) suspect(conflict, party, false);
    }
  }

  // Counting races with plain accesses of both kinds, but not with other counting.
  void count(PartyId party, Range range) {
    access(party, range, false);
    for (const auto& conflict : conflicts(counted_, party, range, true)) {
      if (!conflict.earlier_wrote) suspect(conflict, party, true);
    }
  }

  void access(PartyId party, Range range, bool writes) {
    for (const auto& conflict : conflicts(plain_, party, range, writes)) suspect(conflict, party, writes);
  }

  void suspect(const ShadowMemory::Conflict& conflict, PartyId party, bool writes) {
    const auto [entry, is_new] = suspect_of_pair_.try_emplace({conflict.earlier, party}, suspects_.size());
    if (is_new) {
      const Buffer* buffer = state_.buffer_at(conflict.range.begin);
      suspects_.push_back({conflict, party, writes, parties_[party].event, 0, state_.describe(conflict.range.begin),
                           buffer ? std::optional(buffer->range.begin) : std::nullopt, handshakes_.size()});
    }
    Suspect& pair = suspects_[entry->second];
    if (pair.later_wrote == writes) pair.bytes += conflict.range.size();
  }

  void access_atomically(PartyId party, Range range, bool writes) {
    for (const ShadowMemory::Conflict& conflict : conflicts(atomic_, party, range, writes)) {
      if (writes && conflict.earlier_wrote) continue;
      const Handshake handshake = writes ? Handshake{party, conflict.earlier} : Handshake{conflict.earlier, party};
      const bool only_counts = parties_[handshake.acquirer].counters.overlaps(conflict.range) &&
                               handshake.releaser != kHostParty && !parties_[handshake.releaser].fenced;
      if (only_counts) continue;
      if (shaken_.emplace(handshake.releaser, handshake.acquirer).second) handshakes_.push_back(handshake);
    }
  }

  bool is_at_or_before(PartyId first, PartyId second) const {
    return first == second ||
           (first != kHostParty && second != kHostParty && parties_[second].earlier.contains(parties_[first].place));
  }

  bool orders(Handshake handshake, PartyId first, PartyId second) const {
    if (!is_at_or_before(first, handshake.releaser)) return false;
    if (handshake.acquirer == kAnyParty) return true;
    const bool submitted_later = handshake.acquirer == kHostParty && second > handshake.releaser;
    return submitted_later || is_at_or_before(handshake.acquirer, second);
  }

  bool is_excused(const Suspect& suspect) const {
    const size_t from = suspect.handshakes - std::min(suspect.handshakes, kNearbyHandshakes);
    const size_t to = std::min(handshakes_.size(), suspect.handshakes + kNearbyHandshakes);
    return std::any_of(handshakes_.begin() + from, handshakes_.begin() + to, [&](Handshake handshake) {
      return orders(handshake, suspect.first.earlier, suspect.later) ||
             orders(handshake, suspect.later, suspect.first.earlier);
    });
  }

  static std::string deed(const Party& party, bool wrote, Range range) {
    const char* verb = party.counters.overlaps(range) ? "atomically changes" : wrote ? "writes" : "reads";
    if (party.dispatch) return fmt::format("dispatch {} ({}) {}", *party.dispatch, shown_name(*party.kernel), verb);
    return fmt::format(fmt::runtime(party.operation != 0 ? "the copy of event {} {}" : "the host (event {}) {}"),
                       party.event, verb);
  }

  replay::Failure finding_for(const Suspect& suspect) const {
    const Party& earlier = parties_[suspect.first.earlier];
    const Party later = suspect.later == kHostParty ? Party{suspect.event} : parties_[suspect.later];
    const bool blames_later = later.dispatch || (later.operation != 0 && !earlier.dispatch);
    const Party& blamed = blames_later ? later : earlier;
    const Party& other = blames_later ? earlier : later;
    return {.kind = "race",
            .message = fmt::format("{} and {} the same {}, from {}, and nothing orders them",
                                   deed(earlier, suspect.first.earlier_wrote, suspect.first.range),
                                   deed(later, suspect.later_wrote, suspect.first.range),
                                   counted(suspect.bytes, "byte"), suspect.where),
            .dispatch = blamed.dispatch,
            .kernel = blamed.kernel ? *blamed.kernel : "",
            .address = suspect.first.range.begin,
            .event = blamed.event,
            .operation = blamed.operation,
            .buffer = suspect.buffer,
            .detail = {.other_dispatch = other.dispatch, .other_event = other.event}};
  }

  TraceReader& trace_;
  const SeenAccesses& seen_;
  TraceState state_{trace_};
  WorkModel model_{Evidence::all, [this](const WorkModel::Operation& operation) { start(operation); }};
  std::unordered_map<uint64_t, std::vector<Range>> supplied_;  // By event.
  const std::unordered_set<uint64_t> cancelled_ = cancelled_operations(trace_);
  std::set<std::string> kernels_;
  RangeSet hostcall_buffers_;

  std::vector<Party> parties_{1};  // In order of submission, after the host as it was at its last store.
  std::unordered_map<uint64_t, Submitted> submitted_;  // By operation, until it starts.
  RangeSet all_counters_;
  ShadowMemory plain_, atomic_;
  ShadowMemory counted_;  // Of counters alone: counting is its writing, and plain loads are its reading.
  std::vector<Handshake> handshakes_;
  std::set<std::pair<PartyId, PartyId>> shaken_;
  std::vector<Suspect> suspects_;
  std::map<std::pair<PartyId, PartyId>, size_t> suspect_of_pair_;
};

}  // namespace

std::vector<replay::Failure> find_races(TraceReader& trace, const SeenAccesses& seen) {
  return RaceFinder(trace, seen).find();
}

}  // namespace hsarr::analysis
