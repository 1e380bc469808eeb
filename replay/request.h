#pragma once

// What the replayer process is asked, and what it answers.

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/receipt.h"
#include "format/range.h"

namespace hsarr::replay {

enum class Schedule {
  serial,      // One operation at a time, the oldest first.
  concurrent,  // All that may run, at once.
  random,      // One at a time, in an order that the seed chooses among the legal ones.
};

enum class FloatType { f16, bf16, f32, f64 };
inline constexpr FloatType kFloatTypes[] = {FloatType::f16, FloatType::bf16, FloatType::f32, FloatType::f64};

struct Tolerance {
  FloatType type = FloatType::f32;
  double relative = 0;
};

// Bytes of unknown writer that a replay took from the trace.
struct Supply {
  uint64_t event = 0;
  uint64_t address = 0;
  uint64_t size = 0;

  bool operator==(const Supply&) const = default;
};

// Words that the host may have set back after a dispatch changed them, by the event from which work was in flight.
using Resets = std::vector<Supply>;

// Such bytes that came while work was waiting to run, so that they may have been its results.
struct EarlySupply {
  uint64_t event = 0;
  Range bytes;
  Range operations;               // The numbers of that work.
  bool precedes_release = false;  // The work went on waiting, so they are its results only if the look took long.

  bool operator==(const EarlySupply&) const = default;
};

// What a replay assumes in place of the host's stores that the recorder missed, or saw too late.
struct Mendings {
  std::vector<Supply> withheld;  // Not to be supplied, since work that is waiting at the time will write it.
  bool infers_stores = false;    // From the answers of kernels; see turns.h.
  std::optional<Resets> resets;  // If set, the host is taken to have overwritten output; see overwrites.h.
  bool guesses = false;          // Also where there is no sign of that.
};

struct Request {
  std::string trace;
  std::string code_object;  // Whose kernels replace those of the same name.
  Schedule schedule = Schedule::serial;
  uint64_t seed = 0;
  double timeout = 60;            // Seconds that one operation may take.
  std::optional<int> connection;  // An inherited socket to a device that can say whether its work goes on.
  std::optional<Tolerance> tolerance;
  bool time_kernels = false;
  bool check_copies = false;  // Compare each copy's destination with its source.
  Range watch;                // Report each operation and host write that changes these bytes.

  // How much of each new buffer of VRAM the device may leave stale. The replay clears that.
  uint64_t stale_vram = UINT64_MAX;
  std::string differences_to;  // A file for replay/differences.h.

  bool list_supplies = false;
  // What the original kernels left to the host. Replacements get no more than that.
  std::optional<std::vector<Supply>> allowed_supplies;
  std::optional<Probes> probes;  // If set, the result has a receipt for each dispatch.
  Mendings mendings;

  // Stop once every operation before this event that can run has run, and append these ranges to the file.
  std::optional<uint64_t> stop_before_event;
  bool passes_waits = false;  // Go on past that event for as long as work waits for a later one.
  std::vector<Range> save_ranges;
  std::string save_to;

  // Of `code_object`. The trace's own kernels run first and write the reference, which the replacements are held to.
  std::optional<uint64_t> in_place_of;  // The only one of the trace's code objects to take part, by its number.
  std::string reference;
  bool runs_originals = false;  // Replace nothing, but look at memory where the replacements' replay would.
  bool writes_reference = false;
};

enum class Outcome { match, unverified, diverged, fault, hang, unsupported };

// A place in a kernel's code, and a thread that was there.
struct Site {
  int64_t kernel_offset = 0;  // From the kernel's first instruction; a function that it calls may lie before it.
  std::array<uint32_t, 3> workgroup{};
  uint32_t thread = 0;  // Its flat index in the workgroup.
  uint32_t lane = 0;
  std::string instruction;
  std::vector<std::string> source;  // "path:line", and then each place where that was inlined.
};

// Waves of a hung dispatch that stand at the same instruction. The site is the first one's.
struct WaveGroup {
  Site site;
  uint64_t count = 0;
  bool at_barrier = false;
};

// A difference that inexact operations can explain.
struct Approximation {
  std::vector<std::string> operations;
  std::optional<double> largest_error;  // Relative, in the type of `tolerance`.
  std::string tolerance;                // As --tolerance takes it. Empty if there is none that accepts the difference.
};

// What the replayer cannot tell of a failure, and whoever started it may add.
struct Detail {
  std::vector<std::string> arguments;
  std::vector<std::string> host_stack;
  std::optional<Site> site;
  std::vector<WaveGroup> waves;
  std::optional<uint64_t> other_dispatch;  // The other party of a race.
  std::optional<uint64_t> other_event;
  std::optional<Approximation> approximation;
};

struct Failure {
  // divergence, status, memory_fault, trap, queue_error, hang, unsupported, too_slow or timing_dependent; for findings,
  // race, nan or write.
  std::string kind;
  std::string message;
  std::optional<uint64_t> dispatch;
  std::string kernel;
  std::optional<uint64_t> address;

  std::optional<uint64_t> event;      // The packet's or copy's, or else the one being replayed.
  std::optional<uint64_t> operation;  // A dispatch's packet carries this in `reserved2`, as for a profiler.
  std::optional<uint64_t> buffer;     // The allocation that holds `address`.

  // Of a divergence.
  std::string values;  // "expected ..., got ..."
  bool exact = false;  // It was seen right after the operation that made it.

  Detail detail;
};

struct KernelTime {
  std::string kernel;
  uint64_t dispatches = 0;
  double seconds = 0;
};

// What Request::code_object means for one kernel of the trace.
enum class Fate {
  replaced,
  identical,        // The file has its very code object.
  absent,           // The file has no kernel of its name.
  namesake,         // The file's kernel of its name stands for another of the trace's.
  other_signature,  // The file's kernel of its name cannot take the recorded arguments.
};

struct KernelFate {
  std::string kernel;
  uint64_t code_object = 0;  // The trace's, numbered as by `extract`.
  Fate fate = Fate::absent;
  uint64_t dispatches = 0;
  uint64_t module = 0;  // If it is replaced: by which of the file's code objects for its GPU.
};

struct ReplacementReport {
  std::vector<KernelFate> kernels;        // Those that were dispatched.
  std::vector<std::string> initialisers;  // The variables that start with another value.
  uint64_t compared_bytes = 0;            // With the reference.
  bool differs_from_reference = false;    // And from no check of the trace.
};

// Bytes that came from the trace, and that a kernel may have owed; see audit.h.
struct Doubts {
  uint64_t bytes = 0;
  uint64_t unreached_bytes = 0;  // Others, to which no kernel is known to have had a pointer.
  uint64_t differing_bytes = 0;  // Those of `bytes` that were left as they were: an early check differed there.
  bool timed = false;            // Some were supplied while a kernel ran.
  bool overwrote = false;        // Some replaced a kernel's output.
  bool guessed = false;          // And there was no sign that the host had seen that output.
  uint64_t address = 0;          // Of the first.
  std::string place;             // The same, in words.
  Probes probes;                 // What receipts must cover, to show that no kernel owed them.
};

struct Result {
  Outcome outcome = Outcome::unverified;
  uint64_t dispatches = 0;
  uint64_t checks_passed = 0;
  uint64_t checks_failed = 0;
  std::string digest;
  bool reproduced = false;
  // Where the recording faulted, if this replay did so on another page, in work that had not finished there either.
  std::optional<uint64_t> recorded_fault;
  std::optional<Failure> failure;
  std::vector<Failure> findings;

  uint64_t supplied_bytes = 0;
  std::vector<Supply> supplies;
  Doubts doubts;
  std::vector<Receipt> receipts;
  bool shares_host_memory = false;        // Kernels could write some that the host may have been watching.
  Resets likely_resets, possible_resets;  // Found under Mendings::resets. The second holds the first.
  bool could_guess = false;               // Mendings::guesses would have overwritten more.
  Mendings mendings;                      // Those of the request.
  std::vector<EarlySupply> early_supplies;
  std::vector<Range> waits;                // With `passes_waits`: the events after which running work was waiting.
  std::vector<std::string> notes;          // For the user to read beside the outcome.
  std::vector<std::string> device_output;  // The messages of device printf and assert.
  std::vector<KernelTime> kernel_times;
  std::string runtime;  // The path of the ROCr that was loaded.
  std::string runtime_version;
  bool runtime_lacking = false;   // The outcome is `unsupported` for want of a ROCr, or of something in this one.
  std::vector<std::string> gpus;  // Those that did the work, as in "GPU 5 (gfx90a, 0000:c1:00.0)".

  bool partial = false;  // The trace is damaged or ends before its program did, so that agreement proves nothing.
  // For each type that has one, the least tolerance that accepts every check that differs. Empty if none differs.
  std::vector<Tolerance> sufficient_tolerances;
  std::optional<ReplacementReport> replacement;

  std::string error;  // If not empty, the input was unreadable and the rest means nothing.
};

const char* name(Outcome outcome);
const char* name(FloatType type);

// The two travel between processes as files.
void save(const Request& request, const std::filesystem::path& path);
void save(const Result& result, const std::filesystem::path& path);
Request load_request(const std::filesystem::path& path);
Result load_result(const std::filesystem::path& path);

}  // namespace hsarr::replay
