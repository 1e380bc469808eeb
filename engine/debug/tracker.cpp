#include "engine/debug/tracker.h"

#include <fmt/format.h>

#include "analysis/decode/kernargs.h"
#include "analysis/wording.h"

namespace hsarr::engine {
namespace {

using isa::Making;
using isa::Space;
using StepKind = OriginStep::Kind;

// A sum of thousands of terms would lead to thousands of chains. These bound how many are followed.
constexpr size_t kRoundsOfLoad = 2;
constexpr size_t kMostWordsBetweenDispatches = 16;

bool agrees(const isa::Spot& spot, const Writers::Effect& effect) {
  return !spot.value || effect.value.empty() || spot.part(effect.bytes).value == value_at<uint32_t>(effect.value);
}

bool stores_another_value(const Making& making, const isa::Spot& spot) {
  return making.kind == Making::Kind::stored && spot.value &&
         Range::of(making.address, making.value.size()).contains(spot.range()) &&
         !std::ranges::equal(ByteView(making.value).subspan(spot.address - making.address, spot.size), value_in(spot));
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
  time_of_visit_ = history_.writers().start_of(launched().operation);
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

void Tracker::list(Time time, OriginStep step, Bytes value, const std::string& identity) {
  if (listed_.insert(identity).second) steps_.emplace(time, std::pair(std::move(step), std::move(value)));
}

// Empty if it has none.
std::string Tracker::line_of(const Making& making) {
  if (!launched().kernel) return "";
  const std::vector<uint64_t> calls(making.place.callers.rbegin(), making.place.callers.rend());
  const std::vector<Frame> frames = history_.code(visited_).frames(launched().load_base, making.place.pc, calls);
  const Frame& own = frames[own_depth(frames) - 1];
  return own.line == 0 ? "" : own.place();
}

// Of the steps of one line, only the latest computation is listed, and the latest access to each place.
void Tracker::list_in_dispatch(StepKind kind, const Making* making, std::string message, Bytes value) {
  const bool is_on_the_way = making && kind <= StepKind::atomic;
  const std::string line = !is_on_the_way             ? ""
                           : line_of(*making).empty() ? analysis::hex(making->place.pc)
                                                      : line_of(*making);
  const std::string identity = fmt::format("{} {} {} {:02x}", visited_, line, message,
                                           fmt::join(is_on_the_way && kind != StepKind::atomic ? Bytes() : value, ""));
  if (listed_.contains(identity)) return;
  OriginStep step{kind, launched().number, launched().event, launched().name, {}, {}, {}, std::move(message)};
  if (making) step.site = history_.site_of(visited_, making->place);
  if (is_on_the_way && making->space == Space::global) step.address = making->address;
  list({time_of_visit_, making ? making->cursor : isa::Cursor()}, std::move(step), std::move(value), identity);
}

// One access may bring several floats.
std::string Tracker::number_text(const Bytes& value) const {
  const auto known = types_.find(value);
  const isa::Type type = known == types_.end() ? isa::Type::none : known->second;
  const analysis::Type shown = *analysis::builtin_type(type == isa::Type::f16   ? "half"
                                                       : type == isa::Type::f32 ? "float"
                                                       : type == isa::Type::f64 ? "double"
                                                                                : "int");
  if (type == isa::Type::none || (is_float(type) ? value.size() % shown.size != 0 : value.size() != shown.size))
    return analysis::value_text(value);
  std::vector<std::string> parts;
  for (size_t first = 0; first < value.size(); first += shown.size)
    parts.push_back(analysis::number_text(shown, value_at<uint64_t>(ByteView(value).subspan(first, shown.size))));
  return parts.size() == 1 ? parts[0] : fmt::format("{{{}}}", fmt::join(parts, ", "));
}

void Tracker::learn_type(const Bytes& value, isa::Type type) {
  if (type != isa::Type::none) types_.emplace(value, type);
}

void Tracker::follow_from_outside(const isa::Spot& spot, size_t before_writer, uint64_t event) {
  if (!crosses({spot}, event, 0, {before_writer, {}})) search_writers({spot}, before_writer);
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
  list_in_dispatch(StepKind::access, &access, std::move(message),
                   {bytes_of(access.address).begin(), bytes_of(access.address).end()});
  const auto user = std::make_shared<Making>(access);
  for (const Making::Input& input : access.inputs) queue({input.spot, 1, user, line_of(access), false}, access.cursor);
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
      lead.user = nullptr;
      lead.spot.read_by_atomic.reset();
      lead.shown_line.clear();
      lead.is_unchanged = lead.has_come_in = true;
      return waiting_[index].push_back(std::move(lead));
    }
    const std::optional<Writers::Effect> effect = writers.effect(writer, range);
    if (!effect || (lead.is_doubted && !agrees(lead.spot, *effect))) continue;
    search_rest(effect->bytes, index);
    return take_effect(lead, index, *effect);
  }
  list({},
       {.kind = StepKind::upload,
        .address = range.begin,
        .message = fmt::format("{} is in the program's own memory at {:#x}", kValue, range.begin)},
       value_in(lead.spot), fmt::format("own {}", range.begin / 8));
}

void Tracker::take_effect(const Lead& lead, size_t index, const Writers::Effect& effect) {
  const Writer& writer = history_.writers().all()[index];
  const auto place_of = [&](uint64_t address) {
    return history_.buffer_at(address, writer.event) ? history_.describe(address, writer.event)
                                                     : fmt::format("host memory at {:#x}", address);
  };
  const uint64_t address = effect.bytes.begin;
  OriginStep step{.event = writer.event, .address = address};
  const std::string value(kValue), place = place_of(address);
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
  const Bytes bytes = lead.spot.value ? value_in(lead.spot) : effect.value;
  learn_type(bytes, lead.type);
  // The two words of a long value make one step, and so do the host's store and the recorder's sight of it.
  list({std::min(index, lead.listed_before), {}}, std::move(step), bytes,
       fmt::format("{} {}", writer.kind == Writer::Kind::host ? "host" : std::to_string(index), address / 8));
  if (writer.kind != Writer::Kind::copy) return;
  Lead earlier = lead;
  earlier.spot.address = effect.source;
  if (!crosses(earlier, writer.event, writer.operation, {index, {}})) search_writers(earlier, index);
}

void Tracker::enter(size_t writer, std::vector<Lead> leads) {
  const size_t dispatch = *history_.find_operation(history_.writers().all()[writer].operation);
  const Launched& own = history_.dispatches()[dispatch];
  history_.beat(fmt::format("Following dispatch {}", own.number));
  if (own.kernel && own.kernel->symbol.starts_with("__amd_rocclr_fill")) {
    const isa::Spot& spot = leads[0].spot;
    return list({std::min(writer, leads[0].listed_before), {}},
                {.kind = StepKind::fill,
                 .event = own.event,
                 .address = spot.address,
                 .message = fmt::format("the fill of event {} puts {} at {}", own.event, kValue,
                                        place_text(dispatch, Space::global, spot.address))},
                value_in(spot), fmt::format("fill {}", writer));
  }
  start_visit(dispatch);
  for (const Lead& lead : leads) time_of_visit_ = std::min(time_of_visit_, lead.listed_before - 1);
  for (Lead& lead : leads) queue(std::move(lead), {player_->end().turn});
}

void Tracker::queue(Lead lead, isa::Cursor before) {
  if (lead.spot.space == Space::global && !lead.has_come_in &&
      crosses(lead, launched().event, launched().operation, {time_of_visit_, before}))
    return;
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
    const std::optional<Making> making = lineage_->last_making(next.mapped().spot, next.key());
    if (making && next.mapped().was_seen_by_peer && stores_another_value(*making, next.mapped().spot)) {
      queue(std::move(next.mapped()), making->cursor);
    } else if (making) {
      take(next.mapped(), *making);
    } else {
      queue(std::move(next.mapped()), {next.key().turn});
    }
  }
}

// Of an instruction that runs again and again, the latest rounds are followed, and any that weighs much more than
// those. So is a place that it reads again, which carries a sum from round to round.
bool Tracker::admits(const Making& making, double weight) {
  Tally& tally = tallies_[making.place.pc];
  const bool is_load = making.kind == Making::Kind::loaded;
  if (is_load && tally.addresses.contains(making.address)) return true;
  if (tally.followed >= kRoundsOfLoad && !(weight > 2 * tally.heaviest)) {
    passed_over_ += tally.passed_over.emplace(making.cursor, making.place.thread).second;
    return false;
  }
  ++tally.followed;
  tally.addresses.insert(making.address);
  tally.heaviest = std::max(tally.heaviest, weight);
  return true;
}

bool Tracker::is_plain_move(const Making& making) const {
  const Range packet = Range::of(player_->course().launch.packet_address, sizeof(launched().packet));
  const bool is_launch_data = making.kind == Making::Kind::loaded && making.space == Space::global &&
                              (launched().kernarg_range().contains(making.address) || packet.contains(making.address));
  return making.kind == Making::Kind::moved || making.space == Space::private_memory || is_launch_data;
}

// Gives the lead for its inputs.
Tracker::Lead Tracker::list_making(const Lead& lead, const Making& making) {
  Lead next = lead;
  next.has_come_in = next.is_doubted = next.was_seen_by_peer = false;
  const bool is_plain = is_plain_move(making), is_load = making.kind == Making::Kind::loaded;
  const auto place = [&] { return place_text(visited_, making.space, making.address); };
  if (!is_plain || !lead.user) next.user = std::make_shared<Making>(making);
  if (is_copying()) {
    if (!is_load || is_plain) return next;
    list({time_of_visit_, {}},
         {.kind = StepKind::copy,
          .event = launched().event,
          .address = making.address,
          .message = fmt::format("the copy of event {} brings {} from {}", launched().event, kValue, place())},
         making.value, fmt::format("copy {} {}", visited_, making.address / 8));
    return next;
  }
  const auto show = [&](StepKind kind, const std::string& message) {
    list_in_dispatch(kind, &making, message, making.value);
  };
  if (making.inputs.empty() && making.kind <= Making::Kind::computed) {
    if (lead.is_unchanged)
      list_in_dispatch(StepKind::constant, is_plain && lead.user ? lead.user.get() : &making,
                       fmt::format("{} is a constant", kValue), making.value);
    return next;
  }
  if (is_plain) return next;
  const std::string line = line_of(making);
  const bool is_on_new_line = line.empty() ? lead.shown_line.empty() : line != lead.shown_line;
  if (making.kind == Making::Kind::computed && is_on_new_line)
    show(StepKind::computation, fmt::format("computes {}", kValue));
  if (making.kind == Making::Kind::stored) show(StepKind::store, fmt::format("stores {} to {}", kValue, place()));
  if (is_load && making.inputs.empty())
    show(StepKind::load, fmt::format("gets {} from no memory, as a load out of range does", kValue));
  if (is_load && !making.inputs.empty()) show(StepKind::load, fmt::format("loads {} from {}", kValue, place()));
  next.is_unchanged = making.kind != Making::Kind::computed;
  next.shown_line = line.empty() ? lead.shown_line : line;
  if (line.empty() && lead.user) next.user = is_load ? next.user : lead.user;
  return next;
}

void Tracker::take(const Lead& lead, const Making& making) {
  for (const isa::Spot& rest : making.rest) {
    Lead other = lead;
    other.spot = rest;
    queue(other, making.cursor);
  }
  if (!taken_.emplace(visited_, making.cursor, lead.spot.address, making.place.thread, lead.spot.halves).second) return;
  if (making.kind == Making::Kind::loaded && !is_plain_move(making) && !admits(making, lead.weight)) return;
  learn_type(making.value, making.type);
  learn_type(making.value, lead.type);
  if (lead.is_unchanged && lead.user) learn_type(lead.user->value, making.type);
  Lead next = list_making(lead, making);
  for (const Making::Input& input : making.inputs) {
    const bool is_operand_of_atomic = making.kind == Making::Kind::updated && input.spot.space == Space::registers;
    if (is_operand_of_atomic && !admits(making, input.share)) continue;
    if (is_operand_of_atomic) {
      Making own = making;
      own.place.thread += input.spot.lane - own.place.thread % player_->beginning().wave_size;
      learn_type(input.value, input.type);
      list_in_dispatch(StepKind::atomic, &own,
                       fmt::format("updates {} with {}", place_text(visited_, own.space, own.address), kValue),
                       input.value);
    }
    next.spot = input.spot;
    next.weight = lead.weight * (is_operand_of_atomic ? 1 : input.share);
    next.type = input.type != isa::Type::none || making.kind == Making::Kind::computed ? input.type : lead.type;
    queue(next, making.end_for(input.spot));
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
  for (const Argument& argument : history_.arguments(visited_)) {
    const Range range = Range::of(argument.value.pieces[0].address, argument.value.type.size);
    if (!range.overlaps(lead.spot.range())) continue;
    const bool is_whole = range.size() <= sizeof(uint64_t);
    const Range shown = is_whole ? range : lead.spot.range() & range;
    const ByteView bytes =
        ByteView(launched().kernargs).subspan(shown.begin - launched().kernarg_range().begin, shown.size());
    const bool has_type = argument.name != argument.label || argument.value.type.kind == analysis::Type::Kind::pointer;
    const Bytes value(bytes.begin(), bytes.end());
    learn_type(value, lead.type);
    const isa::Type real = value.size() == 2 ? isa::Type::f16 : value.size() == 4 ? isa::Type::f32 : isa::Type::f64;
    if (is_whole && has_type)
      types_[value] = argument.value.type.kind == analysis::Type::Kind::real ? real : isa::Type::i32;
    const std::string name =
        is_whole ? argument.name : fmt::format("{} at byte {}", argument.name, shown.begin - range.begin);
    list_in_dispatch(
        argument.is_hidden ? StepKind::launch : StepKind::argument, lead.user.get(),
        fmt::format("takes {} {} = {}", argument.is_hidden ? "the launch's" : "its argument", name, kValue), value);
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
    lead.listed_before = time_of_visit_;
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

Origins Tracker::finish_in_rank() {
  for (run_visit(); leads_.empty() && !waiting_.empty(); run_visit()) {
    std::multimap<double, std::pair<size_t, Lead>, std::greater<>> by_weight;
    std::set<std::pair<size_t, uint64_t>> distinct;
    for (auto& [writer, leads] : std::exchange(waiting_, {})) {
      for (Lead& lead : leads) {
        if (distinct.emplace(writer, lead.spot.address).second) by_weight.emplace(lead.weight, std::pair(writer, lead));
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
  Origins origins{.notes = std::move(notes_)};
  for (auto& [time, listed] : steps_) {
    auto& [step, value] = listed;
    step.value = value.empty() ? "" : number_text(value);
    if (const size_t place = step.message.find(kValue); place != step.message.npos)
      step.message.replace(place, kValue.size(), value.empty() ? "it" : step.value);
    step.rank = history_.result().rank;
    origins.steps.push_back(std::move(step));
  }
  return origins;
}

}  // namespace hsarr::engine
