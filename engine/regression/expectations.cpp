#include "engine/regression/expectations.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include "base/lines.h"
#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

constexpr std::array kOutcomeWords{"pass", "fail", "match", "unverified", "diverged", "fault", "hang", "unsupported"};
constexpr std::string_view kSeparators = " \t\r,;:=|\"'";

std::string_view without_separators(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSeparators), text.size()));
  return text.substr(0, text.find_last_not_of(kSeparators) + 1);
}

// A # inside a word or a quoted name belongs to the name.
std::string_view without_comment(std::string_view line) {
  const size_t first = line.find_first_not_of(" \t");
  const bool quoted =
      first != line.npos && (line[first] == '"' || line[first] == '\'') && line.substr(first + 1, 1) != "#";
  for (size_t at = quoted ? line.find(line[first], first + 1) : 0; (at = line.find('#', at)) != line.npos; ++at) {
    if (at == 0 || kSeparators.find(line[at - 1]) != line.npos) return line.substr(0, at);
  }
  return line;
}

}  // namespace

bool Expectation::applies_to(const CorpusEntry& trace) const {
  return std::ranges::any_of(trace.paths(), [&](const std::filesystem::path& file) { return names(file); });
}

bool Expectation::names(const std::filesystem::path& file) const {
  const std::string path = std::filesystem::absolute(file).lexically_normal();
  const int flags = pattern.find('/') == pattern.npos ? FNM_PATHNAME : 0;  // Or `t*` would take in all of /tmp.
  for (size_t slash = 0; slash != path.npos; slash = path.find('/', slash + 1)) {
    const char* ending = path.c_str() + slash + (pattern.starts_with('/') ? 0 : 1);
    for (const std::string& name : {pattern, pattern + ".hsarr"}) {
      if (name == ending || fnmatch(name.c_str(), ending, flags) == 0) return true;
    }
  }
  return false;
}

bool is_outcome(std::string_view named, replay::Outcome actual) {
  using enum replay::Outcome;
  if (named == "pass") return actual == match || actual == unverified;
  if (named == "fail") return actual == diverged || actual == fault || actual == hang;
  return named == name(actual);
}

Expectations::Expectations(const std::filesystem::path& file) {
  for_each_line(file,
                [&](std::string_view line, size_t number) { add(without_separators(without_comment(line)), number); });
}

void Expectations::add(std::string_view line, size_t number) {
  if (line.empty()) return;
  const size_t last_word = line.find_last_of(kSeparators) + 1;
  std::string pattern(without_separators(line.substr(0, last_word)));
  std::string outcome(line.substr(last_word));
  std::ranges::transform(outcome, outcome.begin(), [](unsigned char c) { return std::tolower(c); });
  if (pattern.empty() || std::ranges::count(kOutcomeWords, outcome) == 0) {
    throw Error(fmt::format("'{}' is not a trace followed by one of {}; start a comment with #", printable(line),
                            fmt::join(kOutcomeWords, ", ")));
  }
  std::ranges::replace(pattern, '\\', '/');
  const std::filesystem::path path = std::filesystem::path(pattern).lexically_normal();
  pattern = path.native().starts_with("..") ? std::filesystem::absolute(path).lexically_normal() : path;

  const auto earlier = std::ranges::find(lines_, pattern, &Expectation::pattern);
  if (earlier != lines_.end() && earlier->outcome != outcome) {
    throw Error(fmt::format("'{}' is '{}' here but '{}' on line {}; remove one of them", printable(pattern), outcome,
                            earlier->outcome, earlier->line));
  }
  lines_.push_back({pattern, outcome, number});
}

const Expectation* Expectations::find(const CorpusEntry& trace) const {
  const auto found = std::find_if(lines_.rbegin(), lines_.rend(), [&](auto& line) { return line.applies_to(trace); });
  return found == lines_.rend() ? nullptr : &*found;
}

std::vector<Expectation> Expectations::unused_by(const std::vector<CorpusEntry>& corpus) const {
  std::vector<Expectation> unused = lines_;
  std::erase_if(unused, [&](const Expectation& line) {
    return std::ranges::any_of(corpus, [&](const CorpusEntry& trace) { return line.applies_to(trace); });
  });
  return unused;
}

}  // namespace hsarr::engine
