#include "engine/checks/suppressions.h"

#include <fnmatch.h>

#include "base/lines.h"
#include "base/text.h"
#include "emulator/settings.h"
#include "hsa/kernel_names.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

// In the order of isa::kCheckNames.
constexpr std::array kKindsOfChecks{FindingKind::bounds, FindingKind::uninit, FindingKind::race, FindingKind::barrier,
                                    FindingKind::wait,   FindingKind::nan,    FindingKind::inf};
static_assert(kKindsOfChecks.size() == isa::kCheckNames.size());

std::string_view trimmed(std::string_view text, std::string_view edges) {
  text.remove_prefix(std::min(text.find_first_not_of(edges), text.size()));
  return text.substr(0, text.find_last_not_of(edges) + 1);
}

// A # inside a word belongs to a kernel's short name.
std::string_view before_comment(std::string_view line) {
  return line.starts_with('#') ? "" : line.substr(0, std::min(line.find(" #"), line.find("\t#")));
}

bool matches(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// Any ending of the path will do, with or without the line.
bool matches_source(const std::string& pattern, const std::string& line) {
  for (size_t start = 0; start < line.size(); start = std::min(line.find('/', start), line.size()) + 1) {
    const std::string ending = line.substr(start);
    if (matches(pattern, ending) || matches(pattern, ending.substr(0, ending.rfind(':')))) return true;
  }
  return false;
}

}  // namespace

Suppressions::Suppressions(const std::filesystem::path& file) {
  for_each_line(file, [&](std::string_view line, size_t) { add(trimmed(before_comment(line), " \t\r")); });
}

void Suppressions::add(std::string_view line) {
  if (line.empty()) return;
  const size_t end = std::min(line.find_first_of(" \t:,;="), line.size());
  std::string check(trimmed(line.substr(0, end), "\"'"));
  std::ranges::transform(check, check.begin(), [](unsigned char c) { return std::tolower(c); });
  Rule rule{.pattern = std::string(trimmed(line.substr(end), " \t:,;=\"'"))};
  for (size_t i = 0; i < kKindsOfChecks.size(); ++i) {
    if (check == isa::kCheckNames.at(i) || check == name(kKindsOfChecks.at(i))) rule.kind = kKindsOfChecks.at(i);
  }
  if ((!rule.kind && check != "*" && check != "all") || rule.pattern.empty()) {
    throw Error(
        fmt::format("'{}' is not one of {} or *, followed by a kernel, a file or a file:line; start a comment with #",
                    printable(line), fmt::join(isa::kCheckNames, ", ")));
  }
  rules_.push_back(std::move(rule));
}

bool Suppressions::cover(const Finding& finding) const {
  return finding.kind != FindingKind::write && std::ranges::any_of(rules_, [&](const Rule& rule) {
           const auto is_at = [&](const std::optional<Site>& site) {
             return site && std::ranges::any_of(site->source, [&](const std::string& line) {
                      return matches_source(rule.pattern, line);
                    });
           };
           const std::string& kernel = finding.kernel;
           return rule.kind.value_or(finding.kind) == finding.kind &&
                  (matches(rule.pattern, kernel) || matches(rule.pattern, short_name(kernel)) ||
                   matches(rule.pattern, bare_name(kernel)) || is_at(finding.detail.site) ||
                   is_at(finding.detail.other_site));
         });
}

}  // namespace hsarr::engine
