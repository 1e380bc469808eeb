#pragma once

#include <string>
#include <vector>

#include "analysis/json.h"
#include "model/finding.h"

namespace hsarr::analysis {

struct Findings {
  static constexpr size_t kMaxListed = 100;

  std::vector<Finding> listed;
  uint64_t unlisted = 0;
  std::vector<std::string> notes;  // Worth knowing, but no fault of the trace or of the program's calls.

  void add(Finding finding) {
    if (listed.size() < kMaxListed) {
      listed.push_back(std::move(finding));
    } else {
      ++unlisted;
    }
  }
  void add(Findings more, std::optional<uint32_t> rank);
};

std::string findings_text(const Findings& findings);
Json finding_json(const Finding& finding);  // The fields that a replay's failure has too.
Json findings_json(const Findings& findings);

}  // namespace hsarr::analysis
