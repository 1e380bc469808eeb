#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "base/debug_log.h"
#include "base/process.h"
#include "base/text.h"
#include "hsarr/error.h"
#include "tools/command_line.h"
#include "tools/printing/console.h"

namespace {

// The children may change their folder, and a log that cannot be written should not be missed only afterwards.
void check_debug_log() {
  using namespace hsarr;
  if (debug_log_path().empty()) return;
  start_debug_log(std::filesystem::absolute(debug_log_path()));
  if (!File(open(debug_log_path().c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600))) {
    throw_errno(fmt::format("set {} to another file; cannot write to '{}'", kLogVariable, debug_log_path()));
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace hsarr::tools;
  // If our parent left it ignored, no child's status could be had.
  std::signal(SIGCHLD, SIG_DFL);
  // A closed pipe becomes an exception, so that children are ended and scratch files removed. Unlike SIG_IGN, a handler
  // is not passed on to the recorded program.
  if (std::signal(SIGPIPE, [](int) {}) == SIG_IGN) std::signal(SIGPIPE, SIG_IGN);

  hsarr::enable_signal_relays();

  try {
    check_debug_log();
    hsarr::debug_log("hsarr: {}", hsarr::printable(argc > 1 ? argv[1] : ""));
    const int status = run_command_line(argc, argv);
    flush_output();
    return status;
  } catch (const hsarr::Interrupted& interrupted) {
    return 128 + interrupted.signal;
  } catch (const hsarr::Unsupported& error) {
    write_diagnostic(error.what());
    return kExitUnsupported;
  } catch (const std::bad_alloc&) {
    write_diagnostic("out of memory; if you trust the input, raise the limit or use a larger machine");
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::broken_pipe) return 128 + SIGPIPE;
    write_diagnostic(std::ferror(stdout) != 0 ? "cannot write to standard output: " + error.code().message()
                                              : error.what());
  } catch (const std::exception& error) {
    write_diagnostic(error.what());
  }
  return kExitUsage;
}
