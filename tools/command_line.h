#pragma once

#include <string>
#include <vector>

namespace hsarr::tools {

// Runs the subcommand that the arguments name, and gives its exit status. Throws Error for bad usage.
int run_command_line(int argc, const char* const* argv);

struct ArgumentHelp {
  std::vector<std::string> flags;  // With their dashes. None for a positional argument.
  std::string value;               // What stands for it in a synopsis. Empty if the flag takes none.

  std::string text;
  bool required = false;
};

struct CommandHelp {
  std::string name;
  std::string summary;
  std::vector<ArgumentHelp> arguments;
  bool runs_program = false;
};

// The command line as data, from which the man page and the shell completion are made.
std::vector<CommandHelp> describe_command_line();

}  // namespace hsarr::tools
