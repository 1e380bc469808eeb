#pragma once

#include "analysis/info/summary.h"
#include "emulator/isa/inspect.h"
#include "format/text.h"

namespace hsarr::tools {

// The emulator's answer, for analysis code that must not know of the emulator.
inline analysis::CodeFacts inspect_code(std::string_view isa, ByteView code) {
  const auto gpu = isa::gpu_named(isa);
  if (!gpu) return {.cannot_run = {printable(processor_of(isa))}};
  isa::CodeSummary summary = isa::inspect(*gpu, std::as_bytes(code));
  return {summary.instructions, std::move(summary.cannot_run)};
}

}  // namespace hsarr::tools
