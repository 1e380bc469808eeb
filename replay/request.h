#pragma once

// What the replayer process is asked, and what it answers.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/range.h"
#include "base/receipt.h"
#include "model/finding.h"
#include "model/job.h"
#include "model/supply.h"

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
HSARR_FIELDS(Tolerance, type, relative);

// Words that the host may have set back after a dispatch changed them, by the event from which work was in flight.
using Resets = std::vector<Supply>;

// Bytes of unknown writer that were supplied while work was waiting to run, so that they may have been its results.
struct EarlySupply {
  uint64_t event = 0;
  Range bytes;
  Range operations;               // The numbers of that work.
  bool precedes_release = false;  // The work went on waiting, so they are its results only if the look took long.

  bool operator==(const EarlySupply&) const = default;
};
HSARR_FIELDS(EarlySupply, event, bytes, operations, precedes_release);

// Bytes that the trace has only after an operation read them, since the recorder did not look there at its launch.
struct LateFind {
  uint64_t operation = 0;
  uint64_t address = 0;
  Bytes bytes, mask;
};
HSARR_FIELDS(LateFind, operation, address, bytes, mask);

// What a replay assumes in place of the host's stores that the recorder missed, or saw too late.
struct Mendings {
  std::vector<Supply> withheld;      // Not to be supplied, since work that is waiting at the time will write it.
  bool infers_stores = false;        // From the answers of kernels; see turns.h.
  std::optional<Resets> resets;      // If set, the host is taken to have overwritten output; see overwrites.h.
  bool guesses = false;              // Assume such overwrites even where there is no sign of them.
  bool leaves_shared_pages = false;  // To the kernels, whenever any were in flight; see shared_pages.h.
  std::vector<LateFind> late_finds;  // To be supplied before their operations.
};
HSARR_FIELDS(Mendings, withheld, infers_stores, resets, guesses, leaves_shared_pages, late_finds);

struct Request {
  std::string trace;
  std::string code_object;  // Whose kernels replace those of the same name.
  Schedule schedule = Schedule::serial;
  uint64_t seed = 0;
  double timeout = 60;         // Seconds that one operation may take.
  std::optional<int> monitor;  // An inherited socket to a device that can say whether its work goes on.
  std::optional<Tolerance> tolerance;
  bool full_names = false;  // Of kernels, in messages.
  bool time_kernels = false;
  bool takes_turns = false;   // The host acts only while the device has no work, or all its work is at rest.
  bool check_copies = false;  // Compare each copy's destination with its source.
  Range watch;                // Report each operation and host write that changes these bytes.

  // How much of each new buffer of VRAM the device may leave stale. The replay clears that.
  uint64_t stale_vram = UINT64_MAX;
  bool sends_differences = false;  // What was computed for each check that fails.

  bool list_supplies = false;
  // What the original kernels left to the host. Replacements get no more than that.
  std::optional<std::vector<Supply>> allowed_supplies;
  std::optional<Probes> probes;  // If set, the result has a receipt for each dispatch.
  Mendings mendings;

  // Stop once every operation before this event that can run has run.
  std::optional<uint64_t> stop_before_event;
  bool passes_waits = false;            // Go on past that event for as long as work waits for a later one.
  std::vector<Range> wanted_memory;     // To be sent once it has stopped.
  std::optional<uint64_t> early_event;  // Before this one it sends `early_memory`, unless work is left waiting.
  std::vector<Range> early_memory;

  // Of `code_object`. The trace's own kernels run first and write the reference, which the replacements are held to.
  std::optional<uint64_t> in_place_of;  // The only one of the trace's code objects to take part, by its number.
  std::string reference;
  bool runs_originals = false;  // Replace nothing, but look at memory where the replacements' replay would.
  bool writes_reference = false;
  // The reference is of every dispatch, and the first that differs ends the replay. `outputs` has the bytes that each
  // writes, by operation, as far as those are known.
  bool locates = false;
  std::map<uint64_t, RangeSet> outputs;

  RangeSet left_out;  // The events of steps that do nothing: a packet becomes a barrier, and a copy is of no bytes.
  bool tells_headway = false;

  std::optional<Membership> job;  // If the trace is replayed with others.
  std::vector<Request> peers;     // Those, for the engine.
  std::optional<int> host_files;  // An inherited file that all of them have.
  bool lists_shared_uses = false;
};
HSARR_FIELDS(Request, trace, code_object, schedule, seed, timeout, monitor, tolerance, full_names, time_kernels,
             takes_turns, check_copies, watch, stale_vram, sends_differences, list_supplies, allowed_supplies, probes,
             mendings, stop_before_event, passes_waits, wanted_memory, early_event, early_memory, in_place_of,
             reference, runs_originals, writes_reference, locates, outputs, left_out, tells_headway, job, peers,
             host_files, lists_shared_uses);

enum class Outcome { match, unverified, diverged, fault, hang, unsupported };

struct KernelTime {
  std::string kernel;
  uint64_t dispatches = 0;
  double seconds = 0;
};
HSARR_FIELDS(KernelTime, kernel, dispatches, seconds);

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
HSARR_FIELDS(KernelFate, kernel, code_object, fate, dispatches, module);

struct ReplacementReport {
  std::vector<KernelFate> kernels;        // Those that were dispatched.
  std::vector<std::string> initialisers;  // The variables that start with another value.
  uint64_t compared_bytes = 0;            // That were compared with the reference.
  bool differs_from_reference = false;    // Outputs do, though every check of the trace passed.
  bool is_unused = false;                 // The replay came to its end, and nothing of the file stood for anything.
};
HSARR_FIELDS(ReplacementReport, kernels, initialisers, compared_bytes, differs_from_reference, is_unused);

// What a copy or the host did to memory that other ranks have too.
struct SharedUse {
  uint64_t stamp = 0;      // On the machine's steady clock, which orders it among those of all ranks.
  uint64_t operation = 0;  // 0 for the host.
  uint64_t event = 0;
  Range bytes;
  bool writes = false;
};
HSARR_FIELDS(SharedUse, stamp, operation, event, bytes, writes);

// Bytes that came from the trace, and that a kernel may have owed; see audit.h.
struct Doubts {
  uint64_t bytes = 0;
  uint64_t unreached_bytes = 0;  // Further supplied bytes, to which no kernel is known to have had a pointer.
  uint64_t differing_bytes = 0;  // Those of `bytes` that were left as they were: an early check differed there.
  bool timed = false;            // Some were supplied while a kernel ran.
  bool overwrote = false;        // Some replaced a kernel's output.
  bool guessed = false;          // Some did with no sign that the host had seen that output.
  uint64_t address = 0;          // Of the first.
  std::string place;             // That address, in words.
  Probes probes;                 // What receipts must cover, to show that no kernel owed them.
};
HSARR_FIELDS(Doubts, bytes, unreached_bytes, differing_bytes, timed, overwrote, guessed, address, place, probes);

struct Result {
  Outcome outcome = Outcome::unverified;
  uint64_t dispatches = 0;
  uint64_t checks_passed = 0;
  uint64_t checks_failed = 0;
  std::string digest;
  bool reproduced = false;
  // Where the recording faulted, if this replay did so on another page, in work that had not finished there either.
  std::optional<uint64_t> recorded_fault;
  std::optional<uint64_t> diverged_at;  // The event of the first check that failed.
  std::optional<Finding> failure;
  std::vector<Finding> findings;
  std::vector<Finding> hints;  // What a check saw that is often a mistake, and sometimes meant.

  uint64_t supplied_bytes = 0;
  std::vector<Supply> supplies;
  Doubts doubts;
  std::vector<Receipt> receipts;
  bool shares_host_memory = false;        // Kernels could write some that the host may have been watching.
  bool has_uncompared = false;            // The recorder looked at only some of what a kernel was given.
  Resets likely_resets, possible_resets;  // Found under Mendings::resets. The second holds the first.
  bool could_guess = false;               // Mendings::guesses would have overwritten more.
  Mendings mendings;                      // Those of the request.
  std::vector<EarlySupply> early_supplies;
  std::vector<Range> waits;  // With `passes_waits`: the events after which running work was waiting.
  bool sent_early_memory = false;
  std::vector<std::string> notes;            // For the user to read beside the outcome.
  std::set<std::string> tolerated_statuses;  // Of calls that succeeded in the recording, and may fail on another stack.
  std::vector<std::string> device_output;    // The messages of device printf and assert.
  std::vector<KernelTime> kernel_times;
  std::string runtime;  // The path of the ROCr that was loaded.
  std::string runtime_version;
  bool runtime_lacking = false;   // The outcome is `unsupported` for want of a ROCr, or of something in this one.
  std::vector<std::string> gpus;  // Those that did the work, as in "GPU 5 (gfx90a, 0000:c1:00.0)".
  bool began_with_first_gpu = true;

  bool partial = false;  // The trace is damaged or ends before its program did, so that agreement proves nothing.
  // For each type that has one, the least tolerance that accepts every check that differs. Empty if none differs.
  std::vector<Tolerance> sufficient_tolerances;
  std::optional<ReplacementReport> replacement;

  bool supplied_shared_pages = false;  // Mendings::leaves_shared_pages would have made a difference.
  std::vector<SharedUse> shared_uses;

  // The engine sets these for a job.
  std::optional<uint32_t> rank;
  std::string cut_short;      // How this rank ended, if it did so before the others and was killed or crashed.
  std::vector<Result> ranks;  // Of which this is the sum.

  std::string error;  // If not empty, the input was unreadable and the rest means nothing.
};
HSARR_FIELDS(Result, outcome, dispatches, checks_passed, checks_failed, digest, reproduced, recorded_fault, diverged_at,
             failure, findings, hints, supplied_bytes, supplies, doubts, receipts, shares_host_memory, has_uncompared,
             likely_resets, possible_resets, could_guess, mendings, early_supplies, waits, sent_early_memory, notes,
             tolerated_statuses, device_output, kernel_times, runtime, runtime_version, runtime_lacking, gpus,
             began_with_first_gpu, partial, sufficient_tolerances, replacement, supplied_shared_pages, shared_uses,
             rank, cut_short, ranks, error);

const char* name(Outcome outcome);
const char* name(FloatType type);

}  // namespace hsarr::replay
