#pragma once

// A trace as it stood when one operation was submitted: what is needed to put a failure of that operation into words.

#include <functional>
#include <optional>
#include <set>

#include "analysis/decode/code_files.h"
#include "model/finding.h"
#include "model/trace_state.h"

namespace hsarr::analysis {

class OperationFacts {
 public:
  // Reads the trace up to the packet or copy with this number, or else to its end.
  OperationFacts(TraceReader& trace, uint64_t operation);

  // Calls `visit` for each of these operations in turn, in one reading of the trace.
  static void for_each(TraceReader& trace, const std::set<uint64_t>& operations,
                       const std::function<void(uint64_t, const OperationFacts&)>& visit);

  const TraceState& state() const { return state_; }

  // Fills in the operation's event and, for a dispatch, its number, kernel, arguments and host stack.
  void identify(Finding& failure) const;
  const std::string& subject() const { return subject_; }  // "dispatch 7 (scale)", "the copy of event 120"

  const std::optional<Packet>& packet() const { return packet_; }
  const Kernel* kernel() const;
  ByteView kernargs() const { return kernargs_; }

  // The code object that is loaded at this address, and the GPU that it is loaded for; empty if there is none.
  const CodeFile* file_at(uint64_t address) const;
  Bytes code_at(uint64_t address) const;
  std::string isa_at(uint64_t address) const;

  // "3 calls had failed for lack of resources, the last being ..."; or empty.
  std::string exhaustion() const;

 private:
  explicit OperationFacts(TraceReader& trace) : trace_(trace) {}

  void take(Event event);
  void take_operation(Event event);

  TraceReader& trace_;
  TraceState state_{trace_};
  CodeFiles code_files_;
  Finding identity_;
  std::string subject_ = "the runtime's own work";
  std::optional<Packet> packet_;
  Bytes kernargs_;

  uint64_t refusals_ = 0;
  std::string_view last_refused_;
};

}  // namespace hsarr::analysis
