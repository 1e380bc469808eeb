#include "tools/debugger/terminal.h"

#include <histedit.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "hsarr/error.h"
#include "tools/debugger/interpreter.h"
#include "tools/printing/console.h"
#include "tools/printing/progress.h"

namespace hsarr::tools {
namespace {

unsigned char complete_command(EditLine* editor, int /*key*/) {
  const LineInfo* line = el_line(editor);
  const std::string typed(line->buffer, line->cursor);
  const std::vector<std::string> names = Interpreter::completions(typed);
  if (names.empty()) return CC_ERROR;
  std::string common = names.size() == 1 ? names[0] + ' ' : names[0];
  for (const std::string& name : std::span(names).subspan(1))
    common.erase(std::ranges::mismatch(common, name).in1, common.end());
  if (common.size() > typed.size())
    return el_insertstr(editor, common.c_str() + typed.size()) == 0 ? CC_REFRESH : CC_ERROR;
  fmt::print("\n{}\n", fmt::join(names, "  "));
  return CC_REDISPLAY;
}

class Prompt {
 public:
  Prompt() {
    constexpr int kLinesKept = 1000;
    HistEvent event;
    history(lines_.get(), &event, H_SETSIZE, kLinesKept);
    history(lines_.get(), &event, H_SETUNIQUE, 1);
    el_set(editor_.get(), EL_HIST, history, lines_.get());
    el_set(editor_.get(), EL_EDITOR, "emacs");
    el_set(editor_.get(), EL_SIGNAL, 1);
    el_set(editor_.get(), EL_PROMPT, +[](EditLine*) { return "(hsarr) "; });
    el_set(editor_.get(), EL_ADDFN, "complete", "Complete a command", complete_command);
    el_set(editor_.get(), EL_BIND, "^I", "complete", nullptr);
    el_set(editor_.get(), EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_source(editor_.get(), nullptr);
  }

  // Nothing at the end of the input. Ctrl-C drops the line.
  std::optional<std::string> read() {
    struct sigaction breaks_reading{}, usual{};
    breaks_reading.sa_handler = [](int) {};
    for (;; fmt::print("\n")) {
      flush_output();
      sigaction(SIGINT, &breaks_reading, &usual);
      int count = 0;
      const char* line = el_gets(editor_.get(), &count);
      const bool is_interrupted = !line && count < 0 && errno == EINTR;
      sigaction(SIGINT, &usual, nullptr);
      if (is_interrupted) continue;
      if (!line) return std::nullopt;
      if (HistEvent event; count > 1) history(lines_.get(), &event, H_ENTER, line);
      return line;
    }
  }

 private:
  std::unique_ptr<::History, decltype(&history_end)> lines_{history_init(), history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{el_init("hsarr", stdin, stdout, stderr), el_end};
};

// False if it failed. Ctrl-C ends only the command, if a person is there to type another.
bool carry_out(Interpreter& interpreter, const std::string& line, bool is_attended) {
  const SignalRelay relay;
  try {
    interpreter.execute(line);
    if (is_attended) throw_if_interrupted();
    return true;
  } catch (const Error& error) {
    flush_output();
    clear_progress();
    warn("{}", error.what());
  } catch (const Interrupted& interrupted) {
    if (interrupted.signal != SIGINT || !is_attended) throw;
    forget_interruption();
    clear_progress();
    fmt::print("\nInterrupted.\n");
  }
  return false;
}

}  // namespace

int debug_in_terminal(engine::HistoryOptions options, const std::vector<std::string>& commands, bool is_batch) {
  const bool is_attended = !is_batch && isatty(STDIN_FILENO) != 0;
  options.heartbeat = show_progress_or_stop;
  engine::Debugger debugger(std::move(options));
  Interpreter interpreter(debugger, [](const std::string& text) {
    clear_progress();
    fmt::print("{}", text);
  });
  if (const std::optional<uint32_t> rank = debugger.history().result().rank) {
    clear_progress();
    fmt::print("This is rank {} of the job. --rank chooses another.\n", *rank);
  }
  if (!is_batch) interpreter.execute("start");
  if (is_attended) fmt::print("`continue` runs to the failure or the end, and `help` lists the commands.\n");
  bool has_failed = false;
  for (const std::string& command : commands)
    has_failed |= !interpreter.has_quit() && !carry_out(interpreter, command, is_attended);
  if (is_attended) {
    std::setlocale(LC_CTYPE, "");
    Prompt prompt;
    std::string repetition;
    for (std::optional<std::string> line; !interpreter.has_quit() && (line = prompt.read());) {
      if (line->find_first_not_of(" \t\r\n") == line->npos) line = repetition;
      repetition = carry_out(interpreter, *line, true) ? interpreter.repetition_of(*line) : "";
    }
    if (!interpreter.has_quit()) fmt::print("\n");
    return kExitOk;
  }
  for (std::string line; !is_batch && !interpreter.has_quit() && (flush_output(), std::getline(std::cin, line));)
    has_failed |= !carry_out(interpreter, line.starts_with("\xEF\xBB\xBF") ? line.substr(3) : line, false);
  return has_failed ? kExitUsage : kExitOk;
}

}  // namespace hsarr::tools
