#pragma once

// A replay that says why it failed. On the emulator it has the records too; on a real GPU it has only the trace.

#include <functional>

#include "analysis/races/races.h"
#include "engine/checks/checks.h"
#include "engine/job/touches.h"
#include "engine/replay/doubts.h"

namespace hsarr::engine {

// Takes the emulator if there are checks, unless another device was asked for.
DeviceOptions device_for(const Checks& checks, DeviceOptions options);

struct InvestigationOptions {
  Checks checks;                 // They need the emulator.
  std::filesystem::path output;  // If not empty, the replay is recorded there.
  // If set, the emulator also reports what each dispatch reads and writes, and this gets it.
  std::function<void(size_t place_in_job, uint64_t operation, const analysis::KernelAccesses&)> on_accesses;
  Witnesses witnesses;
  bool is_for_people = false;         // Then a fault is replayed again, to see where its address came from.
  File* memory = nullptr;             // If set, it gets the request's `wanted_memory`.
  TapeSink* tapes = nullptr;          // If set, it gets those of the replay that counts.
  Touches* touches = nullptr;         // The same, for a job.
  uint64_t first_with_accesses = 0;   // `on_accesses` needs no earlier operation.
  HeadStarts* head_starts = nullptr;  // For the first replay, if nothing observes it.
};

// Throws Error if the trace is unreadable. Any number of threads may call it at once. Of a job, it gives the sum of
// all ranks; the output, the memory and the tapes are the request's own.
replay::Result investigate(const ReplayRunner& runner, const replay::Request& request,
                           const InvestigationOptions& options = {});

}  // namespace hsarr::engine
