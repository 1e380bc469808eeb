#include "engine/debug/tracker.h"

#include <fmt/core.h>

#include "analysis/decode/kernargs.h"
#include "analysis/decode/own_line.h"
#include "analysis/wording.h"
#include "engine/debug/thread_view.h"

namespace hsarr::engine {
namespace {

using isa::Making;
using isa::Space;
using StepKind = OriginStep::Kind;

// A sum of thousands of terms would lead to thousands of chains. These bound how many are followed.
constexpr size_t kRoundsOfLoad = 2;
constexpr size_t kMostWordsBetweenDispatches = 16;

std::string number_text(const Making& making) {
  if (!making.real) return making.value.empty() ? "a value" : analysis::value_text(making.value);
  return making.value.size() == sizeof(double) ? fmt::format("{}", *making.real)
                                               : fmt::format("{}", static_cast<float>(*making.real));
}

bool agrees(const isa::Spot& spot, const Writers::Effect& effect) {
  return !spot.value || effect.value.empty() || spot.part(effect.bytes).value == value_at<uint32_t>(effect.value);
}

}  // namespace

isa::Lineage& Tracker::lineage_of(size_t dispatch) {
  start_visit(dispatch);
  return *lineage_;
}

void Tracker::start_visit(size_t dispatch) {
  if (visited_ == dispatch) return;
  if (lineage_) effort_left_ -= std::min(effort_left_, lineage_->effort());
  lineage_.reset();
  tallies_.clear();
  player_ = history_.player(dispatch);
  lineage_.emplace(*player_);
  visited_ = dispatch;
}

bool Tracker::is_copying() const { return launched().kernel && launched().kernel->symbol.starts_with("__amd_rocclr_"); }

bool Tracker::has_writer(Range bytes, size_t before_writer) const {
  const std::vector<Writer>& all = history_.writers().all();
  return std::ranges::any_of(std::span(all).first(std::min(before_writer, all.size())), [&](const Writer& writer) {
    const auto dispatch =
        writer.kind == Writer::Kind::dispatch ? history_.find_operation(writer.operation) : std::nullopt;
    return dispatch ? history_.label(*dispatch).first_written_in(bytes).has_value() : writer.span.overlaps(bytes);
  });
}

std::string Tracker::place_text(size_t dispatch, Space space, uint64_t address) const {
  if (space != Space::global)
    return fmt::format("byte {} of {}", address, space == Space::lds ? "LDS" : "private memory");
  const uint64_t event = history_.dispatches()[dispatch].event;
  return history_.buffer_at(address, event) ? history_.describe(address, event) : analysis::hex(address);
}

void Tracker::note(const std::string& text) {
  if (std::ranges::count(notes_, text) == 0) notes_.push_back(text);
}

void Tracker::list(Time time, OriginStep step, const std::string& identity) {
  if (listed_.insert(identity).second) steps_.emplace(time, std::move(step));
}

// Steps that only compute are told apart by their line, and the others by their words.
void Tracker::list_in_dispatch(StepKind kind, const Making* making, std::string message, std::string value) {
  OriginStep step{kind, launched().number, launched().event,  launched().name, {},
                  {},   std::move(value),  std::move(message)};
  if (making) step.site = history_.site_of(visited_, making->place);
  if (making && making->space == Space::global && kind <= StepKind::atomic) step.address = making->address;
  const std::string line = !step.site                  ? ""
                           : step.site->source.empty() ? analysis::hex(making->place.pc)
                                                       : analysis::own_line(step.site->source);
  const std::string identity = fmt::format("{} {} {}", visited_, kind > StepKind::copy ? "" : line,
                                           kind == StepKind::computation ? "" : step.message);
  list({history_.writers().start_of(launched().operation), making ? making->cursor : isa::Cursor()}, std::move(step),
       identity);
}

void Tracker::follow_from_outside(const isa::Spot& spot, size_t before_writer) {
  search_writers({spot}, before_writer);
}

void Tracker::follow_within(size_t dispatch, const isa::Spot& spot, isa::Cursor before) {
  start_visit(dispatch);
  queue({spot}, before);
}

void Tracker::follow_making(size_t dispatch, const Making& making) {
  start_visit(dispatch);
  take({}, making);
}

void Tracker::follow_inputs(size_t dispatch, const Making& access, std::string message) {
  start_visit(dispatch);
  list_in_dispatch(StepKind::access, &access, std::move(message), analysis::hex(access.address));
  const Site site = history_.site_of(dispatch, access.place);
  const auto user = std::make_shared<Making>(access);
  for (const Making::Input& input : access.inputs)
    queue({input.spot, 1, user, site.source.empty() ? "" : analysis::own_line(site.source), false}, access.cursor);
}

void Tracker::search_writers(Lead lead, size_t before_writer, std::optional<uint64_t> except_operation) {
  const Writers& writers = history_.writers();
  const Range range = lead.spot.range();
  const auto search_rest = [&](Range covered, size_t writer) {
    for (const Range rest : {Range{range.begin, covered.begin}, Range{covered.end, range.end}}) {
      Lead other = lead;
      other.spot = lead.spot.part(rest.empty() ? range : rest);
      if (!rest.empty()) search_writers(other, writer + (rest.begin > range.begin), except_operation);
    }
    lead.spot = lead.spot.part(covered);
  };
  for (size_t index = std::min(before_writer, writers.all().size()); index-- > 0;) {
    const Writer& writer = writers.all()[index];
    if (writer.kind == Writer::Kind::dispatch) {
      const auto dispatch =
          writer.operation == except_operation ? std::nullopt : history_.find_operation(writer.operation);
      const auto written = dispatch ? history_.label(*dispatch).first_written_in(range) : std::nullopt;
      if (!written) continue;
      search_rest(*written, index);
      return waiting_[index].push_back(
          {.spot = lead.spot, .weight = lead.weight, .has_come_in = true, .is_doubted = lead.is_doubted});
    }
    const std::optional<Writers::Effect> effect = writers.effect(writer, range);
    if (!effect || (lead.is_doubted && !agrees(lead.spot, *effect))) continue;
    search_rest(effect->bytes, index);
    return take_effect(lead, index, *effect);
  }
  list({},
       {.kind = StepKind::upload,
        .address = range.begin,
        .message = fmt::format("{:#x} is the program's own memory, as it had it", range.begin)},
       fmt::format("own {}", range.begin / 8));
}

void Tracker::take_effect(const Lead& lead, size_t index, const Writers::Effect& effect) {
  const Writer& writer = history_.writers().all()[index];
  const auto place_of = [&](uint64_t address) {
    return history_.buffer_at(address, writer.event) ? history_.describe(address, writer.event)
                                                     : fmt::format("host memory at {:#x}", address);
  };
  const uint64_t address = effect.bytes.begin;
  const ByteView known = lead.spot.value ? bytes_of(*lead.spot.value).first(lead.spot.size) : ByteView(effect.value);
  OriginStep step{.event = writer.event,
                  .address = address,
                  .value = known.empty() || known.size() == 3 ? "" : analysis::value_text(known)};
  const std::string value = step.value.empty() ? "it" : step.value, place = place_of(address);
  const auto say = [&](StepKind kind, std::string message) {
    step.kind = kind;
    step.message = std::move(message);
  };
  const bool is_changed_unseen = lead.is_doubted && lead.spot.value.value_or(0) != 0;
  switch (writer.kind) {
    case Writer::Kind::copy:
      say(StepKind::copy,
          fmt::format("the copy of event {} brings {} from {}", writer.event, value, place_of(effect.source)));
      break;
    case Writer::Kind::fill:
      say(StepKind::fill, fmt::format("the fill of event {} puts {} at {}", writer.event, value, place));
      break;
    case Writer::Kind::host:
      say(StepKind::upload, fmt::format("the host writes {} to {} (event {})", value, place, writer.event));
      break;
    case Writer::Kind::snapshot:
      say(StepKind::outside,
          fmt::format("{} is at {} when the trace begins, so what wrote it was cut off", value, place));
      break;
    case Writer::Kind::image_call:
      say(StepKind::outside, fmt::format("{} is at {}, in an image that the runtime may have written in event {}",
                                         value, place, writer.event));
      break;
    case Writer::Kind::code:
      say(StepKind::constant, fmt::format("{} is loaded with the code, at {}", value, place));
      break;
    case Writer::Kind::new_vram:
      say(StepKind::unwritten, fmt::format("nothing has written {} since event {} allocated it", place, writer.event));
      break;
    default:
      say(is_changed_unseen ? StepKind::outside : StepKind::upload,
          is_changed_unseen ? fmt::format("the host puts {} at {} in answer to the kernel", value, place)
                            : fmt::format("{} is at {} as the host had it; it has changed nothing there since event {}",
                                          value, place, writer.event));
  }
  // The two words of a long value make one step, and so do the host's store and the recorder's sight of it.
  list({index, {}}, std::move(step),
       fmt::format("{} {}", writer.kind == Writer::Kind::host ? "host" : std::to_string(index), address / 8));
  if (writer.kind != Writer::Kind::copy) return;
  Lead earlier = lead;
  earlier.spot.address = effect.source;
  search_writers(earlier, index);
}

void Tracker::enter(size_t writer, std::vector<Lead> leads) {
  const size_t dispatch = *history_.find_operation(history_.writers().all()[writer].operation);
  const Launched& own = history_.dispatches()[dispatch];
  history_.beat(fmt::format("Following dispatch {}", own.number));
  if (own.kernel && own.kernel->symbol.starts_with("__amd_rocclr_fill")) {
    const isa::Spot& spot = leads[0].spot;
    const std::string value = spot.value ? analysis::value_text(bytes_of(*spot.value).first(spot.size)) : "";
    return list({writer, {}},
                {.kind = StepKind::fill,
                 .event = own.event,
                 .address = spot.address,
                 .value = value,
                 .message = fmt::format("the fill of event {} puts {} at {}", own.event, value.empty() ? "it" : value,
                                        place_text(dispatch, Space::global, spot.address))},
                fmt::format("fill {}", writer));
  }
  start_visit(dispatch);
  for (Lead& lead : leads) queue(std::move(lead), {player_->end().turn});
}

void Tracker::queue(Lead lead, isa::Cursor before) {
  const std::optional<isa::Cursor> next = lineage_->rewind(lead.spot, before);
  if (next) {
    leads_.emplace(*next, std::move(lead));
  } else {
    reach_start(std::move(lead));
  }
}

void Tracker::run_visit() {
  while (!leads_.empty() && lineage_->effort() < effort_left_) {
    auto next = leads_.extract(leads_.begin());
    if (const std::optional<Making> making = lineage_->last_making(next.mapped().spot, next.key())) {
      take(next.mapped(), *making);
    } else {
      queue(std::move(next.mapped()), {next.key().turn});
    }
  }
}

// Of an instruction that runs again and again, the latest rounds are followed, and any that weighs much more than
// those.
bool Tracker::admits(const Making& making, double weight) {
  Tally& tally = tallies_[making.place.pc];
  if (tally.followed.contains(making.cursor) && making.kind == Making::Kind::loaded) return true;
  if (tally.followed.size() >= kRoundsOfLoad && !(weight > 2 * tally.heaviest)) {
    passed_over_ += tally.passed_over.insert(making.cursor).second;
    return false;
  }
  tally.followed.insert(making.kind == Making::Kind::loaded ? making.cursor : isa::Cursor{0, tally.followed.size()});
  tally.heaviest = std::max(tally.heaviest, weight);
  return true;
}

void Tracker::take(const Lead& lead, const Making& making) {
  for (const isa::Spot& rest : making.rest) {
    Lead other = lead;
    other.spot = rest;
    queue(other, making.cursor);
  }
  if (!taken_.emplace(visited_, making.cursor, lead.spot.address, making.place.thread, lead.spot.halves).second) return;
  const bool is_launch_data =
      making.kind == Making::Kind::loaded && making.space == Space::global &&
      (launched().kernarg_range().contains(making.address) ||
       Range::of(player_->course().launch.packet_address, sizeof(launched().packet)).contains(making.address));
  const bool is_plain = making.kind == Making::Kind::moved || making.space == Space::private_memory || is_launch_data;
  if (making.kind == Making::Kind::loaded && !is_plain && !admits(making, lead.weight)) return;

  Lead next{.weight = lead.weight,
            .user = std::make_shared<Making>(making),
            .shown_line = lead.shown_line,
            .is_unchanged = lead.is_unchanged && making.kind != Making::Kind::computed};
  const auto show = [&](StepKind kind, const std::string& message) {
    list_in_dispatch(kind, &making, message, making.value.empty() ? "" : number_text(making));
    next.is_unchanged = kind != StepKind::computation;
  };
  const auto place = [&] { return place_text(visited_, making.space, making.address); };
  if (is_copying()) {
    if (making.kind == Making::Kind::loaded && !is_plain) {
      const std::string value = number_text(making);
      list({history_.writers().start_of(launched().operation), {}},
           {.kind = StepKind::copy,
            .event = launched().event,
            .address = making.address,
            .value = value,
            .message = fmt::format("the copy of event {} brings {} from {}", launched().event, value, place())},
           fmt::format("copy {} {}", visited_, making.address / 8));
    }
  } else if (making.inputs.empty() && making.kind <= Making::Kind::computed) {
    if (lead.is_unchanged) show(StepKind::constant, fmt::format("{} is a constant", number_text(making)));
  } else if (!is_plain && making.kind != Making::Kind::updated) {
    const Site site = history_.site_of(visited_, making.place);
    const std::string line = site.source.empty() ? "" : analysis::own_line(site.source);
    const bool has_lines = !lead.shown_line.empty() || !line.empty();
    if (making.kind == Making::Kind::stored)
      show(StepKind::store, fmt::format("stores {} to {}", number_text(making), place()));
    if (making.kind == Making::Kind::loaded) {
      show(StepKind::load, making.inputs.empty()
                               ? fmt::format("gets {} from no memory, as a load out of range does", number_text(making))
                               : fmt::format("loads {} from {}", number_text(making), place()));
    }
    if (making.kind == Making::Kind::computed && (!has_lines || (!line.empty() && line != lead.shown_line)))
      show(StepKind::computation, fmt::format("computes {}", number_text(making)));
    if (!line.empty()) next.shown_line = line;
  }
  for (const auto& [spot, share] : making.inputs) {
    const bool is_operand_of_atomic = making.kind == Making::Kind::updated && spot.space == Space::registers;
    if (is_operand_of_atomic && !admits(making, share)) continue;
    if (is_operand_of_atomic) show(StepKind::atomic, fmt::format("updates {} with {}", place(), number_text(making)));
    next.spot = spot;
    next.weight = lead.weight * (is_operand_of_atomic ? 1 : share);
    queue(next, making.cursor);
  }
}

// Arguments, and what else a launch tells its kernel.
bool Tracker::ends_in_launch(const Lead& lead) {
  const uint64_t address = lead.spot.address;
  if (Range::of(player_->course().launch.packet_address, sizeof(launched().packet)).contains(address)) {
    list_in_dispatch(StepKind::launch, lead.user.get(), "takes a size of the launch");
    return true;
  }
  if (!launched().kernarg_range().contains(address)) return false;
  ThreadView thread(history_, visited_, Focus{UINT64_MAX});
  for (const Argument& argument : history_.arguments(visited_)) {
    const Range range = Range::of(argument.value.pieces[0].address, argument.value.type.size);
    if (!range.overlaps(lead.spot.range())) continue;
    const bool is_whole = range.size() <= sizeof(uint64_t);
    const Range shown = is_whole ? range : lead.spot.range() & range;
    const ByteView bytes =
        ByteView(launched().kernargs).subspan(shown.begin - launched().kernarg_range().begin, shown.size());
    const bool has_type = argument.name != argument.label || argument.value.type.kind == analysis::Type::Kind::pointer;
    const std::string value = is_whole && has_type ? thread.text_of({"", argument.value}) : analysis::value_text(bytes);
    const std::string name =
        is_whole ? argument.name : fmt::format("{} at byte {}", argument.name, shown.begin - range.begin);
    list_in_dispatch(argument.is_hidden ? StepKind::launch : StepKind::argument, lead.user.get(),
                     fmt::format("takes {} {} = {}", argument.is_hidden ? "the launch's" : "its argument", name, value),
                     value);
  }
  return true;
}

void Tracker::reach_start(Lead lead) {
  const isa::Spot& spot = lead.spot;
  const uint64_t operation = launched().operation;
  if (const auto argument = spot.space == Space::registers ? lineage_->preloaded_from(spot) : std::nullopt)
    lead.spot = {.address = *argument};
  if (spot.space == Space::global) {
    if (!lead.has_come_in && (is_copying() ? launched().kernarg_range().contains(spot.address) : ends_in_launch(lead)))
      return;
    const std::optional<uint64_t>& pause = player_->course().first_pause;
    const bool has_paused = !lead.has_come_in && pause && (!lead.user || lead.user->cursor.turn >= *pause);
    lead.is_doubted |= has_paused || lead.has_come_in;
    return search_writers(
        lead, has_paused ? history_.writers().end_of(operation) : history_.writers().start_of(operation), operation);
  }
  if (is_copying()) return;
  if (spot.space != Space::registers) {
    return list_in_dispatch(
        StepKind::unwritten, lead.user.get(),
        fmt::format("nothing has written {}", place_text(visited_, spot.space, spot.address & -uint64_t{4})));
  }
  const isa::Initial initial = lineage_->initial(spot);
  const bool is_accumulator = spot.address >= isa::kFirstAccumulator;
  if (initial == isa::Initial::nothing) {
    list_in_dispatch(StepKind::unwritten, lead.user.get(),
                     fmt::format("nothing has written the register {}{}",
                                 !spot.is_vector  ? 's'
                                 : is_accumulator ? 'a'
                                                  : 'v',
                                 spot.address % isa::kFirstAccumulator));
  } else if (initial != isa::Initial::launch_data) {
    list_in_dispatch(
        StepKind::launch, lead.user.get(),
        fmt::format("takes the id of its {}", initial == isa::Initial::thread_id ? "thread" : "workgroup"));
  } else if (lead.is_unchanged) {
    list_in_dispatch(StepKind::launch, lead.user.get(), "takes a register that the launch sets up");
  }
}

Origins Tracker::finish(std::string subject) {
  for (run_visit(); leads_.empty() && !waiting_.empty(); run_visit()) {
    std::multimap<double, std::pair<size_t, Lead>, std::greater<>> by_weight;
    std::set<std::pair<size_t, uint64_t>> distinct;
    for (auto& [writer, leads] : std::exchange(waiting_, {})) {
      for (Lead& lead : leads) {
        if (distinct.emplace(writer, lead.spot.address).second)
          by_weight.emplace(lead.weight, std::pair(writer, std::move(lead)));
      }
    }
    // Weights only shrink, so they are scaled up again.
    const double heaviest = by_weight.begin()->first;
    size_t kept = 0;
    for (auto& [weight, waiting] : by_weight) {
      waiting.second.weight = heaviest > 0 ? weight / heaviest : 1;
      ++kept <= kMostWordsBetweenDispatches ? waiting_[waiting.first].push_back(std::move(waiting.second))
                                            : static_cast<void>(++dropped_);
    }
    auto latest = waiting_.extract(waiting_.begin());
    enter(latest.key(), std::move(latest.mapped()));
  }
  if (passed_over_ != 0) {
    note(
        fmt::format("Of instructions that ran many times, the last {} rounds are followed, and those with much larger "
                    "terms. That passes over {}.",
                    kRoundsOfLoad, analysis::counted(passed_over_, "round")));
  }
  if (dropped_ != 0) {
    note(fmt::format(
        "At most {} words are followed from one dispatch to earlier ones, the largest terms first. That leaves out {}.",
        kMostWordsBetweenDispatches, dropped_));
  }
  if (!leads_.empty()) {
    note(
        fmt::format("The search stops in dispatch {}, since it has taken long. To go on, give `hsarr why` the address "
                    "and the dispatch of a step.",
                    launched().number));
  }
  Origins origins{std::move(subject), {}, std::move(notes_)};
  for (auto& [time, step] : steps_) origins.steps.push_back(std::move(step));
  return origins;
}

}  // namespace hsarr::engine
