#pragma once

// The traces that a command was given, open for reading: one, or those of a job.

#include <deque>

#include "model/job.h"

namespace hsarr {

struct Member {
  TraceReader& trace;
  std::optional<uint32_t> rank;  // Nothing for a trace by itself.
  uint64_t start = 0;            // As in Rank.
};
using Members = std::vector<Member>;
using RankNumbers = std::vector<std::optional<uint32_t>>;

class OpenJob {
 public:
  explicit OpenJob(const Paths& traces);  // Throws Error as Job does.
  OpenJob(const OpenJob&) = delete;

  const Members& members() const { return members_; }
  RankNumbers numbers() const;
  const Job* job() const { return members_.size() > 1 ? &*job_ : nullptr; }

 private:
  std::optional<Job> job_;
  std::deque<TraceReader> readers_;
  Members members_;
};

// Where a rank's part of an output goes: small.hsarr becomes small.1.hsarr, unless the name has %r for the rank.
std::filesystem::path path_of_rank(const std::filesystem::path& whole, std::optional<uint32_t> rank);
Paths paths_of_ranks(const std::filesystem::path& whole, const RankNumbers& ranks);

}  // namespace hsarr
