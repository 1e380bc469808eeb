#pragma once

// The subcommands. Each is a function in a file of its own that takes its options and returns the exit status.

#include <string>
#include <vector>

#include "tools/device.h"

namespace hsarr::tools {

constexpr int kExitOk = 0;
constexpr int kExitDiffers = 1;
constexpr int kExitUsage = 2;
constexpr int kExitFault = 3;
constexpr int kExitHang = 4;
constexpr int kExitUnsupported = 5;

// Runs the subcommand that the arguments name.
int run_command_line(int argc, const char* const* argv);

struct EmulateOptions {
  DeviceOptions device;
  std::vector<std::string> command;
};
int emulate(const EmulateOptions& options);

struct TraceOptions {
  std::filesystem::path trace;
  bool json = false;
};
int info(const TraceOptions& options);
int check(const TraceOptions& options);

struct DumpOptions : TraceOptions {
  bool data = false;
};
int dump(const DumpOptions& options);

struct DiffOptions {
  std::filesystem::path a;
  std::filesystem::path b;
  bool json = false;
};
int diff(const DiffOptions& options);

struct ApiOptions {
  bool json = false;
  bool markdown = false;
};
int api(const ApiOptions& options);

}  // namespace hsarr::tools
