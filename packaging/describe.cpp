// describe man|bash TEMPLATE OUTPUT: fills in the man page or the bash completion from the command line's definition.

#include <fmt/format.h>

#include <fstream>

#include "base/text.h"
#include "tools/command_line.h"

namespace {

using hsarr::tools::ArgumentHelp;
using hsarr::tools::CommandHelp;

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) escaped += c == '-' ? "\\-" : c == '\\' ? "\\e" : c == '\n' ? " " : std::string(1, c);
  return escaped;
}

std::string usage_of(const ArgumentHelp& argument) {
  const bool both = !argument.flags.empty() && !argument.value.empty();
  return fmt::format("\\fB{}\\fR{}\\fI{}\\fR", roff(fmt::to_string(fmt::join(argument.flags, ", "))), both ? " " : "",
                     roff(argument.value));
}

std::string man_section(const CommandHelp& command) {
  std::string synopsis, details;
  for (const ArgumentHelp& argument : command.arguments) {
    if (argument.required) synopsis += " " + usage_of(argument);
    details += fmt::format(".TP\n{}\n{}\n", usage_of(argument), roff(argument.text));
  }
  return fmt::format(".SS {0}\n\\fBhsarr {0}\\fR [\\fIOPTION\\fR...]{1}{2}\n.PP\n{3}.\n{4}", command.name, synopsis,
                     command.runs_program ? " \\-\\- \\fIPROGRAM\\fR [\\fIARGUMENT\\fR...]" : "", roff(command.summary),
                     details);
}

std::string bash_entries(const CommandHelp& command) {
  std::string flags = "--help", values;
  for (const ArgumentHelp& argument : command.arguments) {
    for (const std::string& flag : argument.flags) {
      flags += " " + flag;
      if (argument.value.empty()) continue;
      const std::string_view choices = std::islower(argument.value[0]) != 0 ? argument.value : std::string_view();
      values += fmt::format("  words['{} {}']='{}'\n", command.name, flag, fmt::join(hsarr::split(choices, "|,"), " "));
    }
  }
  return fmt::format("  commands+=({0})\n  words[{0}]='{1}'\n{2}", command.name, flags, values);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto describe = argv[1] == std::string_view("man") ? man_section : bash_entries;
  std::ifstream pattern(argv[2]);
  std::ofstream output(argv[3]);
  for (std::string line; std::getline(pattern, line);) {
    if (line.ends_with("@COMMANDS@")) {
      for (const CommandHelp& command : hsarr::tools::describe_command_line()) output << describe(command);
    } else {
      output << line << '\n';
    }
  }
  return pattern.eof() && output.flush() ? 0 : 1;
}
