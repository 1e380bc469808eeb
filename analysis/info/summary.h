#pragma once

// What `hsarr info` says of a trace. All its text is printable.

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/info/growth.h"
#include "analysis/json.h"
#include "format/trace_reader.h"
#include "hsa/code_object.h"

namespace hsarr::analysis {

// What the emulator makes of some machine code.
struct CodeFacts {
  std::optional<uint64_t> instructions;
  std::vector<std::string> cannot_run;  // Instructions, or the GPU itself.
};
using CodeInspector = std::function<CodeFacts(std::string_view isa, ByteView code)>;

struct KernelSummary {
  std::string name;
  uint64_t dispatches = 0;
  std::string isa;
  std::optional<Kernel> kernel;  // Absent if no readable code object holds it.
  uint64_t read_only_size = 0;   // Of its code object.
  CodeFacts code;
};

// What a file gives away, beside the command line, host name and environment.
struct Holdings {
  uint64_t written_bytes = 0;  // These three leave out zeros.
  uint64_t result_bytes = 0;
  uint64_t kernarg_bytes = 0;
  uint64_t code_objects = 0;
  uint64_t code_bytes = 0;
  uint64_t stacks = 0;
};

struct Summary {
  std::string path;
  uint32_t format_version = 0;
  uint64_t file_size = 0;
  bool complete = false;
  std::string shortfall;

  std::string run;
  std::string recorder;
  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::string host;
  uint32_t pid = 0;
  std::optional<uint32_t> launchers_rank;
  uint64_t start_time = 0;  // Seconds since 1970.
  uint64_t duration = 0;    // Microseconds.
  std::string runtime;
  std::string runtime_version;
  std::vector<std::string> gpus;

  std::string ending = "unknown: the trace stops first";
  std::string failure;
  bool succeeded = false;
  std::vector<std::string> notes;                // The first hundred different ones.
  std::set<std::string> remarks;                 // Those of them that may only explain why a replay fails.
  std::map<std::string, uint64_t> failed_calls;  // By "function: status".
  std::map<std::string, uint64_t> probes;  // The same, for questions whose answer was that there is no such thing.

  uint64_t events = 0;
  uint64_t calls = 0;
  uint64_t threads = 0;
  uint64_t queues = 0;
  uint64_t packets = 0;
  uint64_t dispatches = 0;
  uint64_t copies = 0;
  uint64_t checks = 0;
  uint64_t shared_objects = 0;  // That other processes could reach.

  MemoryUse peak_memory;
  MemoryUse memory_at_first_dispatch;
  MemoryUse memory_at_last_dispatch;
  std::optional<Growth> growth;
  Holdings holdings;

  std::vector<KernelSummary> kernels;   // Those that are dispatched, in order of first dispatch.
  std::vector<std::string> cannot_run;  // What the emulator lacks for them and for the functions beside them.
};

Summary summarize(TraceReader& trace, const CodeInspector& inspect);

// Lines under their labels, for people.
using SummaryRows = std::vector<std::pair<std::string, std::vector<std::string>>>;
SummaryRows summary_rows(const Summary& summary);  // The kernels are not among them.
std::string rows_text(SummaryRows rows);

std::string summary_text(const Summary& summary);
Json summary_json(const Summary& summary);

}  // namespace hsarr::analysis
