#include "emulator/observers/wave_order.h"

#include <utility>

#include "emulator/isa/execute/workgroup.h"
#include "emulator/observers/counters.h"

namespace hsarr::isa {
namespace {

constexpr u32 kNever = ~0U;
constexpr size_t kMostReleases = 8;

void keep_latest(std::deque<u32>& times, size_t count) {
  while (times.size() > count) times.pop_front();
}

u32 finished_up_to(const std::deque<u32>& unfinished, u32 otherwise) {
  const auto oldest = std::ranges::find_if(unfinished, [](u32 time) { return time != 0; });
  return oldest == unfinished.end() ? otherwise : *oldest - 1;
}

u32 number_of(const Workgroup& group) {
  const auto& counts = group.kernel().workgroups;
  return (group.id()[2] * counts[1] + group.id()[1]) * counts[0] + group.id()[0];
}

}  // namespace

u32 waves_per_workgroup(const Kernel& kernel) {
  const auto& size = kernel.launch.workgroup;
  return align_up(u64{size[0]} * size[1] * size[2], kernel.first_wave.size) / kernel.first_wave.size;
}

// The oldest are merged, as if the later had come sooner.
void Releases::add(const Release& release) {
  if (!releases_.empty() && releases_.back().time == release.time) releases_.pop_back();
  if (releases_.size() == kMostReleases) {
    releases_[1].time = releases_[0].time;
    releases_.erase(releases_.begin());
  }
  releases_.push_back(release);
}

u32 Releases::time_for(const Touch& touch) const {
  if (touch.kind == Touch::Kind::update) return touch.time;
  const auto covers = [&](const Release& release) {
    return touch.time <= (touch.kind == Touch::Kind::read    ? release.reads
                          : touch.kind == Touch::Kind::write ? release.writes
                                                             : release.coherent_writes);
  };
  const auto first = std::ranges::find_if(releases_, covers);
  return first == releases_.end() ? kNever : first->time;
}

WaveOrder::WaveOrder(DispatchHistory& history, const Workgroup& group)
    : history_(history),
      waves_per_group_(waves_per_workgroup(group.kernel())),
      first_wave_(number_of(group) % ((1U << 26) / waves_per_group_) * waves_per_group_),
      needs_write_back_(target_of(group.kernel().launch.gpu).has(Target::kCdna3Encodings)),
      waves_(group.waves()) {
  history.waves.resize(std::max<size_t>(history.waves.size(), first_wave_ + waves_per_group_));
  history.workgroups.resize(history.waves.size() / waves_per_group_);
}

WaveOrder::Arrival WaveOrder::WaveKnowledge::arrive(u32 now) const {
  return {now, finished_up_to(unfinished_lds, now)};
}

void WaveOrder::before(const Step& step) {
  const Semantics& operation = *step.in.operation;
  if (operation.has(kWaits)) {
    const WaitCounts counts = counts_of(step.in);
    step.gang.for_each_wave([&](const WaveView& wave) {
      keep_latest(waves_[wave.number].unfinished, counts.vector_stores.value_or(kMostVectorCount));
      keep_latest(waves_[wave.number].unfinished_lds, counts.local.value_or(most_local_count(step.in.gpu)));
    });
  }
  if (operation.has(kSplitBarrier)) {
    step.gang.for_each_wave(
        [&](const WaveView& wave) { waves_[wave.number].signal = waves_[wave.number].arrive(history_.now); });
  }
  if (operation.has(kEndsBlock) && step.in.name.starts_with("s_endpgm")) {
    step.gang.for_each_wave([&](const WaveView& wave) { waves_[wave.number].unfinished_lds.clear(); });
  }
  if (step.in.format < Format::ds && step.in.format != Format::smem) return;
  ++history_.now;
  if (operation.has(kWritesBack)) written_back_ = history_.now;
  step.gang.for_each_wave([&](const WaveView& wave) {
    WaveKnowledge& own = waves_[wave.number];
    if (operation.has(kInvalidates)) acquired_ = std::max(acquired_.value_or(0), own.seen_far);
    if (operation.has(kEndsBlock) && step.in.format == Format::ds) {  // Global wave sync.
      note_write(wave.number, Space::global);
      note_flag_from_outside(wave.number);
    }
    if (step.in.format == Format::ds) {
      own.unfinished_lds.push_back(operation.has(kStores) && step.flow.writes.empty() ? history_.now : 0);
      keep_latest(own.unfinished_lds, most_local_count(step.in.gpu));
    }
    if (!is_vector_memory(step) || !counts_as_store(step)) return;
    const bool is_private = step.in.name.starts_with("scratch_");
    own.unfinished.push_back(operation.has(kStores) && !operation.atomic && !is_private ? history_.now : 0);
    keep_latest(own.unfinished, kMostVectorCount);
  });
}

void WaveOrder::barrier() {
  barrier_time_ = history_.now++;
  const u32 seen_far = std::ranges::max(waves_, {}, &WaveKnowledge::seen_far).seen_far;
  const bool has_read_flag = std::ranges::any_of(waves_, &WaveKnowledge::has_read_flag);
  for (WaveKnowledge& wave : waves_) {
    wave.arrival = std::exchange(wave.signal, std::nullopt).value_or(wave.arrive(barrier_time_));
    wave.seen_far = seen_far;
    wave.has_read_flag = has_read_flag;
  }
}

// On most GPUs an atomic store is the same instruction as a plain one, so any write may be a flag. It releases the
// wave's own stores that were waited for, and those that its workgroup has handed to it.
void WaveOrder::note_write(unsigned wave, Space space) {
  WaveKnowledge& own = waves_[wave];
  const u32 now = own.last_write = history_.now;
  if (space != Space::global) return;
  const u32 finished = finished_up_to(own.unfinished, now - 1), handed = std::max(barrier_time_, own.seen_near);
  const u32 written_back = needs_write_back_ ? written_back_ : kNever;
  history_.waves[first_wave_ + wave].add({now, now, finished, std::min(finished, written_back)});
  if (handed != 0)
    history_.workgroups[first_wave_ / waves_per_group_].add({now, handed, handed, std::min(handed, written_back)});
}

void WaveOrder::note_flag(unsigned wave, const Touch& written) {
  WaveKnowledge& own = waves_[wave];
  own.has_read_flag = true;
  const u32 writer = written.wave() - first_wave_;
  if (written.time == 0 || writer == wave) return;
  if (writer < waves_.size()) own.seen_near = std::max(own.seen_near, written.time);
  own.seen_far = std::max(own.seen_far, writer < waves_.size() ? waves_[writer].seen_far : written.time);
}

// The waves of a workgroup share their caches, so a flag needs no fence.
WaveOrder::Relation WaveOrder::relation_within(const Touch& earlier, unsigned wave, Space space) const {
  const WaveKnowledge& own = waves_[wave];
  const u32 seen = std::max(own.seen_near, space == Space::global ? own.seen_far : 0);
  const bool is_announced = waves_[earlier.wave() - first_wave_].last_write > earlier.time ||
                            earlier.kind == Touch::Kind::update || seen == earlier.time;
  return earlier.time <= seen && is_announced ? Relation::ordered : Relation::unordered;
}

WaveOrder::Relation WaveOrder::relation_across(const Touch& earlier, unsigned wave, bool reads_through_cache) const {
  const u32 seen = waves_[wave].seen_far;
  if (seen < earlier.time) return Relation::unordered;
  if (seen == earlier.time) return Relation::ordered;  // It is the flag itself.
  const u32 released = std::min(history_.waves[earlier.wave()].time_for(earlier),
                                history_.workgroups[earlier.wave() / waves_per_group_].time_for(earlier));
  if (released > seen) return earlier.kind == Touch::Kind::read ? Relation::unordered : Relation::not_released;
  if (!reads_through_cache || acquired_ >= released) return Relation::ordered;
  return acquired_ ? Relation::acquired_too_soon : Relation::not_acquired;
}

}  // namespace hsarr::isa
