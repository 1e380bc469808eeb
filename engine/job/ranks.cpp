#include "engine/job/ranks.h"

#include <fmt/format.h>

#include "hsarr/error.h"

namespace hsarr::engine {

Paths JobOptions::with(const std::filesystem::path& trace) const {
  Paths traces{trace};
  traces.insert(traces.end(), peers.begin(), peers.end());
  return traces;
}

replay::Request join(replay::Request request, const JobOptions& options) {
  if (options.peers.empty()) {
    if (options.rank) throw Error("--rank chooses among the traces of a job; give them all, or leave it out");
    return request;
  }
  const Job job = Job::of(options.with(request.trace));
  const auto chosen = options.rank ? std::ranges::find(job.ranks(), *options.rank, &Rank::number) : job.ranks().begin();
  if (chosen == job.ranks().end())
    throw Error(fmt::format("none of these traces is of rank {}; `hsarr info` lists their ranks", *options.rank));

  Requests ranks;
  for (const Rank& rank : job.ranks()) {
    replay::Request& own = ranks.emplace_back(request);
    own.trace = rank.trace;
    if (job.ranks().size() > 1) own.job = job.membership(rank);
    if (&rank == &*chosen) continue;
    own.watch = {};
    if (options.rank) own.code_object.clear();
  }
  return focus_on(std::move(ranks), chosen - job.ranks().begin());
}

size_t place_of(const replay::Request& request) {
  return std::ranges::count_if(request.peers,
                               [&](const replay::Request& peer) { return peer.job->rank < request.job->rank; });
}

Requests ranks_of(const replay::Request& request) {
  replay::Request own = request;
  Requests ranks = std::exchange(own.peers, {});
  ranks.insert(ranks.begin() + static_cast<ptrdiff_t>(place_of(request)), std::move(own));
  return ranks;
}

replay::Request focus_on(Requests ranks, size_t place) {
  replay::Request request = std::move(ranks.at(place));
  ranks.erase(ranks.begin() + static_cast<ptrdiff_t>(place));
  request.peers = std::move(ranks);
  return request;
}

Paths traces_of(const replay::Request& request) {
  Paths traces;
  for (const replay::Request& rank : ranks_of(request)) traces.emplace_back(rank.trace);
  return traces;
}

const replay::Result& part_of(const replay::Result& whole, size_t place) {
  return whole.ranks.empty() ? whole : whole.ranks.at(place);
}

size_t place_of_failure(const replay::Result& whole) {
  if (!whole.failure) return 0;
  const Finding& failure = *whole.failure;
  const auto place_of_rank = [&](std::optional<uint32_t> rank) {
    return static_cast<size_t>(std::ranges::find(whole.ranks, rank, &replay::Result::rank) - whole.ranks.begin());
  };
  const size_t place = place_of_rank(failure.rank);
  return whole.ranks.empty() || whole.ranks[place].failure ? place : place_of_rank(failure.detail.other_rank);
}

replay::Request mended(const replay::Request& request, const replay::Result& whole) {
  Requests ranks = ranks_of(request);
  for (size_t place = 0; place < ranks.size(); ++place) ranks[place].mendings = part_of(whole, place).mendings;
  return focus_on(std::move(ranks), place_of(request));
}

void revise_ranks(const replay::Request& request, replay::Result& whole,
                  const std::function<void(const replay::Request&, replay::Result&)>& revise) {
  const Requests ranks = ranks_of(mended(request, whole));
  if (whole.ranks.empty()) return revise(ranks.front(), whole);
  for (size_t place = 0; place < ranks.size(); ++place) revise(focus_on(ranks, place), whole.ranks[place]);
  whole = sum_of(std::move(whole.ranks));
}

}  // namespace hsarr::engine
