#include "emulator/playback/lineage.h"

#include <ranges>

#include "emulator/playback/thread_step.h"

namespace hsarr::isa {
namespace {

using Entry = TurnLog::Entry;
using Reach = TurnLog::Reach;

constexpr size_t kEndOfLog = SIZE_MAX;

}  // namespace

class Lineage::Impl {
 public:
  explicit Impl(Player& played) : player(played), crossings_(played.stand_in()) {}

  const std::vector<Entry>& entries_of(u64 turn) {
    if (logged_turn_ == turn) return log_.entries();
    constexpr u64 kEffortOfTurn = 200;
    logged_turn_.reset();
    log_.clear();
    player.show_turn(turn, log_);
    logged_turn_ = turn;
    effort += kEffortOfTurn + log_.entries().size();
    return log_.entries();
  }

  ThreadStep read(Cursor cursor, u32 thread) {
    return {log_, crossings_, cursor, player.course().turns[cursor.turn], wave_size(), thread};
  }

  Making placed(Making making) const {
    making.place.workgroup = kernel().workgroup_id(making.workgroup);
    return making;
  }

  std::optional<Making> try_register(const Spot& spot, Cursor cursor) {
    const Entry& entry = log_.entries()[cursor.entry];
    if (entry.wave != spot.thread / wave_size()) return std::nullopt;
    const Instruction& in = entry.code->in;
    for (const Registers& written : entry.code->flow.writes) {
      if (written.is_vector != spot.is_vector || spot.address - written.first >= written.count) continue;
      const bool keeps_other_half = in.result.keeps_rest || entry.code->flow.unit == Dataflow::Unit::memory;
      if (spot.is_vector &&
          (!writes_lane(entry, spot.lane) || (keeps_other_half && (written.halves & spot.halves) == 0)))
        continue;
      return read(cursor, spot.thread).of_register(spot, written);
    }
    return std::nullopt;
  }

  std::optional<Making> try_memory(const Spot& spot, Cursor cursor) {
    const Entry& entry = log_.entries()[cursor.entry];
    for (const Reach& reach : entry.reaches | std::views::reverse) {
      const Range covered = spot.range() & Range::of(reach.address, reach.size);
      if (!reach.writes || reach.space != spot.space || covered.empty()) continue;
      if (spot.space == Space::private_memory && entry.wave * wave_size() + reach.lane != spot.thread) continue;
      if (spot.read_by_atomic == cursor && reach.lane >= spot.lane) continue;
      if (std::optional<Making> making = read(cursor, spot.thread).of_memory(spot, reach)) return making;
    }
    return std::nullopt;
  }

  const std::vector<u64>& turns_for(const Spot& spot) {
    if (spot.space == Space::global) {
      const auto [turns, is_new] = turns_by_bytes_.try_emplace({spot.address, spot.size});
      if (is_new) turns->second = player.turns_that_may_write(spot.range());
      return turns->second;
    }
    const auto [turns, is_new] = turns_by_workgroup_.try_emplace(spot.workgroup);
    const std::vector<u64>& all = player.course().turns;
    for (u64 turn = 0; is_new && turn < all.size(); ++turn) {
      if (all[turn] == spot.workgroup) turns->second.push_back(turn);
    }
    return turns->second;
  }

  const Kernel& kernel() const { return player.stand_in().kernel(); }
  unsigned wave_size() const { return player.beginning().wave_size; }

  Player& player;
  u64 effort = 0;

 private:
  bool writes_lane(const Entry& entry, unsigned lane) const {
    const Instruction& in = entry.code->in;
    if (!in.operation->has(kCrossesLanes) || in.name != "v_writelane_b32")
      return in.operation->has(kMatrix) || field(entry.active, lane);
    const Operand& chosen = in.sources[1];
    const u32 number = chosen.kind == Operand::Kind::constant ? chosen.constant
                                                              : log_.source(entry, false, chosen.index, 0).value_or(0);
    return number % wave_size() == lane;
  }

  Crossings crossings_;
  TurnLog log_;
  std::optional<u64> logged_turn_;
  std::map<u64, std::vector<u64>> turns_by_workgroup_;
  std::map<std::pair<u64, u8>, std::vector<u64>> turns_by_bytes_;
};

Lineage::Lineage(Player& player) : impl_(std::make_unique<Impl>(player)) {}
Lineage::~Lineage() = default;

u64 Lineage::effort() const { return impl_->effort; }

Cursor Lineage::cursor_at(Moment moment) {
  if (moment >= impl_->player.end()) return {moment.turn};
  const std::vector<Entry>& entries = impl_->entries_of(moment.turn);
  return {moment.turn,
          static_cast<size_t>(std::ranges::lower_bound(entries, moment.step, {}, &Entry::step) - entries.begin())};
}

std::optional<Cursor> Lineage::rewind(const Spot& spot, Cursor before) {
  const std::vector<u64>& turns = impl_->turns_for(spot);
  const auto after = std::ranges::lower_bound(turns, before.turn + (before.entry != 0));
  if (after == turns.begin()) return std::nullopt;
  return *std::prev(after) == before.turn ? before : Cursor{*std::prev(after), kEndOfLog};
}

std::optional<Making> Lineage::last_making(const Spot& spot, Cursor before) {
  constexpr size_t kEntriesPerEffort = 32, kEffortOfSearch = 4;
  const std::vector<Entry>& entries = impl_->entries_of(before.turn);
  impl_->effort += kEffortOfSearch;
  for (size_t entry = std::min(before.entry, entries.size()); entry-- > 0;) {
    impl_->effort += entry % kEntriesPerEffort == 0;
    if (!entries[entry].results) continue;
    const Cursor cursor{before.turn, entry};
    auto making = spot.space == Space::registers ? impl_->try_register(spot, cursor) : impl_->try_memory(spot, cursor);
    if (making) return impl_->placed(std::move(*making));
  }
  return std::nullopt;
}

Initial Lineage::initial(const Spot& in_register) const {
  const Kernel& kernel = impl_->kernel();
  const u64 index = in_register.address;
  if (in_register.is_vector) return index < kernel.initial_vectors() ? Initial::thread_id : Initial::nothing;
  if (kernel.holds_workgroup_id(index)) return Initial::workgroup_id;
  return index < kernel.initial_scalars() || index >= kM0 ? Initial::launch_data : Initial::nothing;
}

std::optional<u64> Lineage::preloaded_from(const Spot& in_register) const {
  const Kernel& kernel = impl_->kernel();
  const u64 offset = 4 * (in_register.address - kernel.first_preloaded_scalar);
  if (in_register.is_vector || offset >= kernel.preloaded.size) return std::nullopt;
  return kernel.preloaded.address + offset;
}

std::optional<Making> Lineage::addressing(Moment moment, u32 thread) {
  if (moment >= impl_->player.end()) return std::nullopt;
  const std::vector<Entry>& entries = impl_->entries_of(moment.turn);
  for (Cursor cursor = cursor_at(moment); cursor.entry < entries.size(); ++cursor.entry) {
    const Entry& entry = entries[cursor.entry];
    if (entry.step != moment.step) break;
    if (entry.wave != thread / impl_->wave_size()) continue;
    const auto own = std::ranges::find_if(entry.reaches, [&](const Reach& reach) {
      return reach.lane == thread % impl_->wave_size() || entry.code->in.format == Format::smem;
    });
    if (own == entry.reaches.end()) continue;
    Making making = impl_->read(cursor, thread).of_address();
    making.kind = own->writes ? Making::Kind::stored : Making::Kind::loaded;
    making.space = own->space;
    making.address = own->address;
    return impl_->placed(std::move(making));
  }
  return std::nullopt;
}

std::optional<Making> Lineage::last_poll(u64 turn, u32 wave) {
  const std::vector<Entry>& entries = impl_->entries_of(turn);
  for (const bool needs_coherence : {true, false}) {
    for (size_t number = entries.size(); number-- > 0;) {
      const Entry& entry = entries[number];
      const RegisterList& loaded = entry.code->flow.writes;
      if (entry.wave != wave || entry.reaches.empty() || loaded.empty() || !entry.results) continue;
      const Reach& reach = entry.reaches.front();
      if (reach.space == Space::private_memory || (needs_coherence && !reach.is_coherent)) continue;
      const u32 thread = wave * impl_->wave_size() + reach.lane;
      const Spot spot{.space = Space::registers,
                      .address = loaded.begin()->first,
                      .thread = thread,
                      .is_vector = loaded.begin()->is_vector,
                      .lane = reach.lane,
                      .halves = loaded.begin()->halves};
      return impl_->placed(impl_->read({turn, number}, thread).of_register(spot, *loaded.begin()));
    }
  }
  return std::nullopt;
}

}  // namespace hsarr::isa
