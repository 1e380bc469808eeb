#include "emulator/playback/player.h"

#include <ranges>

#include "emulator/playback/step_counter.h"
#include "emulator/playback/tape_memory.h"
#include "emulator/playback/taping.h"
#include "hsarr/error.h"

namespace hsarr::isa {
namespace {

using HostClock = std::chrono::steady_clock;

// Checkpoints are evenly spaced in the host's time. Past either limit every other one goes.
constexpr HostClock::duration kFirstSpacing = std::chrono::milliseconds(2);
constexpr size_t kMostCheckpoints = 256;
constexpr u64 kMostCheckpointBytes = 1024 * kMiB;

// Leaves a turn half run.
struct Halted {};

}  // namespace

class Player::Impl {
 public:
  Impl(std::shared_ptr<const Tape> played, std::function<void()> between_turns)
      : tape(std::move(played)), memory(*tape), between_turns_(std::move(between_turns)), launch_(tape->course.launch) {
    launch_.interrupt = [](u32) {};
    launch_.wave_sync = &wave_sync_;
    launch_.follows_calls = true;
    try {
      MemoryView view(memory);
      kernel_.emplace(launch_, view);
    } catch (const Fault&) {
      throw Error("its kernel never started");
    }
    beginning = {kernel_->first_wave.pc, kernel_->first_wave.size, kernel_->workgroups, kernel_->has_private_base};
    live.start(*kernel_, 0);
    checkpoints_[0] = latest_ = checkpoint();
  }

  // To the start of a turn.
  void seek(u64 turn) {
    const Checkpoint& spaced = std::prev(checkpoints_.upper_bound(turn))->second;
    const Checkpoint& nearest = latest_.turn <= turn && latest_.turn > spaced.turn ? latest_ : spaced;
    if (is_in_turn_ || next_turn > turn || next_turn < nearest.turn) restore(nearest);
    while (next_turn < turn) run_turn(nullptr);
  }

  // The same, for a turn that will probably be wanted again.
  void seek_and_keep(u64 turn) {
    seek(turn);
    if (latest_.turn != turn) latest_ = checkpoint();
  }

  // False if the observer halted it.
  bool run_turn(Observer* observer, bool halts_at_end = false) {
    between_turns_();
    const auto began = HostClock::now();
    start_turn();
    live.lend_to(observer);
    CodeCache& code = observer ? observed_code_ : plain_code_;
    code.begin({launch_.gpu, beginning.wave_size, observer != nullptr}, 1);
    MemoryView view(memory);
    Halt halt;
    Turn turn({}, halt);
    try {
      const bool has_finished = live.run(turn, view, code) == Workgroup::Progress::finished;
      show_live(halt.stopped ? &halt.stop : nullptr);
      if (halts_at_end) return false;
      if (has_finished) {
        images_.erase(live.index());
      } else {
        images_[live.index()] = live_image();
      }
    } catch (const Halted&) {
      return false;
    }
    is_in_turn_ = false;
    ++next_turn;
    consider_checkpoint(HostClock::now() - began);
    return true;
  }

  // A gang's waves hold the end of their block as their pc, so this notes the true one.
  void show_live(const Step& step) {
    const unsigned first = step.gang.first_thread / step.gang.wave_size;
    standing_ = {step.in.pc, first, first + step.gang.lanes / step.gang.wave_size - 1};
    live_image_.reset();
  }

  void show_live(const Stop* stop) {
    standing_.reset();
    if (stop)
      standing_ = {stop->place.pc, stop->place.thread / beginning.wave_size, stop->place.thread / beginning.wave_size};
    live_image_.reset();
  }

  const WorkgroupImage* image_of(u64 workgroup) {
    if (is_in_turn_ && workgroup == live.index()) return live_image().get();
    const auto found = images_.find(workgroup);
    return found == images_.end() ? nullptr : found->second.get();
  }

  std::vector<u64> resident_workgroups() const {
    const auto indices = std::views::keys(images_);
    std::vector<u64> all(indices.begin(), indices.end());
    if (is_in_turn_ && !images_.contains(live.index()))
      all.insert(std::ranges::lower_bound(all, live.index()), live.index());
    return all;
  }

  u64 checkpoint_before(u64 turn) const { return std::prev(checkpoints_.upper_bound(turn))->first; }

  class Scout;

  struct Standing {
    u64 pc = 0;
    u32 first_wave = 0, last_wave = 0;
  };
  const std::optional<Standing>& standing() const { return standing_; }

  const std::shared_ptr<const Tape> tape;
  TapeMemory memory;
  Beginning beginning;
  Workgroup live;  // Each in turn.
  u64 next_turn = 0;
  std::optional<Moment> halted_at;

 private:
  using Images = std::map<u64, std::shared_ptr<const WorkgroupImage>>;

  struct Checkpoint {
    u64 turn = 0;
    TapeMemory::State memory;
    Images images;
    WaveSync wave_sync;
    u64 new_bytes = 0;
  };

  void start_turn() {
    is_in_turn_ = true;
    halted_at.reset();
    for (auto [update, end] = tape->updates.equal_range(next_turn); update != end; ++update)
      memory.replace(update->second);
    const u64 index = tape->course.turns[next_turn];
    live.start(*kernel_, index);
    if (const auto image = images_.find(index); image != images_.end()) live.restore(*image->second);
  }

  const std::shared_ptr<const WorkgroupImage>& live_image() {
    if (live_image_) return live_image_;
    const auto image = std::make_shared<WorkgroupImage>(live.save());
    for (u32 wave = standing_ ? standing_->first_wave : 0; standing_ && wave <= standing_->last_wave; ++wave)
      image->waves.at(wave).pc = standing_->pc;
    return live_image_ = image;
  }

  Checkpoint checkpoint() {
    Checkpoint made{.turn = next_turn, .images = images_, .wave_sync = wave_sync_};
    made.memory = memory.save(made.new_bytes);
    return made;
  }

  void restore(const Checkpoint& checkpoint) {
    next_turn = checkpoint.turn;
    memory.restore(checkpoint.memory);
    images_ = checkpoint.images;
    wave_sync_ = checkpoint.wave_sync;
    is_in_turn_ = false;
    halted_at.reset();
  }

  void consider_checkpoint(HostClock::duration time_of_turn) {
    if (next_turn <= frontier_) return;
    frontier_ = next_turn;
    if ((since_checkpoint_ += time_of_turn) < spacing_) return;
    since_checkpoint_ = {};
    const Images& previous = checkpoints_.rbegin()->second.images;
    Checkpoint& added = checkpoints_[next_turn] = checkpoint();
    for (const auto& [index, image] : added.images) {
      if (const auto same = previous.find(index); same == previous.end() || same->second != image)
        added.new_bytes += image->size();
    }
    bytes_ += added.new_bytes;
    if (checkpoints_.size() > kMostCheckpoints || bytes_ > kMostCheckpointBytes) thin_out();
  }

  void thin_out() {
    bool goes = true;
    for (auto next = std::next(checkpoints_.begin()); next != checkpoints_.end(); goes = !goes) {
      if (goes) bytes_ -= next->second.new_bytes;
      next = goes ? checkpoints_.erase(next) : std::next(next);
    }
    spacing_ *= 2;
  }

  const std::function<void()> between_turns_;
  Launch launch_;
  WaveSync wave_sync_ = tape->course.wave_sync;
  std::optional<Kernel> kernel_;
  CodeCache plain_code_, observed_code_;

  Images images_;
  bool is_in_turn_ = false;
  std::optional<Standing> standing_;
  std::shared_ptr<const WorkgroupImage> live_image_;

  std::map<u64, Checkpoint> checkpoints_;  // By turn.
  Checkpoint latest_;
  u64 frontier_ = 0, bytes_ = 0;
  HostClock::duration spacing_ = kFirstSpacing, since_checkpoint_{};
};

// Shows a lookout the moments [from, to) of one turn.
class Player::Impl::Scout final : public Observer {
 public:
  enum class Wanted : bool { first, last };

  Scout(Impl& player, const Lookout& lookout, Moment from, Moment to, Wanted wanted)
      : player_(player), lookout_(lookout), from_(from), to_(to), wanted_(wanted) {}

  void before(const Step& step) override {
    if (!counter_.count(step)) return;
    player_.show_live(step);
    if (moment_of(0) >= to_) halt();
    if (!lookout_.stops_at || moment_of(0) < from_.whole_step()) return;
    step.gang.for_each_wave([&](const WaveView& wave) {
      if (is_wanted(wave) && lookout_.stops_at(pass_of(step, wave))) note(wave);
    });
    if (found && wanted_ == Wanted::first) halt();
  }

  void access(const Access& access) override {
    for (size_t i = 0; access.writes && i < lookout_.watched.size(); ++i) {
      const auto& [space, range, workgroup] = lookout_.watched[i];
      if (space != access.space || (space == Space::lds && workgroup != player_.live.index())) continue;
      for_each_lane(wants_changes() ? access.lanes : 0, [&](unsigned lane) {
        if (!range.overlaps(Range::of(access.addresses[lane], access.size))) return;
        const auto [change, is_new] = changes_.try_emplace(i, Change{i});
        if (is_new) change->second.before = contents(i);
        if (is_new || range.size() <= access.size) change->second.thread = access.wave.thread(lane);
      });
    }
  }

  void after(const Step& step) override {
    for (auto& [index, change] : std::exchange(changes_, {})) {
      const WaveView wave = step.gang.view_of(change.thread - step.gang.first_thread);
      change.after = contents(index);
      player_.show_live(step);
      if (change.after != change.before && wants_changes() && lookout_.stops_for(pass_of(step, wave), change))
        note(wave);
    }
    if (found && wanted_ == Wanted::first) throw Halted{};
  }

  std::optional<Moment> found;

 private:
  Moment moment_of(u32 wave) const { return {player_.next_turn, counter_.number(), wave}; }

  bool is_wanted(const WaveView& wave) const {
    return moment_of(wave.number) >= from_ && moment_of(wave.number) < to_ && !(found && wanted_ == Wanted::first);
  }

  // A step has not run until the next one stands.
  bool wants_changes() const {
    return moment_of(0) >= from_.whole_step() && moment_of(0) < to_.whole_step() &&
           !(found && wanted_ == Wanted::first);
  }

  void note(const WaveView& wave) { found = moment_of(wave.number); }

  [[noreturn]] void halt() {
    player_.halted_at = moment_of(0);
    throw Halted{};
  }

  Pass pass_of(const Step& step, const WaveView& wave) const {
    Workgroup& group = *step.gang.group;
    return {moment_of(wave.number),
            group.index(),
            step.in.pc,
            wave.active,
            group.clock().ticks(),
            group.observers().calls_of(wave.number)};
  }

  Bytes contents(size_t watched) const {
    const auto& [space, range, workgroup] = lookout_.watched[watched];
    Bytes bytes(range.size());
    MemoryView view(player_.memory);
    const std::span<const std::byte> lds = player_.live.lds();
    for (u64 address = range.begin; address < range.end;) {
      auto rest = space == Space::lds ? lds.subspan(std::min<u64>(address, lds.size())) : view.rest_of_mapping(address);
      rest = rest.first(std::min<u64>(rest.size(), range.end - address));
      if (!rest.empty()) std::memcpy(&bytes[address - range.begin], rest.data(), rest.size());
      address += rest.empty() ? kPageSize - address % kPageSize : rest.size();
    }
    return bytes;
  }

  Impl& player_;
  const Lookout& lookout_;
  const Moment from_, to_;
  const Wanted wanted_;
  StepCounter counter_;
  std::map<size_t, Change> changes_;  // That the current step may make.
};

Player::Player(std::shared_ptr<const Tape> tape, std::function<void()> between_turns)
    : impl_(std::make_unique<Impl>(std::move(tape), std::move(between_turns))) {}
Player::~Player() = default;

const Course& Player::course() const { return impl_->tape->course; }
const Beginning& Player::beginning() const { return impl_->beginning; }
u64 Player::turn() const { return impl_->next_turn; }

std::optional<Moment> Player::find_first(Moment from, const Lookout& lookout) {
  bool is_first = true;
  for (u64 turn = from.turn; turn < end().turn; ++turn) {
    if (!lookout.wants_turn(turn)) continue;
    std::exchange(is_first, false) ? impl_->seek_and_keep(turn) : impl_->seek(turn);
    Impl::Scout scout(*impl_, lookout, from, end(), Impl::Scout::Wanted::first);
    if (!impl_->run_turn(&scout)) return scout.found;
  }
  return std::nullopt;
}

// The latest turn is tried alone, since most searches end there. Then come the stretches between checkpoints.
std::optional<Moment> Player::find_last(Moment before, const Lookout& lookout) {
  u64 limit = std::min(before.turn + (before > Moment{before.turn}), end().turn);
  for (bool is_first = true;; is_first = false) {
    while (limit != 0 && !lookout.wants_turn(limit - 1)) --limit;
    if (limit == 0) return std::nullopt;
    const u64 first = is_first ? limit - 1 : impl_->checkpoint_before(limit - 1);
    std::optional<Moment> found;
    for (u64 turn = first; turn < limit; ++turn) {
      if (!lookout.wants_turn(turn)) continue;
      turn + 1 == limit ? impl_->seek_and_keep(turn) : impl_->seek(turn);
      Impl::Scout scout(*impl_, lookout, {}, before, Impl::Scout::Wanted::last);
      impl_->run_turn(&scout);
      if (scout.found) found = scout.found;
    }
    if (found) return found;
    limit = first;
  }
}

std::vector<u64> Player::turns_that_may_write(Range range) const {
  std::vector<u64> turns;
  for (const auto& [turn, hull] : course().stores) {
    if (range.overlaps(Range::of(hull.address, hull.size))) turns.push_back(turn);
  }
  return turns;
}

std::optional<std::pair<u32, u32>> Player::go_to(Moment moment) {
  moment = std::min(moment.whole_step(), end());
  if (impl_->halted_at != moment) {
    impl_->seek_and_keep(moment.turn);
    if (moment == end()) return std::nullopt;
    const Lookout nothing;
    Impl::Scout scout(*impl_, nothing, {}, moment, Impl::Scout::Wanted::first);
    impl_->run_turn(&scout, true);
    impl_->halted_at = moment;
  }
  const auto& standing = impl_->standing();
  return standing ? std::optional(std::pair(standing->first_wave, standing->last_wave)) : std::nullopt;
}

bool Player::ends_as_taped() {
  go_to(end());
  return fingerprint_of(course().written, impl_->memory) == course().fingerprint;
}

const WorkgroupImage* Player::workgroup(u64 index) { return impl_->image_of(index); }
std::vector<u64> Player::resident_workgroups() const { return impl_->resident_workgroups(); }

bool Player::read(u64 address, std::span<uint8_t> bytes) {
  try {
    MemoryView(impl_->memory).read(address, std::as_writable_bytes(bytes), 0);
    return true;
  } catch (const Fault&) {
    return false;
  }
}

void Player::show_turn(u64 turn, Observer& observer) {
  impl_->seek(turn);
  impl_->run_turn(&observer);
}

Workgroup& Player::stand_in() { return impl_->live; }

}  // namespace hsarr::isa
