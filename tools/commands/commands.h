#pragma once

// The subcommands. Each is a function in a file of its own that takes its options and returns the exit status.

#include <string>
#include <vector>

#include "capture/session.h"
#include "engine/debug/tape_shelf.h"
#include "engine/reduction/minimizing.h"
#include "engine/reduction/trimming.h"
#include "engine/regression/corpus_tester.h"
#include "library/replay_flags.h"
#include "tools/printing/console.h"
#include "tools/printing/replay_text.h"

namespace hsarr::tools {

using namespace engine;  // Each subcommand is a few calls of it.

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

int replay_trace(const library::ReplayFlags& options);

struct HistoryFlags {
  DeviceOptions device;
  replay::Request request;
  JobOptions job;
  uint64_t history_mib = kDefaultHistoryMib;
};

struct WhyOptions : HistoryFlags {
  Range address;
  std::optional<uint64_t> dispatch;
  bool json = false;
};
int why(const WhyOptions& options);

struct DebugOptions : HistoryFlags {
  Checks checks;
  std::vector<std::string> commands;
  bool batch = false, dap = false;
};
int debug(const DebugOptions& options);

struct TestOptions : CorpusTester::Settings {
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

struct JobReadingOptions : TraceOptions {
  JobOptions job;
};
int info(const JobReadingOptions& options);
int check(const JobReadingOptions& options);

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
  JobOptions job;
  std::filesystem::path output;
  std::string format;
  bool no_replay = false;
  Checks checks;
};
int export_trace(const ExportOptions& options);
int export_cpp(const ExportOptions& options);  // Its part for --format cpp.

struct ExtractOptions {
  DeviceOptions device;
  replay::Request request;
  JobOptions job;
  std::filesystem::path output;
  std::optional<uint64_t> dispatch;
  std::string type = "u8";
  bool all_kernels = false, whole_buffers = false;
};
int extract(const ExtractOptions& options);

int trim(const TrimOptions& options);

struct MinimizeFlags : MinimizeOptions {
  bool json = false;
};
int minimize(const MinimizeFlags& options);

struct ApiOptions {
  bool json = false;
  bool markdown = false;
};
int api(const ApiOptions& options);

}  // namespace hsarr::tools
