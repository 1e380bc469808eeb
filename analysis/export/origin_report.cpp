#include "analysis/export/origin_report.h"

#include <fmt/format.h>

#include "analysis/decode/own_line.h"
#include "analysis/wording.h"
#include "hsa/kernel_names.h"

namespace hsarr::analysis {
namespace {

const char* name_of(OriginStep::Kind kind) {
#define HSARR_NAME(name) #name,
  constexpr std::array kNames{HSARR_ORIGIN_KINDS(HSARR_NAME)};
#undef HSARR_NAME
  return kNames.at(static_cast<size_t>(kind));
}

std::string rank_of(const OriginStep& step) { return step.rank ? fmt::format("rank {}: ", *step.rank) : ""; }

std::string heading_of(const OriginStep& step) {
  if (!step.dispatch) return "";
  std::string dispatch = fmt::format("{}dispatch {} ({})", rank_of(step), *step.dispatch, shown_name(step.kernel));
  if (!step.site) return dispatch;
  return fmt::format("{}, workgroup {}, thread {}", dispatch, coordinates_text(step.site->workgroup),
                     step.site->thread);
}

std::string line_of(const OriginStep& step) {
  if (!step.dispatch) return rank_of(step) + step.message + '\n';
  if (!step.site) return fmt::format("  {}\n", step.message);
  const Site& site = *step.site;
  return site.source.empty()
             ? fmt::format("  `{}` at offset {:#x}: {}\n", site.instruction, site.kernel_offset, step.message)
             : fmt::format("  {}: {}\n", own_line(site.source), step.message);
}

}  // namespace

std::string coordinates_text(const std::array<uint32_t, 3>& id) {
  return id[1] == 0 && id[2] == 0 ? std::to_string(id[0]) : fmt::format("({})", fmt::join(id, ", "));
}

std::string origins_text(const Origins& origins) {
  constexpr size_t kLatestShown = 60, kEarliestShown = 20;
  const size_t count = origins.steps.size();
  std::string text = fmt::format("Where {} came from, latest first:\n", origins.subject), heading;
  for (size_t i = 0; i < count; ++i) {
    if (i == kLatestShown && count > kLatestShown + kEarliestShown + 1) {
      i = count - kEarliestShown;
      text += fmt::format("... {}, which `hsarr why --json` lists ...\n", counted(i - kLatestShown, "more step"));
      heading.clear();
    }
    const std::string own = heading_of(origins.steps[i]);
    if (std::exchange(heading, own) != own && !own.empty()) text += own + '\n';
    text += line_of(origins.steps[i]);
  }
  for (const std::string& note : origins.notes) text += fmt::format("note: {}\n", note);
  return text;
}

Json origins_json(const Origins& origins) {
  Json steps = Json::array();
  for (const OriginStep& step : origins.steps) {
    const std::optional<Site>& site = step.site;
    steps.push_back({{"kind", name_of(step.kind)},
                     {"dispatch", or_null(step.dispatch)},
                     {"event", or_null(step.event)},
                     {"kernel", or_null(step.kernel)},
                     {"workgroup", site ? Json(site->workgroup) : Json()},
                     {"thread", site ? Json(site->thread) : Json()},
                     {"source", site && !site->source.empty() ? Json(own_line(site->source)) : Json()},
                     {"instruction", site ? Json(site->instruction) : Json()},
                     {"address", step.address ? Json(hex(*step.address)) : Json()},
                     {"value", or_null(step.value)},
                     {"message", step.message}});
    if (step.rank) steps.back()["rank"] = *step.rank;
  }
  return {{"subject", origins.subject}, {"steps", steps}, {"notes", origins.notes}};
}

}  // namespace hsarr::analysis
