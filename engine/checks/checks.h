#pragma once

// What a replay looks for besides wrong results, and which of its findings are shown.

#include "emulator/settings.h"
#include "engine/checks/suppressions.h"
#include "replay/request.h"

namespace hsarr::engine {

struct Checks {
  using Kind = isa::Check;
  static constexpr auto& kNames = isa::kCheckNames;

  isa::Checks kinds;
  Suppressions suppressions;

  bool any() const { return !kinds.empty(); }
  bool has(Kind kind) const { return kinds.contains(kind); }
};

// Drops what is suppressed, makes one of all that are on the same lines, and keeps only the first NaN and infinity,
// from which the later ones follow.
void sift_findings(const Suppressions& suppressions, replay::Result& result);

}  // namespace hsarr::engine
