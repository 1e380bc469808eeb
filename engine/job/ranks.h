#pragma once

// A request for a job is that of one rank, with the others as its peers. So whatever replays a trace again to learn
// more works for a rank too, while its peers play along.

#include <functional>

#include "replay/request.h"

namespace hsarr::engine {

using Requests = std::vector<replay::Request>;  // Of each rank, in order, and without peers.

// What the user may add to a trace.
struct JobOptions {
  std::vector<std::string> peers;
  std::optional<uint32_t> rank;

  Paths with(const std::filesystem::path& trace) const;  // All the traces.
};

// The request for the chosen rank, or else the first. The code object is for all unless one is chosen. Throws Error
// unless the traces are of one run.
replay::Request join(replay::Request request, const JobOptions& options);

Requests ranks_of(const replay::Request& request);
size_t place_of(const replay::Request& request);  // Among those.
replay::Request focus_on(Requests ranks, size_t place);
Paths traces_of(const replay::Request& request);

// The result of a job, from those of its ranks. Of one trace, its own.
replay::Result sum_of(std::vector<replay::Result> ranks);
const replay::Result& part_of(const replay::Result& whole, size_t place);
void part_of(replay::Result&& whole, size_t place) = delete;
size_t place_of_failure(const replay::Result& whole);  // If a rank has gone, that of one which waits for it.

// With the mendings that a replay of it has found.
replay::Request mended(const replay::Request& request, const replay::Result& whole);

// Lets `revise` change each rank's result, given that rank's mended request.
void revise_ranks(const replay::Request& request, replay::Result& whole,
                  const std::function<void(const replay::Request&, replay::Result&)>& revise);

}  // namespace hsarr::engine
