#include "model/walk.h"

#include <fmt/core.h>

#include "hsarr/error.h"
#include "model/submission.h"

namespace hsarr {

std::vector<uint64_t> signals_named_in(ByteView bytes, const TraceState& state) {
  std::vector<uint64_t> signals;
  for_each_word(bytes, 8, [&](uint64_t word, size_t) {
    for (const uint64_t handle : {word, word - kSignalValueOffset}) {
      if (state.has_signal(handle)) signals.push_back(handle);
    }
  });
  return signals;
}

uint64_t count_dispatches(const std::filesystem::path& trace) {
  TraceReader reader(trace);
  TraceState state(reader);
  for (const Event event : reader.events()) state.apply(event);
  return state.dispatches();
}

std::unordered_set<uint64_t> cancelled_operations(TraceReader& trace) {
  std::unordered_set<uint64_t> cancelled;
  for (const Event event : trace.events()) {
    if (event.isCancel()) cancelled.insert(event.getCancel());
  }
  return cancelled;
}

std::optional<Bytes> stored_bytes(TraceReader& trace, schema::Blob::Reader blob) {
  try {
    return trace.has(blob) ? std::optional(trace.read(blob)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void require_undamaged(TraceReader& trace) {
  trace.verify_checksums();
  if (trace.damage().empty()) return;
  throw Error(fmt::format("{} is damaged: {}; copy or record it again", trace.path().string(), trace.damage()));
}

}  // namespace hsarr
