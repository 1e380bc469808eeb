#include "emulator/observers/races.h"

#include <set>

#include "emulator/observers/polling.h"
#include "emulator/observers/touches.h"

namespace hsarr::isa {
namespace {

using Relation = WaveOrder::Relation;

constexpr u64 kCacheLine = 128;

// A memory instruction.
struct AccessSite {
  Place place;
  bool returns = false;
  std::optional<bool> polls;
};

class RaceSearch final : public Search {
 public:
  RaceSearch(Subject subject, const Allocations& allocations) : Search(subject), allocations(allocations) {}

  std::unique_ptr<Observer> observe(const Workgroup& group) override;
  bool needs_one_thread() const override { return true; }

  std::vector<Flaw> take_flaws() override {
    std::vector<Flaw> flaws = log.take();
    std::erase_if(flaws, [&](const Flaw& flaw) {
      return flaw.other && flaw.party.deed == Deed::updates && flaw.other->deed == Deed::reads &&
             looks_before_atomic.contains(flaw.other->place.pc);
    });
    return flaws;
  }

  // Nothing once the numbers have run out.
  std::optional<u16> site_of(const Step& step, const WaveView& wave) {
    const auto [entry, is_new] = site_numbers_.try_emplace(step.site(wave), sites.size());
    if (is_new) sites.push_back({step.place(wave.thread(0)), !step.flow.writes.empty()});
    if (entry->second <= UINT16_MAX && history.now < UINT32_MAX - UINT16_MAX) return entry->second;
    history.now = std::min<u32>(history.now, UINT32_MAX - UINT16_MAX);
    log.add({Flaw::Kind::too_long}, 1, [&](Flaw& flaw) { flaw.party = subject.party(step.place(0)); });
    return std::nullopt;
  }

  const Allocations& allocations;
  DispatchHistory history;
  Touches global;
  std::vector<AccessSite> sites;
  // Plain loads that the same wave follows with an atomic there, as in a loop of compare-and-swap.
  std::set<u64> looks_before_atomic;
  std::map<std::pair<u16, u16>, bool> probes;  // By the sites of a load and an atomic.

 private:
  std::unordered_map<u64, size_t> site_numbers_;
};

class RaceObserver final : public Observer {
 public:
  RaceObserver(RaceSearch& search, const Workgroup& group)
      : search_(search), group_(group), order_(search.history, group) {}

  void before(const Step& step) override {
    step_ = &step;
    order_.before(step);

    stored_waves_ = 0;
  }

  void barrier(Turn&) override { order_.barrier(); }

  void access(const Access& access) override {
    if (access.space == Space::private_memory) return;
    const std::optional<u16> site = search_.site_of(*step_, access.wave);
    if (!site) return;
    access_ = &access;
    const unsigned wave = access.wave.number;
    if (access.writes && !access.reads) start_store();
    if (access.writes) order_.note_write(wave, access.space);
    follow_looks(*site);
    using enum Touch::Kind;
    Touch touch{.time = search_.history.now,
                .site = *site,
                .kind = access.is_atomic()   ? update
                        : !access.writes     ? read
                        : access.is_coherent ? coherent_write
                                             : write,
                .may_unlock = order_.has_read_flag(wave)};
    const bool reads_flag = access.reads && access.is_coherent && !step_->flow.writes.empty();
    // The host or another GPU may have passed a flag on.
    if (reads_flag && access.space == Space::global &&
        access.gang.memory->mapping_at(access.addresses[access.first_lane()]).grain != Grain::coarse) {
      order_.note_flag_from_outside(wave);
    }

    Touches& memory = access.space == Space::lds ? lds_ : search_.global;
    const u64 end_of_memory = access.space == Space::lds ? group_.kernel().lds_size : ~u64{0} - access.size;
    u64 previous = ~u64{0};
    for_each_lane(access.lanes, [&](unsigned lane) {
      const u64 first = access.addresses[lane], end = first + access.size;
      if (first >= end_of_memory || (!access.writes && std::exchange(previous, first) == first)) return;
      touch.thread = 64 * (order_.first_wave() + wave) + lane;
      for (u64 word = first & -u64{4}; word < end; word += 4) {
        touch.bytes = 0xf >> (word + 4 - std::min(word + 4, end)) & 0xf << (std::max(word, first) - word);
        Touches::Page& page = memory.page_at(word);
        if (reads_flag) read_flag(page, word, touch);
        if (access.writes) {
          write_word(page, word, touch);
        } else if (!access.is_coherent) {
          read_word(page, word, touch);
        }
      }
    });
  }

 private:
  unsigned in_gang(unsigned lane) const { return access_->wave.thread(lane) - step_->gang.first_thread; }

  // Notes each plain load that a wave soon follows with an atomic there. Its first lane stands for all.
  void follow_looks(u16 site) {
    const Access& access = *access_;
    auto& looks = looks_[access.wave.number];
    const u64 address = access.addresses[access.first_lane()];
    if (!access.writes)
      looks[++looks_taken_[access.wave.number] % looks.size()] = {address,
                                                                  Touch{.time = search_.history.now, .site = site}};
    if (!access.is_atomic()) return;
    for (const auto& [looked_at, touch] : looks) {
      if (looked_at == address && order_.is_since_barrier(touch))
        search_.looks_before_atomic.insert(search_.sites[touch.site].place.pc);
    }
  }

  // An instruction with two addresses is two stores, each with its own time.
  void start_store() {
    const WaveView& wave = access_->wave;
    if (field(stored_waves_, wave.number)) {
      ++search_.history.now;
      stored_waves_ = 0;
    }
    if (stored_waves_ == 0) stored_lanes_ = {};
    stored_waves_ |= u64{1} << wave.number;
    stored_lanes_[in_gang(0) / kChunk] = access_->lanes;
    std::copy_n(access_->addresses.begin(), wave.state.size, &stored_at_[in_gang(0)]);
  }

  Relation relation(const Touch& earlier, bool reads_through_cache = false) const {
    return order_.relation(earlier, access_->wave.number, access_->space, reads_through_cache);
  }

  bool polls(const Touch& read) {
    AccessSite& site = search_.sites[read.site];
    if (!site.polls) site.polls = polls_flag(step_->gang, site.place.pc);
    return *site.polls;
  }

  void read_flag(const Touches::Page& page, u64 word, const Touch& touch) {
    order_.note_flag(access_->wave.number, Touch());
    for (const Touches::Slot slot : {Touches::kWrite, Touches::kOlderWrite}) {
      const Touch* written = page.find(slot, word);
      if (written && (written->bytes & touch.bytes) != 0) order_.note_flag(access_->wave.number, *written);
    }
  }

  // If nothing has read the line, no cache holds it.
  bool may_be_cached(const Touches::Page& page, u64 word, const Touch& written) const {
    for (u64 near = word & -kCacheLine; near < (word & -kCacheLine) + kCacheLine; near += 4) {
      for (const Touches::Slot slot : {Touches::kRead, Touches::kOlderRead}) {
        const Touch* read = page.find(slot, near);
        if (read && read->time != 0 && read->time < written.time && read->wave() != written.wave()) return true;
      }
    }
    return false;
  }

  void read_word(Touches::Page& page, u64 word, const Touch& touch) {
    for (const Touches::Slot slot : {Touches::kWrite, Touches::kOlderWrite}) {
      const Touch* written = page.find(slot, word);
      if (!written || (written->bytes & touch.bytes) == 0) continue;
      const Relation found = relation(*written, true);
      if (found == Relation::ordered || written->is_redundant ||
          (found == Relation::acquired_too_soon && !may_be_cached(page, word, *written)))
        continue;
      if ((access_->space == Space::global || written->is_set_up) && polls(touch)) return read_flag(page, word, touch);
      report(found, *written, touch, word);
    }
    Touch& latest = page.at(Touches::kRead, word);
    if (latest.time != 0 && latest.wave() != touch.wave() && relation(latest) != Relation::ordered) {
      Touch& older = page.at(Touches::kOlderRead, word);
      // One of another workgroup outlasts this one's barriers.
      if (older.time == 0 || is_own_group(older) || !is_own_group(latest)) older = latest;
    }
    const bool is_same_step = latest.time == touch.time && latest.wave() == touch.wave();
    const u8 bytes = touch.bytes | (is_same_step ? latest.bytes : 0);
    latest = touch;
    latest.bytes = bytes;
  }

  bool is_own_group(const Touch& touch) const { return touch.wave() - order_.first_wave() < group_.waves(); }

  // A store that frees a lock is the same instruction as a plain one, and meets the atomics that try to take the lock.
  bool are_both_atomic(const Touch& a, const Touch& b) const {
    const auto is_atomic_for = [&](const Touch& one, const Touch& other) {
      return one.kind != Touch::Kind::write ||
             (one.may_unlock && other.kind == Touch::Kind::update && search_.sites[other.site].returns);
    };
    return is_atomic_for(a, b) && is_atomic_for(b, a);
  }

  void write_word(Touches::Page& page, u64 word, Touch touch) {
    for (const Touches::Slot slot : {Touches::kWrite, Touches::kOlderWrite}) {
      const Touch* written = page.find(slot, word);
      if (!written || (written->bytes & touch.bytes) == 0 ||
          (touch.kind == Touch::Kind::update && written->kind == touch.kind))
        continue;
      if (written->time == touch.time) {
        touch.is_redundant |= check_same_step(word, touch) || written->is_redundant;
      } else if (const Relation found = relation(*written);
                 found != Relation::ordered && !are_both_atomic(*written, touch)) {
        touch.is_redundant |= written->kind != Touch::Kind::update && leaves_unchanged(word, touch);
        if (!touch.is_redundant) report(found, *written, touch, word);
      }
    }
    for (const Touches::Slot slot : {Touches::kRead, Touches::kOlderRead}) {
      const Touch* read = page.find(slot, word);
      if (!read || (read->bytes & touch.bytes) == 0 || touch.is_redundant) continue;

      if (relation(*read) != Relation::ordered && !polls(*read)) report(Relation::unordered, *read, touch, word);
    }
    keep_write(page, word, touch);
  }

  // Atomics do not make earlier writes obsolete, since they race with fewer things.
  void keep_write(Touches::Page& page, u64 word, Touch touch) const {
    Touch& latest = page.at(Touches::kWrite, word);
    Touch* older = page.find(Touches::kOlderWrite, word);
    touch.is_set_up = latest.is_set_up || (latest.time != 0 && !order_.is_since_barrier(latest));
    const bool is_update = touch.kind == Touch::Kind::update;
    if (older && !is_update) older->bytes &= ~touch.bytes;
    if (latest.time == touch.time && latest.wave() == touch.wave()) {
      touch.bytes |= latest.bytes;
    } else if (!is_update) {
      if ((latest.bytes &= ~touch.bytes) != 0) page.at(Touches::kOlderWrite, word) = latest;
    } else if (latest.time != 0 && (latest.kind != touch.kind || latest.wave() != touch.wave())) {
      const bool holds_store =
          older && older->bytes != 0 && older->kind != touch.kind && order_.is_since_barrier(*older);
      if (latest.kind != touch.kind || !holds_store) page.at(Touches::kOlderWrite, word) = latest;
    }
    latest = touch;
  }

  // What a lane of the gang stores at this distance from its address.
  std::optional<u8> stored_byte(unsigned gang_lane, u64 offset) const {
    if (!access_->first_register || access_->is_atomic() || step_->in.format == Format::smem) return std::nullopt;
    if (step_->in.operation->shape.half == Shape::Half::high) offset += 2;
    return field(step_->gang.row(*access_->first_register + offset / 4)[gang_lane], 8 * (offset % 4), 8);
  }

  bool leaves_unchanged(u64 word, const Touch& touch) const {
    const unsigned lane = touch.thread % 64;
    const std::byte* held = access_->bytes_of(lane);
    for (unsigned byte = 0; byte < 4; ++byte) {
      const u64 offset = word + byte - access_->addresses[lane];
      if (field(touch.bytes, byte) && (!held || stored_byte(in_gang(lane), offset) != static_cast<u8>(held[offset])))
        return false;
    }
    return true;
  }

  // Some lane before this one stores to the same bytes. True if it is of another wave, and stores the same.
  bool check_same_step(u64 word, const Touch& touch) {
    const Gang& gang = step_->gang;
    const unsigned own = in_gang(touch.thread % 64);
    const u64 address = word + std::countr_zero(touch.bytes);
    const auto stores_there = [&](unsigned lane) {
      return field(stored_lanes_[(lane & -gang.wave_size) / kChunk], lane % gang.wave_size) &&
             address - stored_at_[lane] < access_->size;
    };
    unsigned other = own;
    while (other-- > 0 && !stores_there(other)) continue;
    if (other >= own) return false;
    bool are_equal = true;
    for (u64 byte = address;
         byte < word + 4 && field(touch.bytes, byte % 4) && byte - stored_at_[other] < access_->size; ++byte) {
      are_equal &= stored_byte(own, byte - stored_at_[own]) == stored_byte(other, byte - stored_at_[other]);
    }
    const bool is_same_wave = other >= in_gang(0);
    if (are_equal || touch.kind != Touch::Kind::write) return !is_same_wave;
    Touch earlier = touch;
    earlier.thread = 64 * (order_.first_wave() + (gang.first_thread + other) / gang.wave_size) + other % gang.wave_size;
    report(is_same_wave ? Flaw::Kind::lanes_collide : Flaw::Kind::race, earlier, touch, word);
    return false;
  }

  // The runtime's signals and mailboxes are its own affair.
  bool is_programs(u64 address) const {
    if (access_->space != Space::global) return true;
    const Allocation* buffer = search_.allocations.while_running(address, search_.subject.correlation);
    return buffer && buffer->kind != Allocation::Kind::runtime;
  }

  Party party_of(const Touch& touch) const {
    const Kernel& kernel = group_.kernel();
    const u32 waves = waves_per_workgroup(kernel);
    Place place = search_.sites[touch.site].place;
    place.workgroup = kernel.workgroup_id(touch.wave() / waves);
    place.ticks = touch.time == search_.history.now ? step_->gang.group->clock().ticks() : 0;
    place.thread = touch.wave() % waves * kernel.first_wave.size + touch.thread % 64;
    const Deed deed = touch.kind == Touch::Kind::read     ? Deed::reads
                      : touch.kind == Touch::Kind::update ? Deed::updates
                                                          : Deed::writes;
    return search_.subject.party(std::move(place), deed);
  }

  // A loop that probes a table with plain loads, and claims a slot by compare-and-swap, expects it to change.
  bool probes_table(const Touch& read, const Touch& update) {
    if (read.kind != Touch::Kind::read || update.kind != Touch::Kind::update) return false;
    const auto [entry, is_new] = search_.probes.try_emplace({read.site, update.site});
    const Place &load = search_.sites[read.site].place, &atomic = search_.sites[update.site].place;
    if (is_new)
      entry->second =
          atomic.operation.find("cmp") != std::string::npos && share_a_loop(step_->gang, load.pc, atomic.pc);
    return entry->second;
  }

  void report(Relation relation, const Touch& earlier, const Touch& later, u64 word) {
    using enum Flaw::Kind;
    if (probes_table(earlier, later) || probes_table(later, earlier)) return;
    report(relation == Relation::unordered        ? race
           : relation == Relation::not_waited_for ? not_waited_for
           : relation == Relation::not_released   ? not_released
                                                  : not_acquired,
           earlier, later, word);
  }

  void report(Flaw::Kind kind, const Touch& earlier, const Touch& later, u64 word) {
    if (!is_programs(word)) return;
    const bool blames_later =
        later.kind != Touch::Kind::read && kind != Flaw::Kind::not_released && kind != Flaw::Kind::not_waited_for;
    const Touch &writer = blames_later ? later : earlier, &other = blames_later ? earlier : later;
    search_.log.add({kind, writer.site, other.site}, 1, [&](Flaw& flaw) {
      flaw.party = party_of(writer);
      flaw.other = party_of(other);
      flaw.space = access_->space;
      flaw.address = word + std::countr_zero<u8>(earlier.bytes & later.bytes);
      if (flaw.space == Space::lds) flaw.limit = group_.kernel().launch.group_segment_size;
    });
  }

  RaceSearch& search_;
  const Workgroup& group_;
  WaveOrder order_;
  Touches lds_;
  std::vector<std::array<std::pair<u64, Touch>, 4>> looks_{group_.waves()};
  std::array<u8, kMostThreads / kChunk> looks_taken_{};
  const Step* step_ = nullptr;
  const Access* access_ = nullptr;

  // The current store, as far as it has been shown.
  u64 stored_waves_ = 0;
  std::array<u64, kRowLanes / kChunk> stored_lanes_{};  // At the first chunk of each wave.
  std::array<u64, kRowLanes> stored_at_;
};

std::unique_ptr<Observer> RaceSearch::observe(const Workgroup& group) {
  return std::make_unique<RaceObserver>(*this, group);
}

}  // namespace

std::unique_ptr<Search> search_races(Subject subject, const Allocations& allocations) {
  return std::make_unique<RaceSearch>(subject, allocations);
}

}  // namespace hsarr::isa
