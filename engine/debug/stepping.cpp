// Moving one thread by instructions, lines and frames. Meanwhile the others run too, but only its breakpoints count.

#include "engine/debug/debugger.h"
#include "hsarr/error.h"

namespace hsarr::engine {

class Debugger::Stepper {
 public:
  Stepper(Debugger& debugger, Stride stride, Direction direction)
      : debugger_(debugger), history_(debugger.history_), stride_(stride), direction_(direction) {}

  Stop step() {
    const Whereabouts start = debugger_.here_;
    use(start.position.dispatch, start.focus);
    if (std::optional<Stop> stop = step_from(start.position.moment)) return std::move(*stop);
    while (is_forward() ? dispatch_ < debugger_.last_dispatch() : dispatch_ != 0) {
      use(is_forward() ? dispatch_ + 1 : dispatch_ - 1, debugger_.wanted_);
      if (std::optional<Stop> stop = step_in_from_outside()) return std::move(*stop);
    }
    if (!is_forward()) return debugger_.at_start_of(0, {Arrival::Reason::start});
    return debugger_.at_end();
  }

 private:
  // The function and the line of each frame. A step ends where that changes.
  using Lines = std::vector<std::pair<uint64_t, uint64_t>>;
  using Test = std::function<bool(const isa::Pass&)>;
  static constexpr size_t kAllFrames = SIZE_MAX;

  bool is_forward() const { return direction_ == Direction::forward; }
  bool goes_by_lines() const { return has_lines_ && (stride_ == Stride::line || stride_ == Stride::line_over_calls); }
  bool goes_over_calls() const {
    return stride_ == Stride::line_over_calls || stride_ == Stride::instruction_over_calls;
  }
  const Launched& launched() const { return history_.dispatches()[dispatch_]; }

  void use(size_t dispatch, Focus wanted) {
    dispatch_ = dispatch;
    player_ = history_.player(dispatch, direction_);
    if (!Coordinates{.index = wanted.workgroup}.within(player_->beginning().workgroups) ||
        std::ranges::count(player_->course().turns, wanted.workgroup) == 0)
      wanted.workgroup = player_->course().turns[0];
    if (!Coordinates{.index = wanted.thread}.within(size_of_workgroup(*player_, wanted.workgroup))) wanted.thread = 0;
    focus_ = wanted;
    const Kernel* kernel = stride_ >= Stride::line ? launched().kernel : nullptr;
    has_lines_ = kernel && history_.code(dispatch).statements().has_any_in(Range::of(kernel->entry, kernel->code_size));
  }

  std::vector<Frame> frames_of(const isa::Pass& pass) const {
    return history_.code(dispatch_).frames(launched().load_base, pass.pc, pass.calls);
  }

  static Lines lines_of(const std::vector<Frame>& frames, size_t depth) {
    Lines lines;
    for (const Frame& frame : std::span(frames).first(std::min(depth, frames.size())))
      lines.emplace_back(frame.identity, frame.line);
    return lines;
  }

  Lines lines_of(const isa::Pass& pass, size_t depth) const {
    const std::vector<Frame> frames = frames_of(pass);
    return lines_of(frames, std::min(depth, own_depth(frames)));
  }

  bool is_active(const isa::Pass& pass) const {
    return (pass.active >> focus_.thread % player_->beginning().wave_size & 1) != 0;
  }

  bool starts_statement(const isa::Pass& pass) const {
    LoadedCode& code = history_.code(dispatch_);
    const uint64_t address = pass.pc - launched().load_base;
    return is_active(pass) && code.statements().starts_at(address) && !code.is_in_prologue(address) &&
           lines_of(pass, kAllFrames).back().second != 0;
  }

  // The next moment in either direction at which the wave passes the test, or hits a breakpoint. `from` counts
  // forwards.
  std::optional<Stop> find(isa::Moment from, Direction direction, const Test& test, bool heeds_breakpoints = true) {
    Hit hit;
    std::optional<isa::Lookout> theirs =
        heeds_breakpoints ? debugger_.breakpoints_.lookout(dispatch_, direction, focus_, true, hit) : std::nullopt;
    isa::Lookout lookout = theirs.value_or(isa::Lookout());
    lookout.wants_turn = [&](uint64_t turn) { return player_->course().turns[turn] == focus_.workgroup; };
    lookout.stops_at = [&](const isa::Pass& pass) {
      if (pass.moment.wave != focus_.thread / player_->beginning().wave_size) return false;
      const bool passes = test(pass);
      if (theirs && theirs->stops_at(pass)) return true;
      if (passes) hit = {};
      return passes;
    };
    const auto moment =
        direction == Direction::forward ? player_->find_first(from, lookout) : player_->find_last(from, lookout);
    if (!moment) return std::nullopt;
    if (hit.breakpoint != 0) return debugger_.stop_for(hit, {dispatch_, *moment}, direction);
    return Stop{{{dispatch_, *moment}, focus_}};
  }

  std::optional<Stop> next_line(isa::Moment from, const Lines& lines, size_t depth) {
    std::optional<Stop> stop = find(from, Direction::forward, [&](const isa::Pass& pass) {
      return starts_statement(pass) && lines_of(pass, depth) != lines;
    });
    if (stop && stop->arrival.breakpoint == 0 && depth != kAllFrames) stop->depth = depth_at(*stop, depth);
    return stop;
  }

  // To the start of the latest run of statements on one line.
  std::optional<Stop> previous_line(isa::Moment before, size_t depth) {
    Lines lines;
    std::optional<Stop> last = find(before, Direction::backward, [&](const isa::Pass& pass) {
      if (starts_statement(pass)) lines = lines_of(pass, depth);
      return starts_statement(pass);
    });
    if (!last || last->arrival.breakpoint != 0) return last;
    if (depth != kAllFrames) depth = lines.size();
    std::optional<Stop> other =
        find(last->where.position.moment.whole_step(), Direction::backward,
             [&](const isa::Pass& pass) { return starts_statement(pass) && lines_of(pass, depth) != lines; });
    if (other && other->arrival.breakpoint != 0 && !ends_other_line(*other, lines, depth)) return other;
    last = find(
        other ? other->where.position.moment.next_step() : isa::Moment(), Direction::forward,
        [&](const isa::Pass& pass) { return starts_statement(pass); }, false);
    if (last && depth != kAllFrames) last->depth = depth;
    return last;
  }

  std::vector<Frame> frames_at(const Stop& stop) const {
    player_->go_to(stop.where.position.moment);
    return ThreadView(history_, dispatch_, focus_).frames();
  }

  size_t depth_at(const Stop& stop, size_t most) const { return std::min(most, own_depth(frames_at(stop))); }

  // A breakpoint on the line before is not reached.
  bool ends_other_line(const Stop& stop, const Lines& lines, size_t depth) const {
    return stop.arrival.reason == Arrival::Reason::breakpoint &&
           lines_of(frames_at(stop), depth_at(stop, depth)) != lines;
  }

  std::optional<Stop> step_from(isa::Moment here) {
    ThreadView view = debugger_.view();
    if (!view.is_running()) {
      if (stride_ == Stride::out_of_frame) view.pc();
      return is_forward() ? std::nullopt : step_in_from_outside();
    }
    // A wave that waits for its turn stands before its next instruction, so that one is no move.
    const uint32_t wave = focus_.thread / player_->beginning().wave_size;
    const auto stepping = player_->go_to(here);
    const bool is_in_step = stepping && here.turn < player_->end().turn &&
                            player_->course().turns[here.turn] == focus_.workgroup && wave >= stepping->first &&
                            wave <= stepping->second;
    const bool waits_before_instruction =
        !is_in_step && player_->workgroup(focus_.workgroup)->waves[wave].state == isa::Wave::State::running;
    const std::vector<Frame> frames = stride_ == Stride::instruction ? std::vector<Frame>() : view.frames();
    const size_t depth = stride_ == Stride::instruction ? 0 : view.depth(),
                 calls = frames.empty() ? 0 : frames.back().call;
    isa::Moment from = is_forward() && is_in_step ? here.next_step() : here.whole_step();
    if (is_forward() && waits_before_instruction) {
      const std::optional<Stop> own = find(from, direction_, [](const isa::Pass&) { return true; }, false);
      if (!own) return std::nullopt;
      from = own->where.position.moment.next_step();
    }

    if (stride_ == Stride::out_of_frame) return leave(from, frames, depth);
    if (!goes_by_lines()) {
      std::optional<Stop> stop = find(
          from, direction_, [&](const isa::Pass& pass) { return !goes_over_calls() || pass.calls.size() <= calls; },
          goes_over_calls());
      if (stop && stop->arrival.breakpoint == 0) stop->depth = 0;
      return stop;
    }
    if (!is_forward()) return previous_line(from, goes_over_calls() ? depth : kAllFrames);
    const bool is_before_inlined_call = !goes_over_calls() && depth < own_depth(frames) &&
                                        frames[depth].call == frames[depth - 1].call && frames[depth].call == calls &&
                                        frames[depth].line != 0;
    if (is_before_inlined_call) return Stop{debugger_.here_, {}, depth + 1};
    return next_line(from, lines_of(frames, goes_over_calls() ? depth : own_depth(frames)),
                     goes_over_calls() ? depth : kAllFrames);
  }

  std::optional<Stop> leave(isa::Moment from, const std::vector<Frame>& frames, size_t depth) {
    if (depth == 1) throw Error("this is the kernel's own frame, which has no caller; `continue` runs on");
    std::optional<Stop> stop = find(from, direction_, [&](const isa::Pass& pass) {
      if (!is_active(pass) || pass.calls.size() > frames[depth - 1].call) return false;
      const std::vector<Frame> now = frames_of(pass);
      const bool has_left =
          now.size() < depth || !std::ranges::equal(std::span(now).first(depth), std::span(frames).first(depth), {},
                                                    &Frame::identity, &Frame::identity);
      return has_left && (!has_lines_ || now.back().line != 0);
    });
    if (stop && stop->arrival.breakpoint == 0) stop->depth = depth_at(*stop, depth - 1);
    return stop;
  }

  std::optional<Stop> step_in_from_outside() {
    const size_t depth = goes_over_calls() ? 1 : kAllFrames;
    if (goes_by_lines()) return is_forward() ? next_line({}, {}, depth) : previous_line(player_->end(), depth);
    return find(
        is_forward() ? isa::Moment() : player_->end(), direction_, [](const isa::Pass&) { return true; }, false);
  }

  Debugger& debugger_;
  History& history_;
  const Stride stride_;
  const Direction direction_;
  size_t dispatch_ = 0;
  std::shared_ptr<isa::Player> player_;
  Focus focus_;
  bool has_lines_ = false;
};

Arrival Debugger::step(Stride stride, Direction direction) { return arrive(Stepper(*this, stride, direction).step()); }

}  // namespace hsarr::engine
