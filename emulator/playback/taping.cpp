#include "emulator/playback/taping.h"

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

constexpr u64 kLargestPart = 4 * kMiB;
constexpr size_t kMostHullsInTurn = 8;

Mapping sheet_at(Mapping mapping, u64 address) {
  const Range range = Range::of(mapping.address, mapping.size) & Range::of(address & -kSheetSize, kSheetSize);
  return {range.begin, range.size(), mapping.host + (range.begin - mapping.address), mapping.writable, mapping.grain};
}

ByteView bytes_in(const Mapping& mapping) { return {reinterpret_cast<const uint8_t*>(mapping.host), mapping.size}; }

}  // namespace

void TapeDeck::glimpse(u64 correlation, u64 turn, const Mapping& sheet) {
  Glimpse glimpse{correlation, turn, sheet.address, sheet.size, sheet.writable, sheet.grain};
  Sent& sent = sent_[sheet.address];
  if (sent.size != sheet.size) sent = {sheet.size};
  for_each_piece({0, sheet.size}, kPageSize, 0, [&](Range part) {
    const ByteView page = bytes_in(sheet).subspan(part.begin, part.size());
    const auto number = static_cast<u32>(part.begin / kPageSize);
    const Hash hash = hash_of(page);
    if (std::exchange(sent.pages[number], hash) == hash) return;
    glimpse.changes.push_back({number, hash == Hash() ? Bytes() : Bytes(page.begin(), page.end())});
    pending_bytes_ += page.size();
  });
  pending_.glimpses.push_back(std::move(glimpse));
  if (pending_bytes_ < kLargestPart) return;
  pending_bytes_ = 0;
  send_(std::exchange(pending_, {}));
}

void TapeDeck::finish(Course course) {
  pending_.course = std::move(course);
  pending_bytes_ = 0;
  send_(std::exchange(pending_, {}));
}

class Taping::TurnWatcher final : public Observer {
 public:
  TurnWatcher(Taping& taping, const Workgroup& group) : taping_(taping), workgroup_(group.index()) {}

  void access(const Access& access) override {
    if (access.space != Space::global || !access.writes) return;
    for_each_lane(access.lanes,
                  [&](unsigned lane) { append_range(taping_.stores_in_turn_, {access.addresses[lane], access.size}); });
  }

  void end_turn() override { taping_.end_turn(workgroup_); }

 private:
  Taping& taping_;
  u64 workgroup_;
};

Taping::Taping(TapeDeck& deck, u64 correlation, Launch& launch, const AddressSpace& memory)
    : deck_(deck), memory_(memory), course_{correlation, launch, *launch.wave_sync}, changes_seen_(deck.changes()) {
  launch.threads = 1;  // Even workgroups that race then do so in the order of their turns.
  launch.observations.push_back({Observation::Detail::global_memory, [this](const Workgroup& group) {
                                   return std::make_unique<TurnWatcher>(*this, group);
                                 }});
}

std::optional<Mapping> Taping::find(u64 address) const {
  const std::optional<Mapping> mapping = memory_.find(address);
  if (!mapping) return std::nullopt;
  const Mapping sheet = sheet_at(*mapping, address);
  if (!is_finished_ && touched_.try_emplace(sheet.address, sheet.size).second)
    deck_.glimpse(course_.correlation, course_.turns.size(), sheet);
  return sheet;
}

void Taping::resume() {
  if (changes_seen_ == deck_.changes() || is_finished_) return;
  if (!course_.first_pause) course_.first_pause = course_.turns.size();
  for (const auto& [address, size] : touched_) {
    const std::optional<Mapping> mapping = memory_.find(address);
    const Mapping sheet = mapping ? sheet_at(*mapping, address) : Mapping();
    deck_.glimpse(course_.correlation, course_.turns.size(), sheet.address == address ? sheet : Mapping{address});
  }
}

void Taping::pause(bool is_at_rest) {
  if (std::exchange(has_stored_, false)) deck_.note_change();
  changes_seen_ = deck_.changes() - is_at_rest;
}

void Taping::end_turn(u64 workgroup) {
  normalise(stores_in_turn_);
  for (const AddressRange& range : stores_in_turn_) append_range(course_.written, range);
  const size_t step = stores_in_turn_.size() / kMostHullsInTurn + 1;
  for (size_t first = 0; first < stores_in_turn_.size(); first += step) {
    const u64 begin = stores_in_turn_[first].address;
    const AddressRange& last = stores_in_turn_[std::min(first + step, stores_in_turn_.size()) - 1];
    course_.stores.push_back({course_.turns.size(), {begin, last.address + last.size - begin}});
  }
  has_stored_ |= !stores_in_turn_.empty();
  stores_in_turn_.clear();
  course_.turns.push_back(workgroup);
}

void Taping::finish() {
  if (is_finished_) return;
  normalise(course_.written);
  course_.fingerprint = fingerprint_of(course_.written, *this);
  is_finished_ = true;
  deck_.finish(course_);
}

u64 fingerprint_of(const std::vector<AddressRange>& ranges, const AddressSpace& memory) {
  MemoryView view(memory);
  u64 fingerprint = 0;
  for (auto [address, size] : ranges) {
    for (std::span<const std::byte> rest; size != 0 && !(rest = view.rest_of_mapping(address)).empty();) {
      rest = rest.first(std::min<u64>(size, rest.size()));
      fingerprint = checksum_of({reinterpret_cast<const uint8_t*>(rest.data()), rest.size()}, fingerprint);
      address += rest.size();
      size -= rest.size();
    }
  }
  return fingerprint;
}

}  // namespace hsarr::isa
