#include "engine/debug/debugger.h"

#include <fmt/format.h>

#include <csignal>

#include "engine/replay/report.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

using Reason = Arrival::Reason;

uint32_t first_active(const isa::Pass& pass, const isa::Player& player) {
  return pass.moment.wave * player.beginning().wave_size + std::countr_zero(pass.active) % 64;
}

}  // namespace

Debugger::Debugger(HistoryOptions options) : history_(std::move(options)) {
  if (history_.dispatches().empty())
    throw Error(fmt::format("there is nothing to step through, since no kernel ran; the replay gives {}",
                            outcome_text(history_.result())));
  history_.load_latest_code();
  go_to_dispatch(0);
}

ThreadView Debugger::view_of(Focus focus) {
  history_.player(here_.position.dispatch)->go_to(here_.position.moment);
  return {history_, here_.position.dispatch, focus};
}

ThreadView Debugger::view() {
  ThreadView own = view_of(here_.focus);
  own.select(depth_);
  return own;
}

Arrival Debugger::arrive(Stop stop) {
  history_.player(stop.where.position.dispatch)->go_to(stop.where.position.moment);
  if (stop.arrival.reason != Reason::step) wanted_ = stop.where.focus;
  here_ = stop.where;
  depth_ = stop.depth;
  is_fresh_ = stop.is_fresh;
  if (const unsigned number = stop.arrival.breakpoint; number != 0) {
    const Breakpoint& breakpoint = breakpoints_.at(number);
    ++breakpoints_.at(number).hits;
    if (breakpoint.kind == Breakpoint::Kind::line) depth_ = depth_of_line(view().frames(), breakpoint.line);
    if (breakpoint.is_temporary) breakpoints_.remove(number);
  }
  return std::move(stop.arrival);
}

Debugger::Stop Debugger::at_start_of(size_t dispatch, Arrival arrival) {
  const std::shared_ptr<isa::Player> player = history_.player(dispatch);
  const uint32_t wave = player->go_to({}).value_or(std::pair(0U, 0U)).first;
  return {{{dispatch, {0, 0, wave}}, {player->course().turns[0], wave * player->beginning().wave_size}},
          std::move(arrival),
          1,
          true};
}

Debugger::Stop Debugger::at_end() {
  if (const std::optional<Whereabouts> failure = history_.place_of_failure()) return {*failure, {Reason::failure}};
  const std::shared_ptr<isa::Player> player = history_.player(last_dispatch());
  const bool has_wanted = Coordinates{.index = wanted_.workgroup}.within(player->beginning().workgroups) &&
                          Coordinates{.index = wanted_.thread}.within(size_of_workgroup(*player, wanted_.workgroup));
  Stop end{{{last_dispatch(), player->end()}, has_wanted ? wanted_ : Focus()}, {Reason::end}};
  if (!player->ends_as_taped())
    end.arrival.remarks.emplace_back(
        "This dispatch ran otherwise in the replay, so what is shown of it cannot be trusted.");
  return end;
}

void Debugger::go_to_dispatch(size_t dispatch) { arrive(at_start_of(dispatch, {Reason::start})); }

// Going forwards it stops after the store, and going back before it.
Debugger::Stop Debugger::stop_for(const Hit& hit, Position position, Direction direction) {
  Stop stop{{position, hit.focus}, {hit.change ? Reason::watch : Reason::breakpoint, hit.breakpoint}};
  if (!hit.trouble.empty())
    stop.arrival.remarks.push_back(fmt::format("Its condition has no answer: {}.", hit.trouble));
  if (!hit.change) return stop;
  history_.player(position.dispatch)->go_to(position.moment);
  ThreadView writer(history_, position.dispatch, hit.focus);
  const auto text_of = [&](const Bytes& bytes) {
    return writer.text_of(
        {"", {breakpoints_.at(hit.breakpoint).watched.type, {{analysis::Store::constant, 0, bytes.size(), bytes}}}});
  };
  const bool is_forward = direction == Direction::forward;
  stop.arrival.remarks.push_back("Old value = " + text_of(is_forward ? hit.change->before : hit.change->after));
  stop.arrival.remarks.push_back("New value = " + text_of(is_forward ? hit.change->after : hit.change->before));
  const Site site = history_.site_of(position.dispatch, {writer.pc()});
  stop.arrival.remarks.push_back(fmt::format("The store is `{}`{}.", site.instruction,
                                             writer.frame().line == 0 ? "" : " at " + writer.frame().place()));
  if (is_forward) stop.where.position.moment = position.moment.next_step();
  stop.is_fresh = is_forward;
  return stop;
}

// The places in a dispatch that stop a run once: its start, and what the checks found.
std::vector<Debugger::Stop> Debugger::marks_in(size_t dispatch, Direction direction) {
  const Launched& launched = history_.dispatches()[dispatch];
  std::vector<Stop> marks;
  for (const auto& [number, pc] : breakpoints_.at_start_of(dispatch)) {
    const std::shared_ptr<isa::Player> player = history_.player(dispatch, direction);
    Stop& mark = marks.emplace_back(at_start_of(dispatch, {Reason::breakpoint, number}));
    mark.is_fresh = false;
    const auto is_there = [&, pc = pc](const isa::Pass& pass) {
      if (pass.pc == pc) mark.where = {{dispatch, pass.moment}, {pass.workgroup, first_active(pass, *player)}};
      return pass.pc == pc;
    };
    if (pc) player->find_first({}, {[](uint64_t turn) { return turn == 0; }, is_there});
  }
  for (const Finding& finding : history_.result().findings) {
    if (finding.operation != launched.operation) continue;
    const std::shared_ptr<isa::Player> player = history_.player(dispatch, direction);
    const std::optional<Site>& site = finding.detail.site;
    const Focus focus =
        site ? Focus{flat_index(site->workgroup, player->beginning().workgroups), site->thread} : Focus();
    const auto is_there = [&](const isa::Pass& pass) {
      return pass.pc == launched.load_base + launched.kernel->entry + site->kernel_offset &&
             pass.ticks >= site->ticks && pass.moment.wave == focus.thread / player->beginning().wave_size;
    };
    if (!moments_of_findings_.contains(&finding)) {
      const auto is_own = [&](uint64_t turn) { return player->course().turns[turn] == focus.workgroup; };
      moments_of_findings_.emplace(&finding,
                                   site && launched.kernel ? player->find_first({}, {is_own, is_there}) : std::nullopt);
    }
    const std::optional<isa::Moment> moment = moments_of_findings_[&finding];
    marks.push_back({moment ? Whereabouts{{dispatch, *moment}, focus} : at_start_of(dispatch).where,
                     {Reason::finding, 0, {}, &finding}});
  }
  std::ranges::stable_sort(marks, {}, [](const Stop& mark) { return mark.where.position; });
  return marks;
}

// The host or a copy may write watched bytes between two dispatches.
std::optional<Debugger::Stop> Debugger::change_before(size_t dispatch) {
  const Writers& writers = history_.writers();
  const size_t first = writers.start_of(history_.dispatches()[dispatch - 1].operation);
  const size_t end = writers.start_of(history_.dispatches()[dispatch].operation);
  for (const auto& [number, breakpoint] : breakpoints_.all()) {
    const std::optional<isa::Watched> watched = watched_bytes_of(breakpoint);
    if (!watched || watched->space != isa::Space::global || !breakpoint.is_enabled ||
        !breakpoint.conditions.hold_for_all_threads())
      continue;
    for (size_t index = end; index-- > first;) {
      const Writer& writer = writers.all()[index];
      if (writer.kind > Writer::Kind::host || !writers.effect(writer, watched->range)) continue;
      const char* who = writer.kind == Writer::Kind::host   ? "The host"
                        : writer.kind == Writer::Kind::copy ? "A copy"
                                                            : "A fill";
      return at_start_of(dispatch,
                         {Reason::watch,
                          number,
                          {fmt::format("{} wrote there before this dispatch, in event {}.", who, writer.event)}});
    }
  }
  return std::nullopt;
}

// Without `from`, in the whole dispatch.
std::optional<Debugger::Stop> Debugger::search(size_t dispatch, std::optional<isa::Moment> from, Direction direction) {
  const bool is_forward = direction == Direction::forward;
  std::vector<Stop> marks = marks_in(dispatch, direction);
  std::erase_if(marks, [&](const Stop& mark) { return from && (mark.where.position.moment >= *from) != is_forward; });
  std::optional<Stop> nearest = marks.empty() ? std::nullopt : std::optional(is_forward ? marks.front() : marks.back());
  Hit hit;
  std::optional<isa::Lookout> lookout = breakpoints_.lookout(dispatch, direction, wanted_, false, hit);
  if (!lookout) return nearest;
  lookout->wants_turn = [&, wants_turn = lookout->wants_turn](uint64_t turn) {
    const uint64_t limit = nearest ? nearest->where.position.moment.turn : turn;
    return (is_forward ? turn <= limit : turn >= limit) && wants_turn(turn);
  };
  const std::shared_ptr<isa::Player> player = history_.player(dispatch);
  const std::optional<isa::Moment> moment = is_forward ? player->find_first(from.value_or(isa::Moment()), *lookout)
                                                       : player->find_last(from.value_or(player->end()), *lookout);
  if (!moment ||
      (nearest && (is_forward ? *moment >= nearest->where.position.moment : *moment <= nearest->where.position.moment)))
    return nearest;
  return stop_for(hit, {dispatch, *moment}, direction);
}

Arrival Debugger::run(Direction direction) {
  const bool is_forward = direction == Direction::forward;
  size_t dispatch = here_.position.dispatch;
  std::optional<isa::Moment> from =
      is_forward && !is_fresh_ ? here_.position.moment.next_wave() : here_.position.moment;
  try {
    for (bool is_first = true;; is_first = false, from.reset()) {
      if (std::optional<Stop> stop = search(dispatch, from, direction)) return arrive(std::move(*stop));
      if (is_forward ? dispatch >= last_dispatch() : dispatch == 0) break;
      const bool is_at_that_change = is_first && !is_forward && is_fresh_ && from->whole_step() == isa::Moment();
      if (std::optional<Stop> stop = is_at_that_change ? std::nullopt : change_before(dispatch + is_forward))
        return arrive(std::move(*stop));
      is_forward ? ++dispatch : --dispatch;
    }
    return arrive(is_forward ? at_end() : at_start_of(0, {Reason::start}));
  } catch (const Interrupted& interrupted) {
    if (interrupted.signal != SIGINT || dispatch == here_.position.dispatch ||
        !history_.has_tape(dispatch + !is_forward))
      throw;
    forget_interruption();
    return arrive(at_start_of(dispatch + !is_forward, {Reason::interrupted}));
  }
}

bool Debugger::focus_on(const std::optional<Coordinates>& workgroup, const std::optional<Coordinates>& thread) {
  const size_t dispatch = here_.position.dispatch;
  const std::shared_ptr<isa::Player> player = history_.player(dispatch);
  const auto index_of = [](const Coordinates& chosen, const std::array<uint32_t, 3>& size, const char* whole,
                           const char* parts) {
    if (const auto index = chosen.within(size)) return *index;
    throw Error(fmt::format("this {} has {} {}, numbered from 0", whole,
                            size[1] * size[2] == 1 ? std::to_string(size[0]) : fmt::to_string(fmt::join(size, " x ")),
                            parts));
  };
  Focus focus = here_.focus;
  if (workgroup) focus.workgroup = index_of(*workgroup, player->beginning().workgroups, "dispatch", "workgroups");
  const std::array<uint32_t, 3> size = size_of_workgroup(*player, focus.workgroup);
  focus.thread = thread ? index_of(*thread, size, "workgroup", "threads")
                        : Coordinates{.index = focus.thread}.within(size).value_or(0);

  const ThreadView old = view();
  const uint64_t pc = old.is_running() ? old.pc() : 0;
  const isa::WorkgroupImage* image = player->workgroup(focus.workgroup);
  if (image && image->wave_of(focus.thread).state != isa::Wave::State::ended) {
    if (shown_pc(image->wave_of(focus.thread)) != pc) depth_ = 0;
    wanted_ = here_.focus = focus;
    return false;
  }
  const unsigned wave_size = player->beginning().wave_size;
  const auto is_own_turn = [&](uint64_t turn) { return player->course().turns[turn] == focus.workgroup; };
  const auto is_own = [&](const isa::Pass& pass) { return pass.moment.wave == focus.thread / wave_size; };
  const auto is_at_same_place = [&](const isa::Pass& pass) {
    return is_own(pass) && pass.pc == pc && (pass.active >> focus.thread % wave_size & 1) != 0;
  };
  std::optional<isa::Moment> moment = pc == 0 ? std::nullopt : player->find_first({}, {is_own_turn, is_at_same_place});
  const size_t depth = moment ? depth_ : 0;
  if (!moment) moment = player->find_first({}, {is_own_turn, is_own});
  if (!moment) throw Error("that thread never ran, since the dispatch stopped before its turn");
  arrive({{{dispatch, *moment}, focus}, {}, depth});
  wanted_ = focus;
  return true;
}

}  // namespace hsarr::engine
