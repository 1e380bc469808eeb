#include "tools/launch/process.h"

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

#include "hsarr/error.h"

namespace hsarr::tools {
namespace {

// Passes signals on to the running children, for as long as any Process exists.
class SignalRelay {
 public:
  static void hold() {
    const std::lock_guard lock(mutex_);
    if (holders_++ > 0) return;
    struct sigaction action{};
    action.sa_sigaction = relay;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    for (size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals[i], nullptr, &previous_[i]);
      if (previous_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &action, nullptr);  // Keeps nohup working.
    }
  }

  static void release() {
    const std::lock_guard lock(mutex_);
    if (--holders_ > 0) return;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  }

  static void add(pid_t child) {
    replace(0, child);
    if (stop_signal_ != 0) ::kill(child, stop_signal_);  // It came while the child was starting.
  }
  static void remove(pid_t child) { replace(child, 0); }
  static int stop_signal() { return stop_signal_; }

 private:
  static constexpr std::array kSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

  static void replace(pid_t from, pid_t to) {
    for (auto& slot : children_) {
      if (pid_t expected = from; slot.compare_exchange_strong(expected, to)) return;
    }
  }

  static void relay(int signal, siginfo_t* info, void* /*context*/) {
    if (signal != SIGUSR1 && signal != SIGUSR2) stop_signal_ = signal;
    // The terminal sends its keys to the whole process group, so the children have those already.
    if (info->si_code == SI_KERNEL && signal != SIGHUP) return;
    const int saved_errno = errno;
    for (const pid_t child : children_) {
      if (child != 0) ::kill(child, signal);
    }
    errno = saved_errno;
  }

  static inline std::mutex mutex_;
  static inline int holders_ = 0;
  static inline std::array<struct sigaction, kSignals.size()> previous_;
  static inline std::array<std::atomic<pid_t>, 1024> children_;
  static inline std::atomic<int> stop_signal_;
};

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string captured_text(int file) {
  std::string text(std::max<off_t>(lseek(file, 0, SEEK_END), 0), '\0');
  text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), 0), 0));
  return text;
}

// The child stays in our process group, so that it can use the terminal: its descendants must be found one by one.
void kill_tree(pid_t root) {
  ::kill(root, SIGSTOP);
  std::error_code gone;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", root), gone), end; task != end;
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

Process::Process(const Command& command) : timeout_(command.timeout), relays_signals_(command.relay_signals) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (command.capture_output) {
    // Unlike pipes, these never fill up, so nobody has to read while the child runs.
    output_ = memfd_create("output", MFD_CLOEXEC);
    errors_ = memfd_create("errors", MFD_CLOEXEC);
    posix_spawn_file_actions_adddup2(&actions, output_, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors_, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  std::vector<std::string> arguments = command.arguments, environment = command.environment.entries();
  const std::string& program = arguments.at(0);
  if (relays_signals_) SignalRelay::hold();
  const int error = posix_spawnp(&pid_, program.c_str(), &actions, nullptr, c_strings(arguments).data(),
                                 c_strings(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    if (relays_signals_) SignalRelay::release();
    close_streams();
    throw Error(fmt::format("cannot run '{}': {}; check its name, its permissions and PATH", program,
                            error == ENOENT ? "program not found" : std::strerror(error)));
  }
  SignalRelay::add(pid_);
}

Process::~Process() {
  if (!exit_) {
    kill();
    reap(0);
  }
  close_streams();
  if (relays_signals_) SignalRelay::release();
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
  int status = 0;
  if (waitpid(pid_, &status, options) != pid_) return;
  SignalRelay::remove(pid_);
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  exit_ = Exit{.status = signal != 0 ? 128 + signal : WEXITSTATUS(status),
               .signal = signal,
               .timed_out = timed_out_,
               .output = captured_text(output_),
               .errors = captured_text(errors_)};
}

void Process::close_streams() {
  for (const int file : {output_, errors_}) {
    if (file >= 0) close(file);
  }
}

Exit run(const Command& command) {
  Exit exit = Process(command).wait();
  if (const int signal = SignalRelay::stop_signal()) throw Interrupted{signal};
  return exit;
}

}  // namespace hsarr::tools
