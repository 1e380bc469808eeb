#pragma once

// A replay that says why it failed. On the emulator it listens to the report; on a real GPU it has only the trace.

#include <functional>

#include "emulator/report.h"
#include "tools/commands/commands.h"
#include "tools/replay/runner.h"

namespace hsarr::tools {

struct Inquiry {
  Checks checks;                 // They need the emulator.
  std::filesystem::path output;  // If not empty, the replay is recorded there.
  // If set, the emulator also reports what each dispatch reads and writes, and this gets each record.
  std::function<void(const emulator::AccessRecord&)> on_accesses;
};

// Throws Error if the trace is unreadable. Any number of threads may call it at once.
replay::Result investigate(const ReplayRunner& runner, const replay::Request& request, const Inquiry& inquiry = {});

}  // namespace hsarr::tools
