// The commands that move, choose the focus and set breakpoints.

#include "analysis/export/origin_report.h"
#include "base/text.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"
#include "tools/debugger/interpreter.h"
#include "tools/debugger/words.h"
#include "tools/printing/replay_text.h"

namespace hsarr::tools {

using engine::Arrival;
using engine::Breakpoint;

std::string Interpreter::focus_text() {
  const auto [position, focus] = debugger_.whereabouts();
  const std::shared_ptr<isa::Player> player = debugger_.history().player(position.dispatch);
  const std::string dispatch =
      fmt::format("dispatch {} ({})", debugger_.dispatch().number, shown_name(debugger_.dispatch().name));
  if (!view().is_running()) return "after " + dispatch;
  return fmt::format("{}, workgroup {}, thread {}", dispatch,
                     analysis::coordinates_text(engine::id_of(focus.workgroup, player->beginning().workgroups)),
                     focus.thread);
}

std::string Interpreter::reason_text(const Arrival& arrival) {
  using enum Arrival::Reason;
  const auto& all = debugger_.breakpoints().all();
  const auto breakpoint_hit = all.find(arrival.breakpoint);
  std::string text;
  if (arrival.reason == breakpoint)
    text =
        fmt::format("{} {}\n", breakpoint_hit == all.end() ? "Temporary breakpoint" : "Breakpoint", arrival.breakpoint);
  if (arrival.reason == watch)
    text = fmt::format("Watchpoint {}: {}\n", arrival.breakpoint, breakpoint_hit->second.text);
  if (arrival.reason == finding) text = finding_text(*arrival.finding);
  if (arrival.reason == start) text = "This is the start of the replay.\n";
  if (arrival.reason == interrupted) text = "Interrupted.\n";
  if (arrival.reason == failure || arrival.reason == end) {
    replay::Result result = debugger_.history().result();
    std::erase_if(result.findings,
                  [&](const Finding& one) { return debugger_.history().find_operation(one.operation.value_or(0)); });
    text = (arrival.reason == end ? "This is the end of the replay.\n" : "") +
           replay_text(result, engine::DeviceKind::emulator);
  }
  for (const std::string& remark : arrival.remarks) text += remark + '\n';
  return text;
}

void Interpreter::show_arrival(const Arrival& arrival) {
  write_(reason_text(arrival));
  show_place(arrival.reason != Arrival::Reason::step);
}

// As in gdb, a step within one function shows only its line.
void Interpreter::show_place(bool with_frame) {
  next_listed_.reset();
  if (const std::string focus = focus_text(); std::exchange(shown_focus_, focus) != focus || with_frame) {
    say("[{}]", focus);
    with_frame = true;
  }
  engine::ThreadView thread = view();
  if (!thread.is_running()) return;
  const engine::Frame frame = thread.frame();
  const std::string identity = fmt::format("{} {}", frame.identity, thread.depth());
  const std::vector<std::string>& lines = sources_.lines_of(frame.file);
  const bool has_text = frame.line - 1 < lines.size();
  if (std::exchange(shown_frame_, identity) != identity || with_frame || (frame.line != 0 && !has_text))
    say("{}", frame_text(thread));
  if (has_text) say("{}\t{}", frame.line, lines[frame.line - 1]);
  if (uint64_t pc = thread.pc(); frame.line == 0 || shows_instruction_) say("{}", instruction_text(pc));
  if (!thread.is_active()) say("The thread is not active here.");
}

void Interpreter::run(std::string_view text, engine::Direction direction) {
  Arrival arrival = {Arrival::Reason::breakpoint};
  for (uint64_t left = std::max<uint64_t>(count_in(text, "a count", 1), 1);
       left != 0 && arrival.reason < Arrival::Reason::failure; --left)
    arrival = debugger_.run(direction);
  shows_instruction_ = arrival.reason == Arrival::Reason::failure;
  show_arrival(arrival);
}

void Interpreter::step(std::string_view text, engine::Stride stride, engine::Direction direction) {
  Arrival arrival;
  for (uint64_t left = count_in(text, "a count", 1); left != 0 && arrival.reason == Arrival::Reason::step; --left)
    arrival = debugger_.step(stride, direction);
  shows_instruction_ = stride < engine::Stride::line || arrival.reason == Arrival::Reason::failure;
  show_arrival(arrival);
}

void Interpreter::restart(bool goes_on) {
  debugger_.go_to_dispatch(0);
  goes_on ? run("", engine::Direction::forward) : show_place(true);
}

void Interpreter::choose_dispatch(std::string_view text) {
  if (!text.empty())
    debugger_.go_to_dispatch(debugger_.history().find_number(count_in(text, "a dispatch's number", 0)));
  show_place(true);
}

void Interpreter::choose_thread(std::string_view text, bool is_workgroup) {
  const auto chosen = text.empty() ? std::nullopt : std::optional(coordinates_in(text));
  if (chosen && debugger_.focus_on(is_workgroup ? chosen : std::nullopt, is_workgroup ? std::nullopt : chosen))
    say("That thread was not running, so this is another moment of the dispatch.");
  show_place(true);
}

void Interpreter::choose_frame(std::optional<int64_t> number) {
  const int64_t count = std::ssize(view().frames());
  if (number && (*number < 0 || *number >= count))
    throw Error(fmt::format("the frames are numbered from 0 to {}", count - 1));
  if (number) debugger_.select_frame(count - *number);
  engine::ThreadView thread = view();
  say("#{:<3}{}", frame_number(), frame_text(thread));
  const std::vector<std::string>& lines = sources_.lines_of(thread.frame().file);
  if (const uint64_t line = thread.frame().line; line - 1 < lines.size()) say("{}\t{}", line, lines[line - 1]);
  next_listed_.reset();
}

Breakpoint Interpreter::breakpoint_at(std::string_view place) {
  if (place.size() > 1 && (place[0] == '\'' || place[0] == '"') && place.back() == place[0])
    place = place.substr(1, place.size() - 2);
  Breakpoint breakpoint{.text = printable(place)};
  const size_t colon = place.rfind(':');
  if (place.empty() || place.starts_with('*')) {
    const std::string_view address = place.empty() ? "$pc" : trimmed(place.substr(1));
    const size_t plus = address.rfind('+');
    const bool names_function =
        !address.empty() && (std::isalpha(static_cast<unsigned char>(address[0])) != 0 || address[0] == '_');
    if (names_function) {
      breakpoint.kind = Breakpoint::Kind::function;
      breakpoint.name = trimmed(address.substr(0, plus));
      breakpoint.address = plus == address.npos ? 0 : count_in(trimmed(address.substr(plus + 1)), "an offset", 0);
    } else {
      engine::ThreadView thread = view();
      breakpoint.kind = Breakpoint::Kind::address;
      breakpoint.address = analysis::parse_expression(address)(thread).bits(thread);
      breakpoint.text = fmt::format("*{:#x}", *breakpoint.address);
    }
  } else if (const std::optional<uint64_t> line =
                 whole_number_in(colon == place.npos ? place : trimmed(place.substr(colon + 1)))) {
    breakpoint.line = *line;
    breakpoint.name = colon == place.npos ? current_file() : trimmed(place.substr(0, colon));
  } else {
    breakpoint.kind = Breakpoint::Kind::function;
    breakpoint.name = colon != place.npos && colon != 0 && place[colon - 1] != ':' ? place.substr(colon + 1) : place;
  }
  return breakpoint;
}

void Interpreter::add_breakpoint(std::string_view text, bool is_temporary) {
  engine::Conditions conditions;
  const std::string_view place = take_conditions(text, conditions);
  Breakpoint breakpoint =
      place.empty() && conditions.dispatch
          ? Breakpoint{.kind = Breakpoint::Kind::dispatch, .text = fmt::format("dispatch {}", *conditions.dispatch)}
          : breakpoint_at(place);
  breakpoint.conditions = std::move(conditions);
  breakpoint.is_temporary = is_temporary;
  const unsigned number = debugger_.breakpoints().add(std::move(breakpoint));
  say("{} {} at {}", is_temporary ? "Temporary breakpoint" : "Breakpoint", number,
      debugger_.breakpoints().at(number).text);
}

// LDS belongs to one workgroup of one dispatch.
Breakpoint Interpreter::watch_on(const analysis::Value& value, std::string text) {
  Breakpoint watch{.kind = Breakpoint::Kind::watch, .text = std::move(text), .watched = value};
  if (const auto bytes = engine::watched_bytes_of(watch); bytes && bytes->space == isa::Space::lds) {
    watch.conditions.dispatch = debugger_.dispatch().number;
    watch.conditions.workgroup = {.index = debugger_.whereabouts().focus.workgroup};
  }
  return watch;
}

void Interpreter::add_watch(std::string_view text) {
  if (text.starts_with("-l ") || text.starts_with("-location ")) take_word(text);
  engine::Conditions own;
  text = take_conditions(text, own);
  Breakpoint watch = watch_on(bytes_named(text), printable(text));
  if (!own.dispatch) own.dispatch = watch.conditions.dispatch;
  if (!own.workgroup) own.workgroup = watch.conditions.workgroup;
  watch.conditions = std::move(own);
  say("Watchpoint {}: {}", debugger_.breakpoints().add(std::move(watch)), printable(text));
}

void Interpreter::for_breakpoints(std::string_view text, const std::function<void(unsigned)>& change) {
  std::set<unsigned> numbers;
  for (const std::string_view word : split(text, " \t,")) {
    const unsigned number = count_in(word, "a breakpoint's number", 0);
    debugger_.breakpoints().at(number);
    numbers.insert(number);
  }
  for (const auto& [number, breakpoint] : debugger_.breakpoints().all()) {
    if (text.empty()) numbers.insert(number);
  }
  std::ranges::for_each(numbers, change);
}

void Interpreter::change_condition(std::string_view text) {
  Breakpoint& breakpoint = debugger_.breakpoints().at(count_in(take_word(text), "a breakpoint's number", 0));
  set_condition(breakpoint.conditions, text);
}

}  // namespace hsarr::tools
