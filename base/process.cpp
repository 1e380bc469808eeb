#include "base/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

#include "base/debug_log.h"
#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr std::array kRelayedSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
constexpr int kLostStatus = 255;

std::mutex relay_mutex;
bool relays_are_enabled = false;
int relay_count = 0;
std::array<struct sigaction, kRelayedSignals.size()> actions_before_relay;

// The handler's own.
std::array<std::atomic<pid_t>, 1024> running_children;
std::atomic<int> stop_signal;

void replace_child(pid_t from, pid_t to) {
  for (auto& slot : running_children) {
    if (pid_t expected = from; slot.compare_exchange_strong(expected, to)) return;
  }
}

void relay(int signal, siginfo_t* info, void* /*context*/) {
  if (signal != SIGUSR1 && signal != SIGUSR2) stop_signal = signal;
  // The terminal sends its keys to the whole process group, so the children have those already.
  if (info->si_code == SI_KERNEL && signal != SIGHUP) return;
  const int saved_errno = errno;
  for (const pid_t child : running_children) {
    if (child != 0) ::kill(child, signal);
  }
  errno = saved_errno;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string captured_text(const File& file) {
  Bytes bytes(file ? file.size() : 0);
  file.read_at(0, bytes);
  return {bytes.begin(), bytes.end()};
}

// The child stays in our process group, so that it can use the terminal: its descendants must be found one by one.
void kill_tree(pid_t root) {
  ::kill(root, SIGSTOP);
  std::error_code gone;
  for (std::filesystem::directory_iterator task("/proc/" + std::to_string(root) + "/task", gone), end; task != end;
       task.increment(gone)) {
    std::ifstream children(task->path() / "children");
    for (pid_t child = 0; children >> child;) kill_tree(child);
  }
  ::kill(root, SIGKILL);
}

}  // namespace

Environment::Environment() {
  for (char** entry = environ; *entry; ++entry) {
    if (const char* equals = std::strchr(*entry, '=')) {
      variables_.emplace(std::string(*entry, equals - *entry), equals + 1);
    }
  }
}

void Environment::prepend(const std::string& name, const std::string& item, char separator) {
  std::string& list = variables_[name];
  list = list.empty() ? item : item + separator + list;
}

std::vector<std::string> Environment::entries() const {
  std::vector<std::string> entries;
  entries.reserve(variables_.size());
  for (const auto& [name, value] : variables_) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

void enable_signal_relays() { relays_are_enabled = true; }

SignalRelay::SignalRelay() {
  const std::lock_guard lock(relay_mutex);
  if (!relays_are_enabled || relay_count++ > 0) return;
  struct sigaction action{};
  action.sa_sigaction = relay;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (size_t i = 0; i < kRelayedSignals.size(); ++i) {
    sigaction(kRelayedSignals[i], nullptr, &actions_before_relay[i]);
    if (actions_before_relay[i].sa_handler != SIG_IGN) sigaction(kRelayedSignals[i], &action, nullptr);  // For nohup.
  }
}

SignalRelay::~SignalRelay() {
  const std::lock_guard lock(relay_mutex);
  if (!relays_are_enabled || --relay_count > 0) return;
  for (size_t i = 0; i < kRelayedSignals.size(); ++i) sigaction(kRelayedSignals[i], &actions_before_relay[i], nullptr);
}

Process::Process(const Command& command) : timeout_(command.timeout) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (command.capture_output) {
    // Unlike pipes, these never fill up, so nobody has to read while the child runs.
    output_ = File(memfd_create("output", MFD_CLOEXEC));
    errors_ = File(memfd_create("errors", MFD_CLOEXEC));
    posix_spawn_file_actions_adddup2(&actions, output_.descriptor(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors_.descriptor(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  // By way of copies with higher numbers, so that none is replaced before its turn.
  std::vector<File> copies;
  const int end_of_shared = kFirstSharedFile + static_cast<int>(command.shared_files.size());
  for (int target = kFirstSharedFile; const int file : command.shared_files) {
    const File& copy = copies.emplace_back(fcntl(file, F_DUPFD_CLOEXEC, end_of_shared));
    posix_spawn_file_actions_adddup2(&actions, copy.descriptor(), target++);
  }
  std::vector<std::string> arguments = command.arguments, environment = command.environment.entries();
  const std::string& program = arguments.at(0);

  const int error = posix_spawnp(&pid_, program.c_str(), &actions, nullptr, c_strings(arguments).data(),
                                 c_strings(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Error(fmt::format("cannot run '{}': {}; check its name, its permissions and PATH", program,
                            error == ENOENT ? "program not found" : std::strerror(error)));
  }
  replace_child(0, pid_);
  debug_log("launch: process {} is {}", pid_, printable(program));
  if (stop_signal != 0) ::kill(pid_, stop_signal);  // It came before the child could get it.
}

Process::~Process() {
  if (exit_) return;
  kill();
  reap(0);
}

Exit Process::wait() {
  if (timeout_) return *wait_for(Seconds::max());
  while (!exit_) reap(0);
  return *exit_;
}

std::optional<Exit> Process::wait_for(Seconds patience) {
  const Clock::time_point since = Clock::now();
  while (!exit_) {
    reap(WNOHANG);
    const Seconds waited = Clock::now() - since, age = Clock::now() - started_;
    if (exit_ || waited >= patience) break;
    if (timeout_ && age >= *timeout_ && !timed_out_) {
      timed_out_ = true;
      kill();
    }
    std::this_thread::sleep_for(std::min({age / 32, patience - waited, Seconds(0.01)}));
  }
  return exit_;
}

void Process::kill() {
  if (!exit_) kill_tree(pid_);
}

void Process::reap(int options) {
  // The host of the public library may ignore SIGCHLD or reap every child. The status is then lost.
  int status = W_EXITCODE(kLostStatus, 0);
  const pid_t ended = waitpid(pid_, &status, options);
  if (ended == 0 || (ended < 0 && errno != ECHILD)) return;
  replace_child(pid_, 0);
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  exit_ = Exit{.status = signal != 0 ? 128 + signal : WEXITSTATUS(status),
               .signal = signal,
               .timed_out = timed_out_,
               .output = captured_text(output_),
               .errors = captured_text(errors_)};
  debug_log("launch: process {} ended with status {}{}", pid_, exit_->status, timed_out_ ? ", out of time" : "");
  for (const std::string_view line : split(exit_->errors, "\n")) debug_log("launch: it said: {}", printable(line));
}

void throw_if_interrupted() {
  if (const int signal = stop_signal) throw Interrupted{signal};
}

void forget_interruption() { stop_signal = 0; }

Exit run(const Command& command) {
  Exit exit = Process(command).wait();
  throw_if_interrupted();
  return exit;
}

}  // namespace hsarr
