#include "model/open_job.h"

namespace hsarr {

OpenJob::OpenJob(const Paths& traces) {
  if (traces.size() == 1) {
    members_.push_back({readers_.emplace_back(traces.front())});
    return;
  }
  const std::vector<Rank>& ranks = job_.emplace(Job::of(traces)).ranks();
  for (const Rank& rank : ranks) {
    members_.push_back(
        {readers_.emplace_back(rank.trace), ranks.size() > 1 ? std::optional(rank.number) : std::nullopt, rank.start});
  }
}

RankNumbers OpenJob::numbers() const {
  RankNumbers numbers;
  for (const Member& member : members_) numbers.push_back(member.rank);
  return numbers;
}

Paths paths_of_ranks(const std::filesystem::path& whole, const RankNumbers& ranks) {
  Paths paths;
  for (const std::optional<uint32_t> rank : ranks) paths.push_back(path_of_rank(whole, rank));
  return paths;
}

std::filesystem::path path_of_rank(const std::filesystem::path& whole, std::optional<uint32_t> rank) {
  if (!rank) return whole;
  std::string name = whole.filename();
  const size_t mark = name.find("%r");
  mark == name.npos ? name.insert(whole.stem().native().size(), "." + std::to_string(*rank))
                    : name.replace(mark, 2, std::to_string(*rank));
  return whole.parent_path() / name;
}

}  // namespace hsarr
