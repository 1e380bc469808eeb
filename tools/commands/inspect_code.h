#pragma once

#include "analysis/info/summary.h"
#include "base/text.h"
#include "emulator/isa/decode/inspect.h"

namespace hsarr::tools {

// The emulator's answer, for analysis code that must not know of the emulator.
inline analysis::CodeFacts inspect_code(std::string_view isa, ByteView code) {
  const auto gpu = emulated_processor(isa);
  if (!gpu) return {.cannot_run = {printable(processor_of(isa))}};
  isa::CodeSummary summary = isa::inspect(*gpu, std::as_bytes(code));
  return {summary.instructions, std::move(summary.cannot_run)};
}

}  // namespace hsarr::tools
