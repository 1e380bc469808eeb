#pragma once

// The debug log. With HSARR_LOG=FILE, every process of hsarr appends lines there, and so does a recorded program.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <string>

namespace hsarr {

constexpr const char* kLogVariable = "HSARR_LOG";

// Empty if the log is off. Never destroyed, since exit handlers still log.
inline std::string& debug_log_path() {
  static auto* const path = new std::string(std::getenv(kLogVariable) ? std::getenv(kLogVariable) : "");
  return *path;
}

// For this process and those that it starts. Call it while there is one thread.
inline void start_debug_log(const std::string& path) {
  debug_log_path() = path;
  setenv(kLogVariable, path.c_str(), 1);
}

// The file is opened for each line, since a program may close descriptors that it does not know. The calls go straight
// to the kernel, past the functions that hsarr's own libraries interpose.
inline void append_to_debug_log(fmt::string_view format, fmt::format_args arguments) noexcept try {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const std::string line =
      fmt::format("{}.{:06} {}[{}/{}] {}\n", now.tv_sec, now.tv_nsec / 1000, program_invocation_short_name, getpid(),
                  syscall(SYS_gettid), fmt::vformat(format, arguments));
  const long file =
      syscall(SYS_openat, AT_FDCWD, debug_log_path().c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return;
  syscall(SYS_write, file, line.data(), line.size());
  syscall(SYS_close, file);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a line is lost, and the program goes on.
}

// A line starts with the part that writes it: debug_log("capture: loaded into ROCr {}", version). Text from a trace
// goes through printable() first, and the program's data stays out.
template <typename... Arguments>
void debug_log(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  const int error = errno;
  if (!debug_log_path().empty()) append_to_debug_log(format, fmt::make_format_args(arguments...));
  errno = error;
}

}  // namespace hsarr
