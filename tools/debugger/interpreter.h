#pragma once

// The debugger's commands, in gdb's words. A terminal and an editor's console both come here.

#include "engine/debug/debugger.h"
#include "tools/debugger/source_files.h"

namespace hsarr::tools {

class Interpreter {
 public:
  Interpreter(engine::Debugger& debugger, std::function<void(const std::string&)> write)
      : debugger_(debugger), write_(std::move(write)) {}

  // Throws Error for a command that it cannot carry out, and passes Interrupted on.
  void execute(std::string_view line);
  std::string repetition_of(std::string_view line) const;  // What an empty line stands for after that one.
  bool has_quit() const { return has_quit_; }
  static bool is_command(std::string_view line);  // It starts with one in full, or with a short form and more.
  static std::vector<std::string> completions(std::string_view start);

  SourceFiles& sources() { return sources_; }
  engine::ThreadView view();
  analysis::Value bytes_named(std::string_view text);
  engine::Breakpoint breakpoint_at(std::string_view place);  // Not yet added.
  engine::Breakpoint watch_on(const analysis::Value& value, std::string text);

  std::string focus_text();  // "dispatch 3 (scale), workgroup 0, thread 17"
  std::string reason_text(const engine::Arrival& arrival);
  void show_arrival(const engine::Arrival& arrival);

 private:
  struct Command;
  static std::span<const Command> commands();
  static const Command& command_named(std::string_view name, std::span<const Command> among, std::string_view prefix);
  static std::span<const Command> info_commands();

  template <typename... Values>
  void say(fmt::format_string<Values...> format, Values&&... values) {
    write_(fmt::format(format, std::forward<Values>(values)...) + '\n');
  }

  // moving.cpp
  void run(std::string_view text, engine::Direction direction);
  void step(std::string_view text, engine::Stride stride, engine::Direction direction);
  void restart(bool goes_on);
  void choose_dispatch(std::string_view text);
  void choose_thread(std::string_view text, bool is_workgroup);
  void choose_frame(std::optional<int64_t> number);
  void add_breakpoint(std::string_view text, bool is_temporary);
  void add_watch(std::string_view text);
  void for_breakpoints(std::string_view text, const std::function<void(unsigned)>& change);
  void change_condition(std::string_view text);
  void show_place(bool with_frame);

  // showing.cpp
  std::string frame_text(engine::ThreadView& view);
  std::string instruction_text(uint64_t& pc);
  std::string current_file();
  std::string file_of_kernel(size_t dispatch);
  int64_t frame_number();
  void backtrace();
  void list(std::string_view text);
  void disassemble(std::string_view text);
  void print(std::string_view text);
  void examine(std::string_view text);
  void why(std::string_view text);
  void show_variables(bool are_arguments);
  void show_registers(std::string_view text);
  void show_waves();
  void show_breakpoints();
  void show_dispatches(std::string_view text);

  void help(std::string_view text);

  engine::Debugger& debugger_;
  const std::function<void(const std::string&)> write_;
  SourceFiles sources_;
  std::vector<analysis::Value> values_;
  bool has_quit_ = false, shows_instruction_ = false;

  std::string shown_focus_, shown_frame_;
  std::optional<std::pair<std::string, uint64_t>> next_listed_;  // A file and a line.
  std::string next_examined_;                                    // The command that goes on from the last `x`.
};

}  // namespace hsarr::tools
