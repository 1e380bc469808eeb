#pragma once

// The command line as data, from which the man page and the shell completion are made.

#include <string>
#include <vector>

namespace hsarr::tools {

struct ArgumentHelp {
  std::vector<std::string> flags;  // With their dashes. None for a positional argument.
  std::string value;               // What stands for it in a synopsis. Empty if the flag takes none.
  std::vector<std::string> choices;
  std::string text;
  bool required = false;
};

struct CommandHelp {
  std::string name;
  std::string summary;
  std::vector<ArgumentHelp> arguments;
  bool runs_program = false;
};

std::vector<CommandHelp> describe_command_line();

}  // namespace hsarr::tools
