#include "analysis/races/races.h"

#include <fmt/core.h>

#include <set>

#include "analysis/decode/packets.h"
#include "analysis/races/handshakes.h"
#include "analysis/races/ranges.h"
#include "analysis/races/releases.h"
#include "analysis/races/shadow_memory.h"
#include "analysis/races/stated_memory.h"
#include "analysis/wording.h"
#include "hsa/kernel_names.h"
#include "model/idle_sightings.h"
#include "model/order/work_model.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

using PartyId = Handshakes::Party;

constexpr size_t kMaxReaders = 256;
constexpr size_t kLeastBetweenSweeps = 1024;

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

bool is_one_word(Range range) { return range.size() <= sizeof(uint64_t); }

Range value_of(uint64_t signal) { return Range::of(signal + kSignalValueOffset, sizeof(int64_t)); }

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
    seen.kernels.for_each([&](uint64_t, const KernelAccesses& accesses) {
      for (const Range range : counters_of(accesses).within()) all_counters_.add(range);
    });
  }

  Races find() && {
    const std::unordered_set<uint64_t> idle = idle_sightings(trace_);
    walk(trace_, state_, [&](Event event) {
      if (parties_.size() >= next_sweep_) forget_past_parties();
      take(event);
      if (!idle.contains(state_.events())) model_.apply(event);
    });
    Races races;
    for (const Suspect& suspect : unexcused_suspects()) races.found.push_back(race_for(suspect));
    races.notes = notes_on_caps();
    return races;
  }

 private:
  struct Party {
    uint64_t event = 0;
    uint64_t operation = 0;  // 0 for the host.
    std::optional<uint64_t> dispatch;
    const std::string* kernel = nullptr;
    RangeSet counters;
    bool fenced = false;
  };
  struct Submitted {
    PartyId party = 0;
    KernelAccesses copied;
    Range kernargs;
    std::vector<uint64_t> signals;  // That its kernargs name.
  };
  struct Suspect {
    ShadowMemory::Conflict first;
    PartyId later = 0;
    bool later_wrote = false;
    uint64_t bytes = 0;
    std::string where;
    std::optional<uint64_t> buffer;
    size_t handshakes = 0;  // So far.
  };

  // Those that nothing names any more, so that memory follows the bytes in use and not the length of the trace.
  void forget_past_parties() {
    std::vector<PartyId> named;
    for (const ShadowMemory* shadow : {&plain_, &counted_, &atomic_}) shadow->list_parties(named);
    handshakes_.list_parties(named);
    for (const auto& [operation, submitted] : submitted_) named.push_back(submitted.party);
    for (const auto& [word, waiter] : waiters_) named.push_back(waiter);
    for (const auto& [operation, poller] : pollers_) named.push_back(poller);
    for (const Suspect& suspect : suspects_) named.insert(named.end(), {suspect.first.earlier, suspect.later});
    std::ranges::sort(named);
    std::erase_if(parties_, [&](const auto& entry) {
      const bool is_past = !std::ranges::binary_search(named, entry.first);
      if (is_past) handshakes_.forget(entry.first);
      return is_past;
    });
    next_sweep_ = parties_.size() + std::max(kLeastBetweenSweeps, named.size() / 4);
  }

  void take(Event event) {
    // The replay has assumed these stores, so they may order work, but are no evidence of a race.
    if (const auto assumed = supplied_.find(state_.events()); assumed != supplied_.end() && !event.isWrite()) {
      const PartyId party = add_host_step(event);
      for (const Range range : assumed->second) access_atomically(party, range, true);
    }
    if (state_.is_dispatch(event)) {
      take_dispatch(event.getPacket());
    } else if (event.isCopy()) {
      take_copy(event.getCopy());
    } else if (event.isWrite()) {
      take_write(event);
    } else if (event.isCheck()) {
      const auto check = event.getCheck();
      stated_.state(check.getAddress(), StoredBytes(check.getExpected()),
                    {Range::of(check.getAddress(), check.getExpected().getSize())});
    } else if (event.isFree() && state_.buffer_at(event.getFree())) {
      stated_.forget(state_.buffer_at(event.getFree())->range);
    } else if (event.isChangeSignal() && named_signals_.contains(event.getChangeSignal().getSignal())) {
      access_atomically(add_host_step(event), value_of(event.getChangeSignal().getSignal()), true);
    } else if (event.isStart()) {
      take_start(event.getStart());
    } else if (event.isAllocate()) {
      const Range range = Range::of(event.getAllocate().getAddress(), event.getAllocate().getSize());
      plain_.forget(range);
      atomic_.forget(range);
      counted_.forget(range);
      hostcall_buffers_.remove(range);
      fine_pools_.contains(event.getAllocate().getPool()) ? fine_grained_.add(range) : fine_grained_.remove(range);
    } else if (const Buffer* buffer =
                   event.isHostcallBuffer() ? state_.buffer_at(event.getHostcallBuffer()) : nullptr) {
      hostcall_buffers_.add(buffer->range);
    }
  }

  void take_start(schema::Start::Reader start) {
    for (const auto agent : start.getAgents()) {
      for (const auto pool : agent.getPools()) {
        if (pool.getSegment() == HSA_REGION_SEGMENT_GLOBAL &&
            (pool.getFlags() & HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED) == 0)
          fine_pools_.insert(pool.getHandle());
      }
    }
  }

  bool is_host(PartyId party) const { return parties_.at(party).operation == 0; }

  PartyId add_host_step(Event event) {
    const PartyId id = handshakes_.add_party({.is_host = true, .earlier = model_.known_to(event.getThread())});
    parties_[id] = {state_.events()};
    return id;
  }

  Submitted& submit(Party party) {
    const PartyId id = handshakes_.add_party({});
    return submitted_[(parties_[id] = std::move(party)).operation] = {id};
  }

  void take_dispatch(schema::Packet::Reader packet) {
    const std::string& name = *kernels_.insert(state_.kernel_name(kernel_object_of(packet))).first;
    Submitted& submitted = submit({state_.events(), packet.getOperation(), state_.dispatches(), &name});
    submitted.kernargs = Range::of(packet_of(packet).kernarg_address(), packet.getKernargs().size());
    stated_.state(submitted.kernargs.begin, StoredBytes(view(packet.getKernargs())), {submitted.kernargs});
    submitted.signals = signals_named_in(view(packet.getKernargs()), state_);
    named_signals_.insert(submitted.signals.begin(), submitted.signals.end());
  }

  void take_copy(schema::Copy::Reader copy) {
    if (copy.getKind() == schema::Copy::Kind::PREFETCH || cancelled_.contains(copy.getOperation())) return;
    KernelAccesses& accesses = submit({state_.events(), copy.getOperation()}).copied;
    accesses.writes = rows_of(copy, copy.getDestination());
    if (copy.getKind() != schema::Copy::Kind::FILL) accesses.reads = rows_of(copy, copy.getSource());
    if (copy.getKind() == schema::Copy::Kind::SWAP) accesses.writes.push_back(span_of(copy, copy.getSource()));
    // Of an indirect side, only the read of its pointer is known.
    if (copy.getDestination().getIndirect()) accesses.reads.push_back(std::exchange(accesses.writes, {}).front());
  }

  void take_write(Event event) {
    const auto write = event.getWrite();
    const Range all = Range::of(write.getAddress(), write.getData().getSize());
    const std::vector<Range> stated = has_unknown_writer(write) ? supplied_[state_.events()] : stated_parts(write, all);
    if (write.getWriter() != schema::Write::Writer::SNAPSHOT && !stated.empty()) {
      const PartyId party = add_host_step(event);
      const bool may_restate =
          !has_unknown_writer(write) && !write.hasMask() && plain_.would_conflict_with_write(all, precedes(party));
      for (const Range range : may_restate ? stated_.news_in(all.begin, write.getData()) : stated) store(party, range);
    }
    stated_.state(all.begin, StoredBytes(write.getData()), stated);
  }

  std::vector<Range> stated_parts(schema::Write::Reader write, Range all) {
    const Bytes mask = read_mask(trace_, write);
    return mask.empty() ? std::vector{all} : ranges_where(all, [&](uint64_t offset) { return mask_has(mask, offset); });
  }

  void start(const WorkModel::Node& operation) {
    const auto node = submitted_.extract(operation.number);
    if (!node) return;
    const Submitted& submitted = node.mapped();
    const PartyId party = submitted.party;
    handshakes_.standing_of(party) = {.place = operation.place, .earlier = operation.earlier};
    invented_order_ |= !operation.earlier.is_exact();
    const KernelAccesses accesses = seen_.kernels.find(operation.number).value_or(submitted.copied);
    parties_.at(party).fenced = accesses.fenced;
    const RangeSet& counters = parties_.at(party).counters = counters_of(accesses);
    // A loop of compare-and-swap starts with a plain load.
    for (const Range range : without(accesses.reads, counters)) load(party, range);
    for (const Range range : counters.within()) count(party, range);
    for (const Range range : accesses.writes) store(party, range);
    for (const Range range : accesses.atomic_reads) access_atomically(party, range, false);
    for (const Range range : accesses.atomic_writes) access_atomically(party, range, true);
    if (std::ranges::any_of(accesses.atomic_reads, [&](Range range) { return is_signal(range); })) {
      for (const uint64_t signal : submitted.signals) access_atomically(party, value_of(signal), false);
    }
    if (sets_flag_for_host(submitted, accesses)) handshakes_.add(party, Handshakes::kPollingHost);
    if (changes_signal(accesses)) handshakes_.add(party, Handshakes::kWhoeverWaits);
    if (!accesses.atomic_reads.empty()) pollers_[operation.number] = party;
    for (auto [release, end] = late_releases_.equal_range(operation.number); release != end; ++release) {
      const auto waiter = pollers_.find(release->second.waiter);
      if (waiter != pollers_.end()) shake_hands(party, waiter->second, release->second.flag);
    }
  }

  // Plain stores count too, if the kernel has a fence, or stores one word and does nothing else.
  bool sets_flag_for_host(const Submitted& submitted, const KernelAccesses& accesses) const {
    const auto is_polled = [&](Range range) { return host_may_poll(range); };
    if (std::ranges::any_of(without(accesses.atomic_writes, parties_.at(submitted.party).counters), is_polled))
      return true;
    if (!parties_.at(submitted.party).dispatch) return false;
    const auto is_data = [&](Range range) {
      const Buffer* buffer = state_.buffer_at(range.begin);
      return buffer && buffer->executable == 0 && !range.overlaps(submitted.kernargs);
    };
    const bool only_stores = accesses.writes.size() == 1 && is_one_word(accesses.writes.front()) &&
                             std::ranges::none_of(accesses.reads, is_data);
    return (accesses.fenced || only_stores) && std::ranges::any_of(accesses.writes, is_polled);
  }

  // The trace does not show the host's loads.
  bool host_may_poll(Range range) const {
    const Buffer* buffer = state_.buffer_at(range.begin);
    return buffer && (buffer->kind != schema::Allocation::Kind::DEVICE || fine_grained_.overlaps(range)) &&
           !hostcall_buffers_.overlaps(range);
  }

  // A replay's signals lie outside the trace's buffers.
  bool is_signal(Range range) const { return is_one_word(range) && !state_.buffer_at(range.begin); }

  // A kernel that makes host calls is taken to ring only their doorbell.
  bool changes_signal(const KernelAccesses& accesses) const {
    const auto in_hostcalls = [&](Range range) { return hostcall_buffers_.overlaps(range); };
    const auto in_signal = [&](Range range) { return is_signal(range); };
    return std::ranges::none_of(accesses.atomic_writes, in_hostcalls) &&
           (std::ranges::any_of(accesses.atomic_writes, in_signal) || std::ranges::any_of(accesses.writes, in_signal));
  }

  // The host's stores precede whatever starts after them.
  ShadowMemory::Precedes precedes(PartyId party) {
    return [this, party](PartyId other) {
      return is_host(other) || handshakes_.standing_of(party).earlier.contains(handshakes_.standing_of(other).place);
    };
  }

  std::vector<ShadowMemory::Conflict> conflicts(ShadowMemory& shadow, PartyId party, Range range, bool writes) {
    if (hostcall_buffers_.overlaps(range)) return {};
    return shadow.access(party, range, writes, precedes(party));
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
      suspects_.push_back({conflict, party, writes, 0, state_.describe(conflict.range.begin),
                           buffer ? std::optional(buffer->range.begin) : std::nullopt, handshakes_.size()});
    }
    Suspect& pair = suspects_[entry->second];
    if (pair.later_wrote == writes) pair.bytes += conflict.range.size();
  }

  // Work is taken at its submission, so a later reader or writer may have displaced the one that the host releases.
  void release_waiters(PartyId host, Range range) {
    const auto first = waiters_.lower_bound(range.begin), end = waiters_.lower_bound(range.end);
    for (auto waiter = first; waiter != end; ++waiter) {
      if (!precedes(host)(waiter->second)) handshakes_.add(host, waiter->second);
    }
    waiters_.erase(first, end);
  }

  void access_atomically(PartyId party, Range range, bool writes) {
    if (is_host(party)) release_waiters(party, range.widened(sizeof(uint32_t)));
    if (!writes && is_one_word(range)) waiters_.emplace(range.begin, party);
    for (const ShadowMemory::Conflict& conflict : conflicts(atomic_, party, range, writes)) {
      if (writes && conflict.earlier_wrote) continue;
      shake_hands(writes ? party : conflict.earlier, writes ? conflict.earlier : party, conflict.range);
    }
  }

  void shake_hands(PartyId releaser, PartyId acquirer, Range flag) {
    const bool only_counts =
        parties_.at(acquirer).counters.overlaps(flag) && !is_host(releaser) && !parties_.at(releaser).fenced;
    if (!only_counts) handshakes_.add(releaser, acquirer);
  }

  // All the host's stores that race with one operation make one suspect.
  std::vector<Suspect> unexcused_suspects() {
    std::vector<Suspect> left;
    std::unordered_map<PartyId, size_t> racing_with_host;
    for (Suspect& suspect : suspects_) {
      const auto answer = handshakes_.order_between(suspect.first.earlier, suspect.later, suspect.handshakes);
      undecided_ += answer == Handshakes::Answer::gave_up;
      if (answer != Handshakes::Answer::unordered) continue;
      const size_t index = is_host(suspect.later)
                               ? racing_with_host.try_emplace(suspect.first.earlier, left.size()).first->second
                               : left.size();
      if (index == left.size()) {
        left.push_back(std::move(suspect));
      } else {
        left[index].bytes += suspect.bytes;
      }
    }
    return left;
  }

  std::vector<std::string> notes_on_caps() const {
    std::vector<std::string> notes;
    const auto note = [&](std::string_view cause) {
      notes.push_back(
          fmt::format("The search for races is not complete: {}. `hsarr trim` cuts out a stretch that it "
                      "can search whole.",
                      cause));
    };
    if (invented_order_) {
      note(fmt::format("what precedes some operation falls into more than {} pieces, so it took the gaps for order too",
                       PlaceSet::kMaxRanges));
    }
    if (plain_.missed_readers() || counted_.missed_readers()) {
      note(fmt::format("more than {} operations in no order read the same bytes, and it kept only the latest",
                       kMaxReaders));
    }
    if (undecided_ != 0) {
      note(fmt::format("there are too many flags to tell whether one orders {} that touch the same bytes",
                       counted(undecided_, "pair of operations", "pairs of operations")));
    }
    return notes;
  }

  static std::string deed(const Party& party, bool wrote, Range range) {
    const char* verb = party.counters.overlaps(range) ? "atomically changes" : wrote ? "writes" : "reads";
    if (party.dispatch) return fmt::format("dispatch {} ({}) {}", *party.dispatch, shown_name(*party.kernel), verb);
    return fmt::format(fmt::runtime(party.operation != 0 ? "the copy of event {} {}" : "the host (event {}) {}"),
                       party.event, verb);
  }

  Race race_for(const Suspect& suspect) const {
    const Party& earlier = parties_.at(suspect.first.earlier);
    const Party& later = parties_.at(suspect.later);
    const bool blames_later = later.dispatch || (later.operation != 0 && !earlier.dispatch);
    const Party& blamed = blames_later ? later : earlier;
    const Party& other = blames_later ? earlier : later;
    const auto side = [&](const Party& party) {
      return Race::Side{party.dispatch ? party.operation : 0,
                        &party == &later ? suspect.later_wrote : suspect.first.earlier_wrote};
    };
    const Finding finding{.kind = FindingKind::race,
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
    return {finding, {side(blamed), side(other)}};
  }

  TraceReader& trace_;
  const SeenAccesses& seen_;
  TraceState state_{trace_};
  WorkModel model_{Evidence::all, [this](const WorkModel::Node& operation) { start(operation); }};
  std::unordered_map<uint64_t, std::vector<Range>> supplied_;  // By event.
  const std::unordered_set<uint64_t> cancelled_ = cancelled_operations(trace_);
  std::set<std::string> kernels_;
  RangeSet hostcall_buffers_;
  std::unordered_set<uint64_t> fine_pools_;
  RangeSet fine_grained_;

  std::unordered_map<PartyId, Party> parties_;
  size_t next_sweep_ = kLeastBetweenSweeps;
  std::unordered_map<uint64_t, Submitted> submitted_;  // By operation, until it starts.
  std::unordered_set<uint64_t> named_signals_;         // By some kernel's arguments.
  RangeSet all_counters_;
  ShadowMemory plain_{kMaxReaders};
  ShadowMemory counted_{kMaxReaders};  // Of counters alone: counting is its writing, and plain loads are its reading.
  ShadowMemory atomic_{SIZE_MAX};      // A reader forgotten here would make a false race.
  std::multimap<uint64_t, PartyId> waiters_;  // By the word that each has read atomically since the host stored there.
  const std::unordered_multimap<uint64_t, Release> late_releases_ = late_releases(seen_);
  std::unordered_map<uint64_t, PartyId> pollers_;  // By operation.
  StatedMemory stated_{trace_};
  Handshakes handshakes_;
  bool invented_order_ = false;
  uint64_t undecided_ = 0;
  std::vector<Suspect> suspects_;
  std::map<std::pair<PartyId, PartyId>, size_t> suspect_of_pair_;
};

}  // namespace

Races find_races(TraceReader& trace, const SeenAccesses& seen) { return RaceFinder(trace, seen).find(); }

}  // namespace hsarr::analysis
