#include "analysis/info/job_summary.h"

#include <fmt/format.h>

#include "analysis/wording.h"

namespace hsarr::analysis {

std::vector<Summary> summaries_of(const Members& members, const CodeInspector& inspect) {
  std::vector<Summary> summaries;
  for (const Member& member : members) summaries.push_back(summarize(member.trace, inspect));
  return summaries;
}

SummaryRows job_rows(const Job& job, const std::vector<Summary>& summaries) {
  SummaryRows rows{{"Job",
                    {fmt::format("{}, which share {}", counted(job.ranks().size(), "rank"),
                                 counted(job.joined_objects(), "buffer or signal", "buffers or signals"))}}};
  if (!job.missing().empty()) rows.push_back({"Missing", {job.missing()}});
  if (!job.notes().empty()) rows.emplace_back("Notes", job.notes());
  for (size_t place = 0; place < summaries.size(); ++place) {
    const Rank& rank = job.ranks()[place];
    const Summary& summary = summaries[place];
    rows.push_back({fmt::format("Rank {}", rank.number),
                    {fmt::format("{}, {}, from {:.3f} s to {:.3f} s", summary.path,
                                 counted(summary.dispatches, "dispatch", "dispatches"), rank.start / 1e6,
                                 (rank.start + rank.end_time) / 1e6),
                     summary.ending + (job.first_to_go() == &rank ? ", while the others went on" : "")}});
    if (!summary.failure.empty()) rows.back().second.push_back("met " + summary.failure);
  }
  return rows;
}

std::string job_text(const Job& job, const std::vector<Summary>& summaries) {
  std::string text = rows_text(job_rows(job, summaries));
  for (size_t place = 0; place < summaries.size(); ++place)
    text += fmt::format("\n--- Rank {} ---\n{}", job.ranks()[place].number, summary_text(summaries[place]));
  return text;
}

Json job_json(const Job& job, const std::vector<Summary>& summaries) {
  Json ranks = Json::array();
  for (size_t place = 0; place < summaries.size(); ++place) {
    const Rank& rank = job.ranks()[place];
    ranks.push_back({{"rank", rank.number}, {"trace", summaries[place].path}, {"start_seconds", rank.start / 1e6}});
    ranks.back().update(summary_json(summaries[place]));
  }
  return {{"shared_objects", job.joined_objects()},
          {"missing", or_null(job.missing())},
          {"notes", job.notes()},
          {"ranks", ranks}};
}

}  // namespace hsarr::analysis
