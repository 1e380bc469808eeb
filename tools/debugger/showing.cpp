// The commands that only look.

#include <ranges>

#include "analysis/export/origin_report.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "engine/debug/why.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"
#include "tools/debugger/interpreter.h"
#include "tools/debugger/words.h"

namespace hsarr::tools {
namespace {

using analysis::Store;
using analysis::Type;
using analysis::Value;

// What a pointer, an array or a number leads to, as bytes of no type.
analysis::Piece address_in(const Value& value, analysis::Machine& machine) {
  if (value.type.kind == Type::Kind::array || value.type.kind == Type::Kind::structure) {
    if (value.pieces.size() != 1 || !value.pieces[0].is_in_memory()) throw Error("that value is not in memory here");
    return value.pieces[0];
  }
  if (value.type.kind == Type::Kind::real) throw Error("a float is no address");
  return {value.type.kind == Type::Kind::pointer ? value.type.points_into : Store::generic, value.bits(machine)};
}

std::string address_text(const analysis::Piece& piece) {
  return fmt::format("{}{:#x}",
                     piece.store == Store::lds              ? "local#"
                     : piece.store == Store::private_memory ? "private#"
                                                            : "",
                     piece.address);
}

Type type_for(const Layout& layout, const Value& pointer) {
  Type target = pointer.type.target ? pointer.type.target() : Type();
  if (layout.unit == 0 && layout.format == 0 && target.is_scalar()) return target;
  const uint64_t unit = layout.unit != 0                                          ? layout.unit
                        : layout.format == 'c'                                    ? 1
                        : layout.format == 'f' && target.kind == Type::Kind::real ? target.size
                                                                                  : 4;
  return *analysis::builtin_type(fmt::format("int{}_t", 8 * std::min<uint64_t>(std::bit_ceil(unit), 8)));
}

// A register has no type.
std::string number_in_register(ByteView bytes) {
  const float real = value_at<float>(bytes);
  return std::abs(real) >= 1e-12F && std::abs(real) <= 1e12F ? fmt::format("{:<13}{}", value_at<int32_t>(bytes), real)
                                                             : std::to_string(value_at<int32_t>(bytes));
}

}  // namespace

std::string Interpreter::frame_text(engine::ThreadView& thread) {
  constexpr size_t kLongestValue = 32;
  std::vector<std::string> arguments;
  for (const engine::Named& argument : thread.arguments()) {
    const std::string value = argument.value.type.is_scalar() ? thread.text_of(argument) : "...";
    arguments.push_back(fmt::format("{}={}", argument.name, value.size() > kLongestValue ? "..." : value));
  }
  const engine::Frame& frame = thread.frame();
  return fmt::format("{} ({}){}{}", frame.function, fmt::join(arguments, ", "),
                     frame.line == 0 ? fmt::format(" at {:#x}", frame.pc) : " at " + frame.place(),
                     frame.inlining != 0 ? ", inlined" : "");
}

// Moves `pc` on to the next.
std::string Interpreter::instruction_text(uint64_t& pc) {
  engine::LoadedCode& code = debugger_.history().code(debugger_.whereabouts().position.dispatch);
  const uint64_t address = pc - debugger_.dispatch().load_base;
  const analysis::Instruction instruction = code.disassembler().instruction_at(address);
  const Range function = code.at(address).function;
  const engine::ThreadView thread = view();
  const std::string text = fmt::format("{} {:#x}{}:  {}", thread.is_running() && thread.pc() == pc ? "=>" : "  ", pc,
                                       function.empty() ? "" : fmt::format(" <+{:#x}>", address - function.begin),
                                       instruction.size == 0 ? "(no code)" : instruction.text);
  pc += std::max<uint64_t>(instruction.size, 4);
  return text;
}

std::string Interpreter::current_file() {
  if (next_listed_) return next_listed_->first;
  const size_t dispatch = debugger_.whereabouts().position.dispatch;
  engine::ThreadView thread = view();
  if (thread.is_running() && thread.frame().is_users && thread.frame().line != 0) return thread.frame().file;
  if (std::string file = file_of_kernel(dispatch); !file.empty()) return file;
  // The first dispatch is often the runtime's own.
  std::set<const Kernel*> seen;
  for (size_t index = 0; index < debugger_.history().dispatches().size(); ++index) {
    if (!seen.insert(debugger_.history().dispatches()[index].kernel).second) continue;
    if (std::string file = file_of_kernel(index); !file.empty()) return file;
  }
  throw Error(
      "no kernel of this replay has source lines, which need -g or -gline-tables-only; `disassemble` shows the code");
}

std::string Interpreter::file_of_kernel(size_t dispatch) {
  const Kernel* kernel = debugger_.history().dispatches()[dispatch].kernel;
  return kernel ? debugger_.history().code(dispatch).at(kernel->entry).source[0].file : "";
}

int64_t Interpreter::frame_number() {
  engine::ThreadView thread = view();
  return static_cast<int64_t>(thread.frames().size() - thread.depth());
}

void Interpreter::backtrace() {
  engine::ThreadView thread = view();
  const size_t count = thread.frames().size();
  for (size_t number = 0; number < count; ++number) {
    thread.select(count - number);
    say("#{:<3}{}", number, frame_text(thread));
  }
}

void Interpreter::list(std::string_view text) {
  constexpr uint64_t kLinesShown = 10;
  const auto around = [](const std::string& file, uint64_t line) {
    return std::pair(file, line - std::min(line - 1, kLinesShown / 2));
  };
  auto start = next_listed_;
  uint64_t count = kLinesShown;
  if (const size_t comma = text.find(','); !text.empty()) {
    engine::Breakpoint place = breakpoint_at(trimmed(text.substr(0, comma)));
    if (place.kind != engine::Breakpoint::Kind::line)
      std::tie(place.name, place.line) = debugger_.breakpoints().source_of(place);
    start = comma == text.npos
                ? around(debugger_.breakpoints().recorded_path(place.name), std::max<uint64_t>(place.line, 1))
                : std::pair(debugger_.breakpoints().recorded_path(place.name), std::max<uint64_t>(place.line, 1));
    if (comma != text.npos)
      count = std::max(count_in(trimmed(text.substr(comma + 1)), "a line", start->second + count - 1), start->second) -
              start->second + 1;
  } else if (!start) {
    engine::ThreadView thread = view();
    start = thread.is_running() && thread.frame().line != 0 ? around(thread.frame().file, thread.frame().line)
                                                            : std::pair(current_file(), uint64_t{1});
  }
  const auto [file, first] = *start;
  const std::vector<std::string>& lines = sources_.lines_of(file);
  if (lines.empty()) throw Error(fmt::format("{} is not on this machine; `directory FOLDER` says where to look", file));
  if (first > lines.size()) throw Error(fmt::format("{} has only {}", file, analysis::counted(lines.size(), "line")));
  for (uint64_t line = first; line < first + count && line <= lines.size(); ++line)
    say("{}\t{}", line, lines[line - 1]);
  next_listed_ = {file, first + count};
}

void Interpreter::disassemble(std::string_view text) {
  constexpr uint64_t kMostBytes = 16 * kMiB;
  if (text.starts_with('/')) take_word(text);  // Lines are always shown.
  engine::ThreadView thread = view();
  engine::LoadedCode& code = debugger_.history().code(debugger_.whereabouts().position.dispatch);
  const uint64_t base = debugger_.dispatch().load_base;
  const auto number_in = [&](std::string_view part) { return analysis::parse_expression(part)(thread).bits(thread); };
  const size_t comma = text.find(',');
  const std::string name(text);
  const auto named = std::ranges::find_if(code.disassembler().code().functions(), [&](const CodeSymbol& function) {
    return engine::goes_by(function.name, name);
  });
  const uint64_t start = text.empty()
                             ? (thread.is_running() ? thread.frame().pc : base + debugger_.dispatch().kernel->entry)
                         : named != code.disassembler().code().functions().end() ? base + named->address
                                                                                 : number_in(text.substr(0, comma));
  Range range = code.at(start - base).function;
  if (range.empty()) throw Error(fmt::format("{:#x} is in no function of this dispatch's code object", start));
  if (comma != text.npos) {
    const std::string_view end = trimmed(text.substr(comma + 1));
    range = {start - base, end.starts_with('+') ? start - base + number_in(end) : number_in(end) - base};
  }
  if (!code.disassembler().shortfall().empty())
    say("Instructions are plain words, since {}.", code.disassembler().shortfall());
  std::string shown_line;
  for (uint64_t pc = base + range.begin;
       pc - base < range.end && pc - base - range.begin < kMostBytes && !code.at(pc - base).function.empty();) {
    debugger_.history().beat("");
    const std::vector<engine::Frame>& frames = code.at(pc - base).frames;
    const engine::Frame& own = frames[engine::own_depth(frames) - 1];
    if (own.line != 0 && std::exchange(shown_line, own.place()) != own.place()) say("{}", own.place());
    say("{}", instruction_text(pc));
  }
}

void Interpreter::print(std::string_view text) {
  const auto take_all = [&] {
    return (text.starts_with("-all ") || text.starts_with("--all ")) && !take_word(text).empty();
  };
  bool is_for_all_lanes = take_all();
  const char format = take_layout(text).format;
  is_for_all_lanes |= take_all();
  if (text.empty()) throw Error("write `print EXPRESSION`; `info locals` lists the variables");
  const analysis::Expression expression = analysis::parse_expression(text);
  engine::ThreadView thread = view();
  const Value value = expression(thread);
  std::string shown = analysis::value_text(value, thread, format);
  if (is_for_all_lanes) {
    std::vector<std::string> lanes;
    const size_t depth = thread.depth();
    const uint32_t wave_size =
        debugger_.history().player(debugger_.whereabouts().position.dispatch)->beginning().wave_size;
    for (uint32_t lane = 0; lane < wave_size; ++lane) {
      engine::ThreadView other =
          debugger_.view_of({thread.focus().workgroup, thread.focus().thread - thread.lane() + lane});
      if (!other.is_running()) break;
      other.values = &values_;
      other.select(depth);
      try {
        lanes.push_back(analysis::value_text(expression(other), other, format));
      } catch (const Error&) {
        lanes.emplace_back("<error>");
      }
      if (!other.is_active()) lanes.back() = fmt::format("({})", lanes.back());
    }
    shown = fmt::format("{{{}}}", fmt::join(lanes, ", "));
  }
  constexpr uint64_t kLargestKept = 4 * kKiB;  // A larger one stays a view of its memory.
  values_.push_back(value.type.size <= kLargestKept ? value.frozen(thread) : value);
  say("${} = {}", values_.size(), shown);
}

void Interpreter::examine(std::string_view text) {
  constexpr uint64_t kMostShown = 1'000'000, kBytesInRow = 16;
  const Layout layout = take_layout(text);
  if (text.empty()) throw Error("write `x/COUNT ADDRESS`, as in `x/8fw out` or `x/4xg local#0`");
  if (layout.count > kMostShown)
    throw Error(fmt::format("`x` shows {} values at most; `hsarr extract` writes whole buffers", kMostShown));
  engine::ThreadView thread = view();
  const Value pointer = analysis::parse_expression(text)(thread);
  analysis::Piece place = address_in(pointer, thread);
  const Type type = type_for(layout, pointer);
  const char format = layout.format != 0 ? layout.format
                      : type.name.ends_with("_t") && !(pointer.type.target && pointer.type.target().name == type.name)
                          ? 'x'
                          : 0;
  for (uint64_t left = layout.count; left != 0;) {
    debugger_.history().beat("");
    if (format == 'i') {
      say("{}", instruction_text(place.address));
      --left;
      continue;
    }
    std::string row = address_text(place) + ':';
    try {
      for (uint64_t column = 0;
           column < std::clamp<uint64_t>(kBytesInRow / std::max<uint64_t>(type.size, 1), 2, 8) && left != 0;
           ++column, --left, place.address += type.size) {
        const Value item = Value::in_memory(type, place.store, place.address);
        row +=
            '\t' + (format == 'x' ? fmt::format("{:#0{}x}", value_at<uint64_t>(*item.bytes(thread)), 2 + 2 * type.size)
                                  : analysis::value_text(item, thread, format));
      }
    } catch (const Error&) {
      if (row.find('\t') != row.npos) say("{}", row);
      throw;
    }
    say("{}", row);
  }
  const std::string_view unit = type.size == 1 ? "b" : type.size == 2 ? "h" : type.size == 4 ? "w" : "g";
  next_examined_ = fmt::format("x/{}{}{} {}", layout.count,
                               format != 0                     ? format
                               : type.kind == Type::Kind::real ? 'f'
                                                               : 'd',
                               unit, address_text(place));
}

// An expression stands for its own bytes. A bare address stands for those that it leads to.
Value Interpreter::bytes_named(std::string_view text) {
  engine::ThreadView thread = view();
  const size_t colon = text.rfind(':');
  const uint64_t size = colon == text.npos ? 0 : count_in(trimmed(text.substr(colon + 1)), "a size", 0);
  const uint64_t bytes = size == 0 ? sizeof(int) : size;
  // As in gdb, a number is taken to point to an int.
  const bool is_star_number = text.starts_with('*') && whole_number_in(trimmed(text.substr(1)));
  const Value value = analysis::parse_expression(size             ? text.substr(0, colon)
                                                 : is_star_number ? text.substr(1)
                                                                  : text)(thread);
  const bool is_address = !value.pieces.empty() && value.pieces[0].store == Store::constant &&
                          value.type.size == sizeof(uint64_t) && value.type.kind != Type::Kind::real &&
                          (value.type.kind == Type::Kind::pointer || text.starts_with("0x"));
  if (size == 0 && !is_star_number && !is_address)
    return value.type.kind == Type::Kind::reference ? value.pointee(thread) : value;
  const analysis::Piece place = address_in(value, thread);
  const Type target = size == 0 && value.type.target ? value.type.target() : Type();
  const std::optional<Type> number = analysis::builtin_type(fmt::format("int{}_t", 8 * bytes));
  return Value::in_memory(
      target.size != 0 ? target : number.value_or(analysis::array_of(*analysis::builtin_type("uint8_t"), bytes)),
      place.store, place.address);
}

void Interpreter::why(std::string_view text) {
  engine::History& history = debugger_.history();
  const engine::Whereabouts& here = debugger_.whereabouts();
  const bool is_last = here.position.dispatch == history.failing_dispatch().value_or(history.dispatches().size() - 1);
  const std::optional<engine::Whereabouts> failure =
      text.empty() && is_last ? history.place_of_failure() : std::nullopt;
  const bool is_at_failure = failure ? failure->position == here.position && failure->focus == here.focus
                                     : text.empty() && !view().is_running();
  write_(analysis::origins_text(
      is_at_failure
          ? engine::origins_of_failure(history)
          : engine::origins_in_thread(history, here, text.empty() ? std::nullopt : std::optional(bytes_named(text)),
                                      printable(text))));
}

void Interpreter::show_variables(bool are_arguments) {
  engine::ThreadView thread = view();
  const std::vector<engine::Named> all = are_arguments ? thread.arguments() : thread.locals();
  for (const engine::Named& variable : all) say("{} = {}", variable.name, thread.text_of(variable));
  if (!all.empty()) return;
  say("No {}{}", are_arguments ? "arguments" : "locals",
      thread.has_variables() ? "." : " are known here. They need a kernel that was built with -g.");
}

void Interpreter::show_registers(std::string_view text) {
  engine::ThreadView thread = view();
  std::vector<engine::Named> all;
  for (std::string_view name : split(text, " \t,")) {
    if (name.starts_with('$')) name.remove_prefix(1);
    all.push_back({printable(name), thread.look_up("$" + printable(name))});
  }
  for (const Store store : {Store::scalars, Store::vectors, Store::accumulators}) {
    if (text.empty()) std::ranges::move(thread.registers(store), std::back_inserter(all));
  }
  for (const engine::Named& one : all) {
    const bool is_number = one.value.type.size == 4 && std::isdigit(static_cast<unsigned char>(one.name.back())) != 0;
    const Bytes bytes = one.value.bytes(thread).value_or(Bytes());
    say("{}", trimmed(fmt::format("{:<7}{:<20}{}", one.name, thread.text_of(one, 'x'),
                                  is_number ? number_in_register(bytes) : "")));
  }
}

void Interpreter::show_waves() {
  constexpr size_t kMostWorkgroups = 16;
  const auto [position, focus] = debugger_.whereabouts();
  const std::shared_ptr<isa::Player> player = debugger_.history().player(position.dispatch);
  player->go_to(position.moment);
  std::vector<uint64_t> workgroups = player->resident_workgroups();
  const size_t count = workgroups.size();
  if (count == 0) return say("No wave is running here.");
  std::ranges::stable_partition(workgroups, [own = focus.workgroup](uint64_t index) { return index == own; });
  say("  {:<13}{:<6}{:<11}{:<12}{:<20}Place", "Workgroup", "Wave", "Threads", "State", "EXEC");
  for (const uint64_t index : workgroups | std::views::take(kMostWorkgroups)) {
    const isa::WorkgroupImage image = *player->workgroup(index);
    for (uint32_t first = 0; first < image.threads; first += image.wave_size()) {
      const isa::Wave& wave = image.wave_of(first);
      engine::ThreadView thread = debugger_.view_of({index, first});
      const engine::Frame& frame = thread.frame();
      constexpr std::array kStates{"running", "at barrier", "ended"};
      say("{} {:<13}{:<6}{:<11}{:<12}{:<#20x}{:#x} in {}{}",
          index == focus.workgroup && focus.thread - first < image.wave_size() ? '*' : ' ',
          analysis::coordinates_text(engine::id_of(index, player->beginning().workgroups)), first / image.wave_size(),
          fmt::format("{}-{}", first, std::min(first + image.wave_size(), image.threads) - 1),
          kStates.at(static_cast<size_t>(wave.state)), wave.mask(isa::kExec), thread.pc(), frame.function,
          frame.line == 0 ? "" : " at " + frame.place());
    }
  }
  if (count > kMostWorkgroups)
    say("{} more have started; `workgroup N` puts one first.", analysis::counted(count - kMostWorkgroups, "workgroup"));
}

void Interpreter::show_breakpoints() {
  const auto text_of = [](const char* word, const std::optional<engine::Coordinates>& chosen) {
    return !chosen
               ? ""
               : fmt::format(" {} {}", word,
                             chosen->index ? std::to_string(*chosen->index) : analysis::coordinates_text(chosen->id));
  };
  for (const auto& [number, breakpoint] : debugger_.breakpoints().all()) {
    const engine::Conditions& only = breakpoint.conditions;
    say("{:<4}{} {}{}{}{}{}{}, hit {}", number,
        breakpoint.kind == engine::Breakpoint::Kind::watch ? "watch"
        : breakpoint.is_temporary                          ? "tbreak"
                                                           : "break",
        breakpoint.text,
        only.dispatch && breakpoint.kind != engine::Breakpoint::Kind::dispatch
            ? fmt::format(" dispatch {}", *only.dispatch)
            : "",
        text_of("workgroup", only.workgroup), text_of("thread", only.thread), only.expression ? " if " + only.text : "",
        breakpoint.is_enabled ? "" : ", disabled", analysis::counted(breakpoint.hits, "time"));
  }
  const size_t findings = debugger_.history().result().findings.size();
  if (findings != 0) say("A run also stops at {} of --check.", analysis::counted(findings, "finding"));
  if (debugger_.breakpoints().all().empty()) say("No breakpoints or watchpoints.");
}

void Interpreter::show_dispatches(std::string_view text) {
  constexpr size_t kReach = 10;
  const std::vector<engine::Launched>& all = debugger_.history().dispatches();
  const size_t current = debugger_.whereabouts().position.dispatch;
  const size_t middle =
      text.empty() ? current : debugger_.history().find_number(count_in(text, "a dispatch's number", 0));
  const size_t first = middle - std::min(middle, kReach), end = std::min(first + 2 * kReach + 1, all.size());
  for (size_t index = first; index < end; ++index) {
    const hsa_kernel_dispatch_packet_t& packet = all[index].packet;
    say("{} {:<7}{}, grid {}x{}x{}, workgroup {}x{}x{}", index == current ? '*' : ' ', all[index].number,
        shown_name(all[index].name), packet.grid_size_x, packet.grid_size_y, packet.grid_size_z,
        packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z);
  }
  if (end - first < all.size()) say("{} ran in all; `info dispatches N` lists those around another.", all.size());
}

}  // namespace hsarr::tools
