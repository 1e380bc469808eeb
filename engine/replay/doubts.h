#pragma once

// Settling, with further replays, who wrote the host memory that one replay had to take from the trace.

#include "engine/replay/runner.h"

namespace hsarr::engine {

// Who can say that no kernel owes such bytes. The emulator can too, and needs no asking.
struct Witnesses {
  const ReplayRunner* good_runtime = nullptr;
  std::optional<uint64_t> uncomputed_in_baseline;
};

inline uint64_t uncomputed_bytes(const replay::Result& result) {
  return result.supplied_bytes + result.doubts.differing_bytes;
}

// A runner like the one for `options`, under another runtime. Null if none is named.
std::unique_ptr<ReplayRunner> runner_under(const std::filesystem::path& runtime, const replay::Request& request,
                                           DeviceOptions options);

// A result without a failure loses its doubts, becomes `diverged`, or keeps them and becomes `unverified`. A
// difference that was put down to timing becomes `diverged` if the runtime is seen to have harmed a dispatch.
void settle_doubts(const ReplayRunner& runner, const replay::Request& request, const Witnesses& witnesses,
                   replay::Result& result);

std::string describe_doubts(const replay::Doubts& doubts);  // With the next step.

}  // namespace hsarr::engine
