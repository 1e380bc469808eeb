#include <csignal>
#include <cstdio>
#include <exception>

#include "hsarr/error.h"
#include "tools/commands/commands.h"

namespace {

int fail(const std::exception& error, int status) {
  std::fprintf(stderr, "hsarr: %s\n", error.what());
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace hsarr::tools;
  std::signal(SIGCHLD, SIG_DFL);  // If our parent left it ignored, no child's status could be had.
  try {
    return run_command_line(argc, argv);
  } catch (const Interrupted& interrupted) {
    return 128 + interrupted.signal;
  } catch (const hsarr::Unsupported& error) {
    return fail(error, kExitUnsupported);
  } catch (const std::bad_alloc&) {
    return fail(hsarr::Error("out of memory; if you trust the input, raise the limit or use a larger machine"),
                kExitUsage);
  } catch (const std::exception& error) {
    return fail(error, kExitUsage);
  }
}
