#pragma once

// Starting other programs and waiting for them.

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace hsarr {

using Seconds = std::chrono::duration<double>;

// This process's environment, with changes.
class Environment {
 public:
  Environment();

  void set(const std::string& name, const std::string& value) { variables_[name] = value; }
  void unset(const std::string& name) { variables_.erase(name); }
  // Puts an item at the front of a list such as LD_PRELOAD, keeping what the user had there.
  void prepend(const std::string& name, const std::string& item, char separator = ':');

  std::vector<std::string> entries() const;

 private:
  std::map<std::string, std::string> variables_;
};

constexpr int kFirstSharedFile = 3;

struct Command {
  std::vector<std::string> arguments;  // The first names the program, which is looked up in PATH.
  Environment environment;
  bool capture_output = false;  // Into Exit; the child then reads nothing. Otherwise it shares our three streams.
  std::optional<Seconds> timeout;
  std::vector<int> shared_files;  // The child has them as descriptors kFirstSharedFile and up.
};

struct Exit {
  int status = 0;  // As a shell gives it: 128 + n after signal n.
  int signal = 0;
  bool timed_out = false;
  std::string output, errors;
};

// For hsarr's own main(). Without it no handler is ever set, since the public library must leave its host's alone.
void enable_signal_relays();

// While any of these exists, a signal that would end hsarr goes to its children instead, so that hsarr can finish its
// files. run() then throws Interrupted.
class SignalRelay {
 public:
  SignalRelay();
  ~SignalRelay();
  SignalRelay(const SignalRelay&) = delete;
};

// A running child. Any thread may start one.
class Process {
 public:
  // Throws Error if the program cannot be started.
  explicit Process(const Command& command);
  // Kills the child if it still runs.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t pid() const { return pid_; }

  Exit wait();
  // Gives nothing if the child still runs after `patience`.
  std::optional<Exit> wait_for(Seconds patience);
  // Kills the child and its descendants.
  void kill();

 private:
  using Clock = std::chrono::steady_clock;

  void reap(int options);

  SignalRelay relay_;
  pid_t pid_ = 0;
  File output_, errors_;
  Clock::time_point started_ = Clock::now();
  std::optional<Seconds> timeout_;

  bool timed_out_ = false;
  std::optional<Exit> exit_;
};

// Unwinds to main, which exits with 128 + signal. Not an Error, so that no handler of errors swallows it.
struct Interrupted {
  int signal = 0;
};

void throw_if_interrupted();
void forget_interruption();  // For a caller that has caught it, and goes on.

// Runs a child that is one step of a longer job. Throws Interrupted if hsarr was told to stop meanwhile.
Exit run(const Command& command);

}  // namespace hsarr
