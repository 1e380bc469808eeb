#pragma once

// The subcommands. Each is a function in a file of its own that takes its options and returns the exit status.

#include <string>
#include <vector>

#include "capture/session.h"
#include "tools/console.h"
#include "tools/reduction/failure_test.h"
#include "tools/regression/examiner.h"

namespace hsarr::tools {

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

struct TestOptions : Examiner::Settings {
  std::vector<std::string> paths;
  std::string junit;
  std::string save;
  std::vector<std::string> baselines;
  std::string expect;
  Shard shard;
  bool json = false;
};
int test_corpus(const TestOptions& options);

struct DoctorOptions {
  DeviceOptions device;
  std::filesystem::path output;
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
  bool effects = false;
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
int export_cpp(const ExportOptions& options);  // Its part for --format cpp.

struct ExtractOptions {
  DeviceOptions device;
  replay::Request request;
  std::filesystem::path output;
  std::optional<uint64_t> dispatch;
  std::string type = "u8";
  bool all_kernels = false;
};
int extract(const ExtractOptions& options);

struct TrimOptions : ReductionOptions {
  Range dispatches;
  double timeout = replay::Request().timeout;
};
int trim(const TrimOptions& options);

struct MinimizeOptions : ReductionOptions, FailureCriteria {
  bool scrub = false;
  bool json = false;
  std::optional<unsigned> jobs;
};
int minimize(const MinimizeOptions& options);

struct ApiOptions {
  bool json = false;
  bool markdown = false;
};
int api(const ApiOptions& options);

}  // namespace hsarr::tools
