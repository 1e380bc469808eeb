#include "engine/replay/mending.h"

#include "engine/replay/strays.h"

namespace hsarr::engine {
namespace {

constexpr int kMostRounds = 8;  // Each takes a few replays. What is left stays a failure.

bool went_well(const replay::Result& result) { return !result.failure || result.reproduced; }

bool failed_as(const replay::Result& result, FindingKind kind) {
  return result.failure && result.failure->kind == kind;
}

bool gets_further(const replay::Result& tried, const replay::Result& before) {
  if (went_well(before)) return went_well(tried) && tried.checks_passed > before.checks_passed;
  if (went_well(tried)) return true;
  return std::tie(tried.dispatches, before.checks_failed, tried.failure->event) >
         std::tie(before.dispatches, tried.checks_failed, before.failure->event);
}

// Only the emulator can tell which bytes are results, and what the work polls.
bool may_have_missed_turns(const ReplayRunner& runner, const replay::Result& result) {
  return runner.device().kind() == DeviceKind::emulator && result.outcome != replay::Outcome::match &&
         !result.reproduced && !failed_as(result, FindingKind::too_slow) &&
         (!result.early_supplies.empty() || failed_as(result, FindingKind::timing_dependent));
}

bool may_have_missed_overwrites(const replay::Result& result) {
  return result.shares_host_memory &&
         (failed_as(result, FindingKind::divergence) || failed_as(result, FindingKind::timing_dependent));
}

bool may_have_found_late(const ReplayRunner& runner, const replay::Result& result) {
  return runner.device().kind() == DeviceKind::emulator && may_have_strayed(result);
}

class Mender {
 public:
  Mender(const ReplayRunner& runner, replay::Request request, replay::Result result)
      : runner_(runner), request_(std::move(request)), best_(std::move(result)) {}

  // What goes wrong after one mending may need another, of any kind.
  std::optional<replay::Mendings> mend() {
    bool is_mended = false;
    for (int round = 0; round < kMostRounds; ++round) {
      if (!place_late_finds() && !withhold_results() && !infer_stores() && !assume_overwrites(false)) break;
      is_mended = true;
    }
    // A guess can only turn a divergence into `unsupported`, and a snapshot must not rest on one.
    if (could_guess_ && !request_.stop_before_event) is_mended |= assume_overwrites(true);
    return is_mended ? std::optional(best_.mendings) : std::nullopt;
  }

 private:
  ReplayOutput run(replay::Mendings mendings, const emulator::Settings& settings) {
    request_.mendings = std::move(mendings);
    return runner_.run(request_, settings);
  }
  replay::Result run(replay::Mendings mendings) { return run(std::move(mendings), runner_.device().settings()).result; }

  bool adopt_if_better(const replay::Result& tried) {
    if (!gets_further(tried, best_)) return false;
    best_ = tried;
    return true;
  }

  bool place_late_finds() {
    if (!may_have_found_late(runner_, best_)) return false;
    request_.mendings = best_.mendings;
    return std::ranges::any_of(places_for_late_finds(runner_, request_), [&](const auto& finds) {
      replay::Mendings mendings = best_.mendings;
      std::ranges::copy(finds, std::back_inserter(mendings.late_finds));
      return !finds.empty() && adopt_if_better(run(std::move(mendings)));
    });
  }

  // The bytes of early supplies that the work which was waiting then goes on to write.
  std::vector<replay::EarlySupply> results_among(const std::vector<replay::EarlySupply>& supplies) {
    emulator::Settings settings = runner_.device().settings();
    settings.report_accesses = true;

    std::vector<replay::EarlySupply> results;
    for (const emulator::Record& record : run(best_.mendings, settings).records) {
      const auto* seen = std::get_if<emulator::AccessRecord>(&record);
      if (!seen) continue;
      RangeSet written;
      for (const auto [address, size] : seen->accesses.writes) written.add(Range::of(address, size));
      for (const auto [address, size] : seen->accesses.atomic_writes) written.add(Range::of(address, size));
      const uint64_t operation = seen->work.correlation;
      const auto came_before = [&](const replay::EarlySupply& supply) { return supply.operations.end <= operation; };
      for (auto next = std::ranges::partition_point(supplies, came_before);
           next != supplies.end() && next->operations.contains(operation); ++next) {
        for (const Range part : written.within(next->bytes)) results.emplace_back(*next).bytes = part;
      }
    }
    return results;
  }

  bool withhold_results() {
    if (!may_have_missed_turns(runner_, best_) || best_.early_supplies.empty()) return false;
    if (examined_ != best_.early_supplies) results_ = results_among(examined_ = best_.early_supplies);
    return withhold(false) || withhold(true);
  }

  bool withhold(bool precedes_release) {
    replay::Mendings mendings = best_.mendings;
    for (const replay::EarlySupply& result : results_) {
      if (result.precedes_release != precedes_release) continue;
      mendings.withheld.push_back({result.event, result.bytes.begin, result.bytes.size()});
    }
    if (mendings.withheld == best_.mendings.withheld || !adopt_if_better(run(std::move(mendings)))) return false;
    std::erase_if(results_,
                  [&](const replay::EarlySupply& result) { return result.precedes_release == precedes_release; });
    return true;
  }

  bool infer_stores() {
    replay::Mendings mendings = best_.mendings;
    return may_have_missed_turns(runner_, best_) && failed_as(best_, FindingKind::timing_dependent) &&
           !std::exchange(mendings.infers_stores, true) && adopt_if_better(run(mendings));
  }

  // The first replay lists the words that may have been set back, for the others.
  bool assume_overwrites(bool guesses) {
    if (!may_have_missed_overwrites(best_)) return false;
    replay::Mendings mendings = best_.mendings;
    mendings.guesses = guesses;
    const auto try_with = [&](const replay::Resets& resets) {
      mendings.resets = resets;
      replay::Result tried = run(mendings);
      could_guess_ |= tried.could_guess;
      return tried;
    };
    const auto helps = [&](const replay::Result& tried) {
      return tried.doubts.overwrote && (!guesses || went_well(tried)) && adopt_if_better(tried);
    };
    const replay::Result first = try_with({});
    bool helped = helps(first);
    for (const replay::Resets& resets : {first.likely_resets, first.possible_resets}) {
      if (!went_well(best_) && resets != mendings.resets) helped |= helps(try_with(resets));
    }
    return helped;
  }

  const ReplayRunner& runner_;
  replay::Request request_;
  replay::Result best_;
  std::vector<replay::EarlySupply> examined_;
  std::vector<replay::EarlySupply> results_;  // Among those, and not withheld yet.
  bool could_guess_ = false;
};

}  // namespace

std::optional<replay::Mendings> find_mendings(const ReplayRunner& runner, const replay::Request& request,
                                              const replay::Result& result) {
  if (!may_have_missed_turns(runner, result) && !may_have_missed_overwrites(result) &&
      !may_have_found_late(runner, result))
    return std::nullopt;
  // Mendings are the trace's. They must not cover for other kernels, or for another order.
  replay::Request plain = bare_request(request);
  plain.schedule = replay::Schedule::serial;
  const bool was_plain = request.code_object.empty() && request.schedule == plain.schedule;
  return Mender(runner, plain, was_plain ? result : runner.run(plain)).mend();
}

}  // namespace hsarr::engine
