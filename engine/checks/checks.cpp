#include "engine/checks/checks.h"

#include "analysis/decode/own_line.h"
#include "analysis/wording.h"

namespace hsarr::engine {
namespace {

constexpr size_t kMostFindingsOfKind = 100;

std::string line_or_instruction(const std::optional<Site>& site) {
  return !site ? "" : site->source.empty() ? std::to_string(site->kernel_offset) : analysis::own_line(site->source);
}

// The compiler makes several instructions of one line, and a template several kernels.
void merge_alike(std::vector<Finding>& findings) {
  std::map<std::tuple<FindingKind, std::string, std::string, std::string>, size_t> first;
  std::vector<Finding> merged;
  for (Finding& finding : findings) {
    const Detail& detail = finding.detail;
    const bool has_line = detail.site && !detail.site->source.empty();
    const std::tuple key(finding.kind, has_line ? "" : finding.kernel, line_or_instruction(detail.site),
                         line_or_instruction(detail.other_site));
    const bool may_merge = finding.kind != FindingKind::write && detail.site;
    if (const size_t index = may_merge ? first.try_emplace(key, merged.size()).first->second : merged.size();
        index < merged.size()) {
      merged[index].detail.count =
          std::max<uint64_t>(merged[index].detail.count, 1) + std::max<uint64_t>(detail.count, 1);
    } else {
      merged.push_back(std::move(finding));
    }
  }
  findings = std::move(merged);
}

}  // namespace

void sift_findings(const Suppressions& suppressions, replay::Result& result) {
  size_t suppressed = 0;
  for (std::vector<Finding>* findings : {&result.findings, &result.hints}) {
    merge_alike(*findings);
    suppressed += std::erase_if(*findings, [&](const Finding& finding) { return suppressions.cover(finding); });
    std::ranges::stable_sort(*findings, {}, &Finding::event);
    std::map<FindingKind, size_t> counts;
    std::erase_if(*findings, [&](const Finding& finding) {
      const bool follows_first = finding.kind == FindingKind::nan || finding.kind == FindingKind::inf;
      return finding.kind != FindingKind::write && ++counts[finding.kind] > (follows_first ? 1 : kMostFindingsOfKind);
    });
    for (const auto& [kind, count] : counts) {
      if (count <= kMostFindingsOfKind || kind == FindingKind::nan || kind == FindingKind::inf) continue;
      result.notes.push_back(
          fmt::format("These are the first {} findings of kind `{}`, of {}.", kMostFindingsOfKind, name(kind), count));
    }
  }
  if (suppressed != 0)
    result.notes.push_back(fmt::format("The suppressions silenced {}.", analysis::counted(suppressed, "finding")));
}

}  // namespace hsarr::engine
