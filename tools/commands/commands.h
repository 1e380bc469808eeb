#pragma once

// The subcommands. Each is a function in a file of its own that takes its options and returns the exit status.

#include <string>
#include <vector>

#include "capture/session.h"
#include "replay/request.h"
#include "tools/launch/device.h"

namespace hsarr::tools {

constexpr int kExitOk = 0;
constexpr int kExitDiffers = 1;
constexpr int kExitUsage = 2;
constexpr int kExitFault = 3;
constexpr int kExitHang = 4;
constexpr int kExitUnsupported = 5;
constexpr int kExitNotRecorded = 125;

// Runs the subcommand that the arguments name.
int run_command_line(int argc, const char* const* argv);

struct EmulateOptions {
  DeviceOptions device;
  std::vector<std::string> command;
};
int emulate(const EmulateOptions& options);

struct RecordOptions {
  DeviceOptions device;
  std::string output;
  session::Settings settings;
  std::optional<double> timeout;
  std::vector<std::string> command;
};
int record(const RecordOptions& options);

// What a replay looks for besides wrong results.
struct Checks {
  bool races = false;
  bool nans = false;

  bool any() const { return races || nans; }
};

struct ReplayOptions {
  DeviceOptions device;
  replay::Request request;
  std::filesystem::path output;
  std::filesystem::path good_runtime;
  Checks checks;
  std::optional<uint64_t> repeat;
  bool json = false;
};
int replay_trace(const ReplayOptions& options);

struct TestOptions {
  DeviceOptions device;
  replay::Request request;  // What every trace's request starts from.
  std::vector<std::string> paths;
  std::string junit;
  std::string save;
  std::vector<std::string> baselines;
  std::string expect;
  std::string shard = "1/1";
  unsigned jobs = 1;
  std::optional<unsigned> repeat;
  std::optional<double> threshold;
  std::filesystem::path good_runtime;
  bool json = false;
};
int test_corpus(const TestOptions& options);

struct DoctorOptions {
  DeviceOptions device;
  bool json = false;
};
int doctor(const DoctorOptions& options);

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

struct ExportOptions {
  DeviceOptions device;
  replay::Request request;
  std::filesystem::path output;
  std::string format;
  bool no_replay = false;
};
int export_trace(const ExportOptions& options);
int export_cpp(const ExportOptions& options);

struct ExtractOptions {
  DeviceOptions device;
  replay::Request request;
  std::filesystem::path output;
  std::optional<uint64_t> dispatch;
  std::string type = "u8";
};
int extract(const ExtractOptions& options);
// How to learn what a dispatch depends on.
enum class Dependencies {
  accesses,  // From what it read and wrote, which only the emulator tells.
  pointers,  // From the pointers in its arguments.
};

struct ReductionOptions {
  DeviceOptions device;
  std::filesystem::path trace;
  std::filesystem::path output;
  Dependencies dependencies = Dependencies::accesses;
};

struct TrimOptions : ReductionOptions {
  std::string dispatches;
  double timeout = replay::Request().timeout;
};
int trim(const TrimOptions& options);

struct MinimizeOptions : ReductionOptions {
  Checks checks;
  std::string test;
  std::filesystem::path against;
  bool scrub = false;
  bool json = false;
  std::optional<double> timeout;
  std::optional<unsigned> jobs;
  std::optional<unsigned> retries;
};
int minimize(const MinimizeOptions& options);

struct ApiOptions {
  bool json = false;
  bool markdown = false;
};
int api(const ApiOptions& options);

}  // namespace hsarr::tools
