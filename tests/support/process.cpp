#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <ostream>
#include <system_error>

#include "tests/support/files.h"

namespace hsarr::test {
namespace {

Arguments launcher(const RunOptions& options) {
  Arguments command = {"timeout", "--signal=KILL", std::to_string(options.timeout_seconds), "prlimit", "--core=0"};
  if (options.ordinary_user && geteuid() == 0) {
    command = command + Arguments{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"};
  }
  // The tests' traces stay out of the user's register.
  const std::string state = "XDG_STATE_HOME=" + built("tests/state");
  return command + Arguments{"env", "--chdir", options.directory, state} + options.environment;
}

pid_t spawn(Arguments command, const std::string& out, const std::string& err) {
  std::vector<char*> argv;
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  pid_t child;
  const int error = posix_spawnp(&child, argv[0], &streams, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error) throw std::system_error(error, std::generic_category(), command[0]);
  return child;
}

}  // namespace

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

nlohmann::json RunResult::json() const { return nlohmann::json::parse(out); }

std::ostream& operator<<(std::ostream& stream, const RunResult& result) {
  stream << '$';
  for (const std::string& argument : result.command) stream << ' ' << argument;
  return stream << "\nstatus: " << result.status << "\nstdout: " << result.out << "\nstderr: " << result.err;
}

RunResult run(const Arguments& command, const RunOptions& options) {
  const TemporaryDirectory streams;
  int status = 0;
  waitpid(spawn(launcher(options) + command, streams / "out", streams / "err"), &status, 0);
  return {command, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), read_file(streams / "out"),
          read_file(streams / "err")};
}

RunResult run_hsarr(const Arguments& arguments, const RunOptions& options) {
  return run(Arguments{built("bin/hsarr")} + arguments, options);
}

}  // namespace hsarr::test
