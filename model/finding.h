#pragma once

// Something that went wrong in a trace's work, whether a replay met it or an analysis found it.

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/polled_word.h"

namespace hsarr {

// JSON shows each under its name.
// clang-format off
#define HSARR_FINDING_KINDS(KIND)                                                                          \
  /* Why a replay failed. */                                                                               \
  KIND(divergence) KIND(status) KIND(memory_fault) KIND(trap) KIND(queue_error) KIND(hang)                 \
  /* Why it proves nothing. */                                                                             \
  KIND(unsupported) KIND(too_slow) KIND(timing_dependent) KIND(approximate) KIND(not_replaced) KIND(crash) \
  KIND(error)                                                                                              \
  /* What --check and --watch see in a replay. */                                                          \
  KIND(bounds) KIND(uninit) KIND(race) KIND(barrier) KIND(wait) KIND(nan) KIND(inf) KIND(write)                                                                         \
  /* What `hsarr check` sees in a trace. */                                                                \
  KIND(damage) KIND(malformed_packet) KIND(destroyed_handle) KIND(freed_memory) KIND(out_of_bounds)        \
  KIND(unsatisfiable_wait) KIND(unrung_packets)
// clang-format on

enum class FindingKind {
#define HSARR_ENUMERATOR(name) name,
  HSARR_FINDING_KINDS(HSARR_ENUMERATOR)
#undef HSARR_ENUMERATOR
};

const char* name(FindingKind kind);

// Words for a person, in clauses, to which each part that knows more adds its own. No code reads them.
class Message {
 public:
  Message() = default;
  Message(std::string clause) : clauses_{std::move(clause)} {}
  Message(const char* clause) : clauses_{clause} {}
  Message(std::string first, std::string second) : clauses_{std::move(first), std::move(second)} {}

  void add(const Message& more) { clauses_.insert(clauses_.end(), more.clauses_.begin(), more.clauses_.end()); }
  Message after(const std::string& words) const;  // With those at the start of its first clause.

  const std::vector<std::string>& clauses() const { return clauses_; }
  std::string text() const;  // On one line.

  void serialize(auto& archive) { archive(clauses_); }

 private:
  std::vector<std::string> clauses_;
};

// A place in a kernel's code, and a thread that was there.
struct Site {
  int64_t kernel_offset = 0;  // From the kernel's first instruction; a function that it calls may lie before it.
  std::array<uint32_t, 3> workgroup{};
  uint32_t thread = 0;  // Its flat index in the workgroup.
  uint32_t lane = 0;
  std::string instruction;
  std::vector<std::string> source;  // "path:line", and then each place that it was called from.
  uint64_t ticks = 0;               // The workgroup's clock showed at least this, which tells rounds of a loop apart.
};
HSARR_FIELDS(Site, kernel_offset, workgroup, thread, lane, instruction, source, ticks);

// Waves of a hung dispatch that stand at the same instruction. The site is the first one's.
struct WaveGroup {
  Site site;
  uint64_t count = 0;
  bool at_barrier = false;
};
HSARR_FIELDS(WaveGroup, site, count, at_barrier);

// A difference that inexact operations can explain.
struct Approximation {
  std::vector<std::string> operations;
  std::optional<double> largest_error;  // Relative, in the type of `tolerance`.
  std::string tolerance;                // As --tolerance takes it. Empty if there is none that accepts the difference.
};
HSARR_FIELDS(Approximation, operations, largest_error, tolerance);

struct ArgumentOffset {
  std::string argument;
  int64_t offset = 0;
};
HSARR_FIELDS(ArgumentOffset, argument, offset);

// What the replayer cannot tell of a failure, and whoever started it may add.
struct Detail {
  std::vector<std::string> arguments;
  std::vector<std::string> host_stack;
  std::optional<Site> site;
  std::vector<WaveGroup> waves;
  std::optional<uint64_t> other_dispatch;  // The other party: of a race, or that used an unwritten value.
  std::optional<uint64_t> other_event;
  std::optional<Site> other_site;
  uint64_t count = 0;                      // How often a check saw it.
  std::optional<ArgumentOffset> relative;  // The address, from the argument that it was computed from.
  std::vector<std::string> operands;       // Of a faulting instruction, as in "v[2:3] = 0x7f...".
  std::vector<std::string> freed_from;     // The host stack of the free, for an address in a freed buffer.
  std::optional<Approximation> approximation;
  std::optional<uint32_t> other_rank;  // The other party's, if that is another. For a hang, the one that is waited for.
  std::optional<PolledWord> poll;
};
HSARR_FIELDS(Detail, arguments, host_stack, site, waves, other_dispatch, other_event, other_site, count, relative,
             operands, freed_from, approximation, other_rank, poll);

struct Finding {
  FindingKind kind{};
  Message message;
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
  std::optional<uint32_t> rank;  // In a job. Numbers and addresses are those of its trace.
};
HSARR_FIELDS(Finding, kind, message, dispatch, kernel, address, event, operation, buffer, values, exact, detail, rank);

}  // namespace hsarr

template <>
struct fmt::formatter<hsarr::Message> : fmt::formatter<fmt::string_view> {
  auto format(const hsarr::Message& message, fmt::format_context& context) const {
    return formatter<fmt::string_view>::format(message.text(), context);
  }
};
