#include "tools/debugger/interpreter.h"

#include "base/text.h"
#include "hsarr/error.h"
#include "tools/debugger/words.h"

namespace hsarr::tools {

struct Interpreter::Command {
  std::string_view name, aliases;
  std::string_view arguments;  // It takes none if this is empty.
  std::string_view summary;
  void (*run)(Interpreter&, std::string_view);
  bool repeats = false;
};

// clang-format off
std::span<const Interpreter::Command> Interpreter::commands() {
  using enum engine::Stride;
  using enum engine::Direction;
  using Self = Interpreter&;
  using Text = std::string_view;
  static constexpr Command kCommands[] = {
      {"continue", "c", "[COUNT]", "Run to a breakpoint, a finding, the failure or the end", [](Self self, Text text) { self.run(text, forward); }, true},
      {"step", "s", "[COUNT]", "Go to the thread's next line, into calls", [](Self self, Text text) { self.step(text, line, forward); }, true},
      {"next", "n", "[COUNT]", "Go to its next line, over calls", [](Self self, Text text) { self.step(text, line_over_calls, forward); }, true},
      {"stepi", "si", "[COUNT]", "Go to its wave's next instruction", [](Self self, Text text) { self.step(text, instruction, forward); }, true},
      {"nexti", "ni", "[COUNT]", "The same, over calls", [](Self self, Text text) { self.step(text, instruction_over_calls, forward); }, true},
      {"finish", "fin", "", "Run until the selected frame is left", [](Self self, Text text) { self.step(text, out_of_frame, forward); }, true},
      {"reverse-continue", "rc", "[COUNT]", "Run back to a breakpoint, a finding or the start", [](Self self, Text text) { self.run(text, backward); }, true},
      {"reverse-step", "rs", "[COUNT]", "Go back a line, into calls", [](Self self, Text text) { self.step(text, line, backward); }, true},
      {"reverse-next", "rn", "[COUNT]", "Go back a line, over calls", [](Self self, Text text) { self.step(text, line_over_calls, backward); }, true},
      {"reverse-stepi", "rsi", "[COUNT]", "Go back an instruction", [](Self self, Text text) { self.step(text, instruction, backward); }, true},
      {"reverse-nexti", "rni", "[COUNT]", "The same, over calls", [](Self self, Text text) { self.step(text, instruction_over_calls, backward); }, true},
      {"reverse-finish", "", "", "Go back to the call of the selected frame", [](Self self, Text text) { self.step(text, out_of_frame, backward); }, true},
      {"run", "r", "", "Start again, and continue", [](Self self, Text) { self.restart(true); }},
      {"start", "", "", "Go to the start of the first dispatch", [](Self self, Text) { self.restart(false); }},

      {"break", "b br", "[PLACE] [dispatch N] [workgroup N] [thread N] [if CONDITION]", "Stop at FILE:LINE, LINE, KERNEL, FUNCTION, *ADDRESS or *KERNEL+OFFSET, or at `dispatch N`", [](Self self, Text text) { self.add_breakpoint(text, false); }},
      {"tbreak", "", "[PLACE] ...", "The same, once", [](Self self, Text text) { self.add_breakpoint(text, true); }},
      {"watch", "", "EXPRESSION|ADDRESS[:SIZE] [workgroup N] [thread N] [if CONDITION]", "Stop when these bytes of global memory or LDS change", [](Self self, Text text) { self.add_watch(text); }},
      {"condition", "", "NUMBER [CONDITION]", "Change a breakpoint's condition", [](Self self, Text text) { self.change_condition(text); }},
      {"delete", "d", "[NUMBER...]", "Remove those breakpoints, or all", [](Self self, Text text) { self.for_breakpoints(text, [&](unsigned number) { self.debugger_.breakpoints().remove(number); }); }},
      {"disable", "dis", "[NUMBER...]", "Turn them off", [](Self self, Text text) { self.for_breakpoints(text, [&](unsigned number) { self.debugger_.breakpoints().at(number).is_enabled = false; }); }},
      {"enable", "", "[NUMBER...]", "Turn them on", [](Self self, Text text) { self.for_breakpoints(text, [&](unsigned number) { self.debugger_.breakpoints().at(number).is_enabled = true; }); }},

      {"dispatch", "", "[N]", "Go to the start of that dispatch", [](Self self, Text text) { self.choose_dispatch(text); }},
      {"workgroup", "", "[N|X,Y,Z]", "Focus on that workgroup", [](Self self, Text text) { self.choose_thread(text, true); }},
      {"thread", "t", "[N|X,Y,Z]", "Focus on that thread of the workgroup", [](Self self, Text text) { self.choose_thread(text, false); }},
      {"backtrace", "bt where", "", "List the thread's frames, inlined ones too", [](Self self, Text) { self.backtrace(); }},
      {"frame", "f", "[N]", "Select that frame", [](Self self, Text text) { self.choose_frame(text.empty() ? std::nullopt : std::optional<int64_t>(count_in(text, "a frame's number", 0))); }},
      {"up", "", "[COUNT]", "Select the caller's frame", [](Self self, Text text) { self.choose_frame(self.frame_number() + count_in(text, "a count", 1)); }, true},
      {"down", "", "[COUNT]", "Select the callee's frame", [](Self self, Text text) { self.choose_frame(self.frame_number() - count_in(text, "a count", 1)); }, true},

      {"print", "p", "[/FORMAT] [-all] EXPRESSION", "Show a value in C's terms, with $v0, $s0, $1, threadIdx and ARRAY@COUNT; -all is for each lane", [](Self self, Text text) { self.print(text); }},
      {"x", "", "[/COUNT FORMAT SIZE] ADDRESS", "Show memory, as in `x/8fw out`, `x/4xg local#0` or `x/2dw private#16`", [](Self self, Text text) { self.examine(text); }},
      {"why", "", "[EXPRESSION|ADDRESS[:SIZE]]", "Follow a value back to where it began; alone, the failure's, or the address about to be used", [](Self self, Text text) { self.why(text); }},
      {"list", "l", "[[FILE:]LINE|FUNCTION]", "Show the source", [](Self self, Text text) { self.list(text); }, true},
      {"disassemble", "disas", "[START[,END|,+SIZE]]", "Show the function's instructions", [](Self self, Text text) { self.disassemble(text); }},
      {"directory", "dir", "FOLDER", "Look for source files there too", [](Self self, Text text) { self.sources_.add_folder(text); }},
      {"info", "i", "WHAT", "Show one of the things below", [](Self self, Text text) {
         const Command& command = command_named(take_word(text), info_commands(), "info ");
         if (command.arguments.empty() && !text.empty()) throw Error(fmt::format("`info {}` takes no argument", command.name));
         command.run(self, text);
       }},
      {"help", "h", "[COMMAND]", "List the commands, or explain one", [](Self self, Text text) { self.help(text); }},
      {"quit", "q exit", "", "Leave", [](Self self, Text) { self.has_quit_ = true; }},
  };
  return kCommands;
}

std::span<const Interpreter::Command> Interpreter::info_commands() {
  using Self = Interpreter&;
  using Text = std::string_view;
  static constexpr Command kCommands[] = {
      {"args", "", "", "The frame's arguments", [](Self self, Text) { self.show_variables(true); }},
      {"locals", "", "", "Its other variables", [](Self self, Text) { self.show_variables(false); }},
      {"registers", "all-registers", "[NAME...]", "The wave's scalar registers, and the thread's vector registers", [](Self self, Text text) { self.show_registers(text); }},
      {"waves", "threads", "", "Where the waves of the workgroups that have started stand", [](Self self, Text) { self.show_waves(); }},
      {"breakpoints", "watchpoints", "", "All that stops a run", [](Self self, Text) { self.show_breakpoints(); }},
      {"dispatches", "", "[N]", "The dispatches around this one, or that one", [](Self self, Text text) { self.show_dispatches(text); }},
  };
  return kCommands;
}
// clang-format on

const Interpreter::Command& Interpreter::command_named(std::string_view name, std::span<const Command> among,
                                                       std::string_view prefix) {
  std::vector<std::string_view> all, starting;
  const Command* found = nullptr;
  for (const Command& command : among) {
    if (command.name == name || std::ranges::count(split(command.aliases, " "), name) != 0) return command;
    all.push_back(command.name);
    if (!command.name.starts_with(name)) continue;
    starting.push_back(command.name);
    found = &command;
  }
  if (starting.size() == 1) return *found;
  if (!starting.empty() && !name.empty())
    throw Error(fmt::format("'{}{}' could be {}", prefix, printable(name), fmt::join(starting, " or ")));
  if (!prefix.empty()) throw Error(fmt::format("`{}` takes one of {}", trimmed(prefix), fmt::join(all, ", ")));
  throw Error(fmt::format("there is no command '{}'; {}", printable(name.substr(0, 80)),
                          name == "set" || name == "call" ? "a replay cannot be changed" : "`help` lists them"));
}

namespace {

std::string_view take_command(std::string_view& line) {
  line = trimmed(line);
  const std::string_view name = line.substr(0, std::max<size_t>(line.find_first_of(" \t/*$(&"), 1));
  line = trimmed(line.substr(name.size()));
  return name;
}

}  // namespace

void Interpreter::execute(std::string_view line) {
  if (trimmed(line).empty() || trimmed(line).starts_with('#')) return;
  const Command& command = command_named(take_command(line), commands(), "");
  if (command.arguments.empty() && !line.empty()) throw Error(fmt::format("`{}` takes no argument", command.name));
  if (!command.arguments.empty() && command.name != "info" && !command.arguments.starts_with('[') && line.empty())
    throw Error(fmt::format("write `{} {}`", command.name, command.arguments));
  command.run(*this, line);
}

std::string Interpreter::repetition_of(std::string_view line) const {
  if (trimmed(line).empty() || trimmed(line).starts_with('#')) return "";
  std::string_view rest = line;
  const Command& command = command_named(take_command(rest), commands(), "");
  return command.name == "x"      ? next_examined_
         : command.name == "list" ? "list"
         : command.repeats        ? std::string(line)
                                  : "";
}

bool Interpreter::is_command(std::string_view line) {
  const std::string_view name = take_command(line);
  const bool goes_on_as_expression = !line.empty() && std::string_view("+=<>%|?[.").find(line[0]) != line.npos;
  return !goes_on_as_expression && std::ranges::any_of(commands(), [&](const Command& command) {
    const bool is_alias = std::ranges::count(split(command.aliases, " "), name) != 0;
    return (command.name == name || is_alias) && (name.size() > 1 || !line.empty());
  });
}

std::vector<std::string> Interpreter::completions(std::string_view start) {
  std::vector<std::string> all;
  for (const Command& command : commands()) all.emplace_back(command.name);
  for (const Command& command : start.starts_with("info ") ? info_commands() : std::span<const Command>())
    all.push_back(fmt::format("info {}", command.name));
  std::erase_if(all, [&](const std::string& name) { return !name.starts_with(start); });
  return all;
}

void Interpreter::help(std::string_view text) {
  const bool lists_all = text.empty();
  if (!lists_all) {
    const Command& command = command_named(take_word(text), commands(), "");
    say("{} {}\n  {}.{}", command.name, command.arguments, command.summary,
        command.aliases.empty() ? "" : fmt::format(" Also: {}.", command.aliases));
    if (command.name != "info") return;
  }
  for (const Command& command : lists_all ? commands() : std::span<const Command>())
    say("{:<18}{}", command.name, command.summary);
  for (const Command& command : info_commands()) say("info {:<13}{}", command.name, command.summary);
}

engine::ThreadView Interpreter::view() {
  engine::ThreadView own = debugger_.view();
  own.values = &values_;
  return own;
}

}  // namespace hsarr::tools
