#include "emulator/isa/execute/wait_detector.h"

#include <string_view>
#include <utility>

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

constexpr size_t kMostPolledPlaces = 1024;
constexpr u64 kLeastPolls = 16;
constexpr u64 kLongestGap = 4;  // Times a wave's mean gap between polls.
constexpr unsigned kLongestCycle = 64;

class Fingerprint {
 public:
  void add(std::span<const std::byte> bytes) {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    value_ = (std::rotl(value_, 23) ^ std::hash<std::string_view>()(text)) * 0x9e37'79b9'7f4a'7c15;
  }
  size_t value() const { return value_; }

 private:
  size_t value_ = 0;
};

size_t contents_of(MemoryView& memory, AddressRange range) {
  std::vector<std::byte> joined;
  const auto bytes = memory.at_least(range.size, range.address, joined);
  Fingerprint print;
  print.add(bytes.first(std::min<u64>(range.size, bytes.size())));
  return print.value();
}

// Calls visit(number, wave) for each wave.
void visit_waves(Workgroup& workgroup, auto visit) {
  unsigned number = 0;
  for (const Squad& squad : workgroup.squads()) {
    for (unsigned i = 0; i < squad.wave_count; ++i) visit(number++, squad.waves[squad.in_lockstep ? 0 : i]);
  }
}

size_t scalar_state(Workgroup& workgroup) {
  Fingerprint print;
  visit_waves(workgroup, [&](unsigned, const Wave& wave) {
    const std::array<u64, 5> status{wave.pc, wave.mode.bits, static_cast<u64>(wave.state), wave.scc,
                                    wave.waits_since.value_or(~0U)};
    print.add(std::as_bytes(std::span(status)));
    print.add(std::as_bytes(std::span(wave.scalars)));
  });
  return print.value();
}

size_t other_state(Workgroup& workgroup) {
  Fingerprint print;
  for (Squad& squad : workgroup.squads()) {
    const auto add_rows = [&](unsigned first, unsigned count) {
      squad.vectors.prepare_to_read(first, count);
      for (unsigned i = first; i < first + count; ++i) {
        print.add(std::as_bytes(std::span(squad.vectors.row(i), squad.vectors.lanes())));
      }
    };
    add_rows(0, workgroup.kernel().allocated_vectors);
    add_rows(kFirstAccumulator, workgroup.kernel().accumulators);
  }
  print.add(workgroup.lds());  // Atomics there do not count as stores.
  return print.value();
}

}  // namespace

void WaitDetector::Polls::add(u64 now) {
  if (count++ == 0) first_tick = now;
  last_tick = now;
}

bool WaitDetector::Polls::go_on(u64 turn_start, u64 now) const {
  return count >= kLeastPolls &&
         (last_tick >= turn_start || now - last_tick <= kLongestGap * (last_tick - first_tick) / count);
}

void WaitDetector::note_read(const Gang& gang, AddressRange range) {
  if (range.address >= kScratchBase) return;
  // A kernel may read much before it starts to poll.
  if (places_.size() == kMostPolledPlaces && !places_.contains(range.address)) places_.clear();
  const size_t contents = contents_of(*gang.memory, range);
  Place& place = places_[range.address];
  place = {range.size, contents, place.size == range.size && place.contents == contents};
  if (place.is_polled) note_wait(gang);
}

void WaitDetector::note_wait(const Gang& gang) {
  const unsigned first = gang.first_thread / gang.wave_size, count = gang.lanes / gang.wave_size;
  for (Polls& polls : std::span(polls_).subspan(first, count)) polls.add(gang.group->clock().ticks());
  polled_since_barrier_ = true;
}

void WaitDetector::note_barrier(u64 now) {
  if (!std::exchange(polled_since_barrier_, false)) return;
  for (Polls& polls : polls_) polls.add(now);
}

void WaitDetector::end_turn(Workgroup& workgroup, const Turn& turn) {
  const u64 now = workgroup.clock().ticks();
  std::optional<u64> fewest_running, fewest_at_barrier;  // The latter wait for the former, if there are any.
  visit_waves(workgroup, [&](unsigned number, const Wave& wave) {
    if (wave.state == Wave::State::ended) return;
    auto& fewest = wave.state == Wave::State::running ? fewest_running : fewest_at_barrier;
    const Polls& polls = polls_[number];
    const u64 ticks = polls.go_on(turn_start_, now) ? polls.last_tick - polls.first_tick : 0;
    fewest = std::min(fewest.value_or(ticks), ticks);
  });
  ticks_of_polling_ = fewest_running.value_or(fewest_at_barrier.value_or(0));
  turn_start_ = now;
  turn.has_stored() || turn.has_read_clock() ? forget_state() : look_for_cycle(workgroup);
}

void WaitDetector::look_for_cycle(Workgroup& workgroup) {
  if (cycle_.is_closed) return;
  const size_t scalars = scalar_state(workgroup);
  if (scalars == cycle_.scalars) {
    const size_t rest = other_state(workgroup);
    cycle_.is_closed = rest == cycle_.rest;
    if (cycle_.is_closed) return;
    if (!cycle_.rest) cycle_.rest = rest;
  }
  if (!cycle_.scalars || ++cycle_.turns == cycle_.most_turns) {
    cycle_ = {.scalars = scalars, .most_turns = std::min(2 * cycle_.most_turns, kLongestCycle)};
  }
}

void WaitDetector::list_polled(std::vector<AddressRange>& ranges) const {
  for (const auto& [address, place] : places_) {
    if (place.is_polled) ranges.push_back({address, place.size});
  }
}

bool WaitDetector::sees_change(MemoryView& memory) const {
  return std::ranges::any_of(places_, [&](const auto& entry) {
    const auto& [address, place] = entry;
    return place.is_polled && place.contents != contents_of(memory, {address, place.size});
  });
}

}  // namespace hsarr::isa
