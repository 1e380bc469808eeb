#include "analysis/check/findings.h"

#include <fmt/core.h>

#include "analysis/wording.h"
#include "base/text.h"
#include "hsa/kernel_names.h"

namespace hsarr::analysis {

void Findings::add(Findings more, std::optional<uint32_t> rank) {
  for (Finding& finding : more.listed) {
    finding.rank = rank;
    add(std::move(finding));
  }
  unlisted += more.unlisted;
  for (const std::string& note : more.notes) notes.push_back(rank ? fmt::format("rank {}: {}", *rank, note) : note);
}

std::string findings_text(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings.listed) {
    text += name(finding.kind);
    if (finding.rank) text += fmt::format(" in rank {}", *finding.rank);
    if (finding.event) text += fmt::format(" at event {}", *finding.event);
    if (finding.dispatch) text += fmt::format(", dispatch {} of {}", *finding.dispatch, shown_name(finding.kernel));
    text += fmt::format(": {}\n", finding.message);
  }
  for (const std::string& note : findings.notes) text += fmt::format("note: {}\n", note);
  if (findings.listed.empty()) return text + "No findings.\n";
  return text + counted(findings.listed.size() + findings.unlisted, "finding") +
         (findings.unlisted == 0 ? ".\n" : fmt::format("; the first {} are listed.\n", findings.listed.size()));
}

Json finding_json(const Finding& finding) {
  Json json{{"kind", name(finding.kind)},
            {"dispatch", or_null(finding.dispatch)},
            {"kernel", or_null(finding.kernel)},
            {"address", finding.address ? Json(hex(*finding.address)) : Json()},
            {"message", printable(finding.message.text())},
            {"event", or_null(finding.event)}};
  if (finding.rank) json["rank"] = *finding.rank;
  return json;
}

Json findings_json(const Findings& findings) {
  Json listed = Json::array();
  for (const Finding& finding : findings.listed) listed.push_back(finding_json(finding));
  return {{"findings", listed}, {"unlisted", findings.unlisted}, {"notes", findings.notes}};
}

}  // namespace hsarr::analysis
