#pragma once

// Ways of reading a trace that several analyses share.

#include <unordered_set>

#include "model/trace_state.h"

namespace hsarr {

// Calls visit(event) for each readable event, while `state` is as it was just before it.
template <typename Visit>
void walk(TraceReader& trace, TraceState& state, Visit visit) {
  for (const Event event : trace.events()) {
    visit(event);
    state.apply(event);
  }
}

// The live signals that words of `bytes` give a kernel, by their handle or the address of their value.
std::vector<uint64_t> signals_named_in(ByteView bytes, const TraceState& state);

inline bool ended_well(schema::End::Reader end) {
  return end.getHow() == schema::End::How::EXITED && end.getCode() == 0;
}

uint64_t count_dispatches(const std::filesystem::path& trace);

// Those that the runtime refused, so that they never ran.
std::unordered_set<uint64_t> cancelled_operations(TraceReader& trace);

// Nothing if the trace lacks them, or is damaged there; the reader then notes that, and later events may be whole.
std::optional<Bytes> stored_bytes(TraceReader& trace, schema::Blob::Reader blob);

// Throws Error if the contents are damaged, or the events that have been read.
void require_undamaged(TraceReader& trace);

}  // namespace hsarr
