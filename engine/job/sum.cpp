// The verdict on a job. Most of its failures follow from one rank's, and that one comes first.

#include <fmt/format.h>

#include "engine/job/ranks.h"

namespace hsarr::engine {
namespace {

using replay::Outcome;
using replay::Result;

std::string heading_of(const Result& rank) { return fmt::format("rank {}: ", *rank.rank); }

Finding of_rank(Finding finding, const Result& rank) {
  finding.rank = rank.rank;
  finding.message = finding.message.after(heading_of(rank));
  return finding;
}

// A rank that hangs is nearer the cause if it has missed its value, or else if the one that it waits for does not wait.
auto weight_of(const Result& rank, const std::vector<Result>& ranks) {
  constexpr Outcome kLightestFirst[] = {Outcome::match, Outcome::unverified,  Outcome::diverged,
                                        Outcome::hang,  Outcome::unsupported, Outcome::fault};
  const Detail detail = rank.failure ? rank.failure->detail : Detail();
  const auto awaited = std::ranges::find(ranks, detail.other_rank, &Result::rank);
  const bool ends_chain = awaited != ranks.end() && awaited->outcome != Outcome::hang;
  return std::tuple(std::ranges::find(kLightestFirst, rank.outcome) - kLightestFirst, rank.reproduced,
                    rank.cut_short.empty(), detail.poll && detail.poll->is_overshot(), ends_chain,
                    rank.failure && rank.failure->exact);
}

// Those that wait for a rank that has gone are only its victims.
void blame_rank_that_went(const Result& gone, Result& whole) {
  const std::string fact = fmt::format("rank {} {}, while the others went on", *gone.rank, gone.cut_short);
  if (whole.outcome != Outcome::hang || whole.failure->rank == gone.rank) {
    if (whole.outcome != Outcome::fault) whole.notes.insert(whole.notes.begin(), "In the recording, " + fact + ".");
    return;
  }
  const Finding victim = *whole.failure;
  Finding& failure = whole.failure.emplace(Finding{.kind = FindingKind::hang, .message = fact, .rank = gone.rank});
  failure.message.add(victim.message);
  failure.detail = {.other_dispatch = victim.dispatch,
                    .other_event = victim.event,
                    .other_site = victim.detail.site,
                    .other_rank = victim.rank,
                    .poll = victim.detail.poll};
}

void add_once(std::vector<std::string>& lines, const std::string& line) {
  if (std::ranges::count(lines, line) == 0) lines.push_back(line);
}

void add_replacement(const replay::ReplacementReport& own, std::optional<replay::ReplacementReport>& sum) {
  if (!sum) sum.emplace();
  for (const replay::KernelFate& kernel : own.kernels) {
    const auto known = std::ranges::find_if(sum->kernels, [&](const replay::KernelFate& other) {
      return std::tie(other.kernel, other.code_object, other.fate) ==
             std::tie(kernel.kernel, kernel.code_object, kernel.fate);
    });
    known == sum->kernels.end() ? sum->kernels.push_back(kernel)
                                : static_cast<void>(known->dispatches += kernel.dispatches);
  }
  for (const std::string& name : own.initialisers) add_once(sum->initialisers, name);
  sum->compared_bytes += own.compared_bytes;
}

void add(const Result& rank, const std::vector<Result>& ranks, Result& whole) {
  whole.dispatches += rank.dispatches;
  whole.checks_passed += rank.checks_passed;
  whole.checks_failed += rank.checks_failed;
  whole.supplied_bytes += rank.supplied_bytes;
  whole.partial |= rank.partial;
  if (whole.doubts.bytes == 0) whole.doubts.place = rank.doubts.place;
  whole.doubts.bytes += rank.doubts.bytes;
  whole.doubts.differing_bytes += rank.doubts.differing_bytes;
  whole.digest += rank.digest;
  for (const Finding& finding : rank.findings) whole.findings.push_back(of_rank(finding, rank));
  for (const Finding& hint : rank.hints) whole.hints.push_back(of_rank(hint, rank));
  for (const std::string& line : rank.device_output) whole.device_output.push_back(heading_of(rank) + line);
  for (const std::string& note : rank.notes) {
    const auto has_it = [&](const Result& other) { return std::ranges::count(other.notes, note) != 0; };
    add_once(whole.notes, std::ranges::all_of(ranks, has_it) ? note : heading_of(rank) + note);
  }
  for (const std::string& gpu : rank.gpus) add_once(whole.gpus, gpu);
  whole.tolerated_statuses.insert(rank.tolerated_statuses.begin(), rank.tolerated_statuses.end());
  std::ranges::copy(rank.kernel_times, std::back_inserter(whole.kernel_times));
  if (rank.replacement) add_replacement(*rank.replacement, whole.replacement);
}

}  // namespace

Result sum_of(std::vector<Result> ranks) {
  if (ranks.size() == 1) return std::move(ranks.front());
  const Result& first =
      *std::ranges::max_element(ranks, {}, [&](const Result& rank) { return weight_of(rank, ranks); });
  Result whole{.outcome = first.outcome,
               .reproduced = first.reproduced,
               .recorded_fault = first.recorded_fault,
               .runtime = first.runtime,
               .runtime_version = first.runtime_version,
               .began_with_first_gpu = ranks.front().began_with_first_gpu};
  if (first.failure) whole.failure = of_rank(*first.failure, first);
  for (const Result& rank : ranks) add(rank, ranks, whole);
  const Hash digest = hash_of({reinterpret_cast<const uint8_t*>(whole.digest.data()), whole.digest.size()});
  whole.digest = fmt::format("{:016x}{:016x}", digest.high, digest.low);
  // A rank that reads nothing back has its results checked by those that do.
  if (!whole.failure && whole.checks_passed != 0 && !whole.partial && whole.doubts.bytes == 0) {
    const auto lacks_only_checks = [](const Result& rank) {
      return rank.outcome == Outcome::match || rank.checks_passed == 0;
    };
    if (std::ranges::all_of(ranks, lacks_only_checks)) whole.outcome = Outcome::match;
  }
  for (const Result& rank : ranks) {
    if (!rank.cut_short.empty()) blame_rank_that_went(rank, whole);
  }
  whole.ranks = std::move(ranks);
  return whole;
}

}  // namespace hsarr::engine
