#include "engine/job/hangs.h"

#include <fmt/format.h>

#include "analysis/decode/own_line.h"
#include "analysis/wording.h"
#include "engine/checks/addresses.h"
#include "engine/checks/kernel_code.h"
#include "hsa/kernel_names.h"

namespace hsarr::engine {
namespace {

using replay::Outcome;

constexpr size_t kMostNamed = 4;

// Of several words, one that has gone past its value says most, and one that has it says least.
const isa::Poll* telling_poll(const emulator::ProgressRecord& progress) {
  using enum PolledWord::Relation;
  const auto weight = [&](const isa::Poll& poll) {
    const auto is_there = [&](const isa::WaveState& wave) {
      return wave.place.workgroup == poll.place.workgroup && !wave.at_barrier;
    };
    return std::tuple(std::ranges::any_of(progress.waves, is_there), poll.word.is_overshot(),
                      poll.word.relation != unknown && poll.word.relation != other_than, poll.word.relation != unknown);
  };
  const auto best = std::ranges::max_element(progress.polls, {}, weight);
  return best != progress.polls.end() && std::get<0>(weight(*best)) ? &*best : nullptr;
}

std::string awaited_text(const PolledWord& word) {
  constexpr const char* kWords[] = {"", " for {}", " for anything but {}", " for {} or more", " for {} or less"};
  return fmt::format(fmt::runtime(kWords[static_cast<size_t>(word.relation)]), word.awaited);
}

std::string ending_text(const Rank& rank) {
  using How = schema::End::How;
  if (rank.ending == How::LOST) return "has a trace that breaks off";
  if (rank.ending == How::GONE) return "was killed (or called _exit)";
  return (rank.ending == How::EXITED ? "" : "was ") + analysis::describe_ending(rank.ending, rank.ending_code);
}

class WaitExplainer {
 public:
  WaitExplainer(const Touches& touches, const Requests& requests, std::vector<replay::Result>& results)
      : touches_(touches), requests_(requests), results_(results), awaited_(results.size()) {}

  void take_poll(size_t rank, const emulator::Work& work, const isa::Poll& poll) {
    Finding& failure = *results_[rank].failure;
    TraceReader trace(requests_[rank].trace);
    const analysis::OperationFacts facts(trace, *failure.operation);
    const Site& site =
        failure.detail.site.emplace(KernelCode(requests_[rank], results_[rank]).site_in_loop(facts, work, poll.place));
    place_address(failure, facts.state(), poll.address);
    failure.detail.poll = poll.word;
    failure.message.add(fmt::format("{} polls {}{}, by {}", thread_text(site), facts.state().describe(poll.address),
                                    awaited_text(poll.word), code_text(site)));
    if (const Job::View* view = touches_.view_at(rank, poll.address, *failure.event))
      find_writer(rank, *view, view->place_of(poll.address));
  }

  // With no word to go by, any rank may be the one.
  void take_other_wait(size_t rank) {
    for (size_t other = 0; other < results_.size(); ++other) {
      if (other != rank) awaited_[rank].push_back(other);
    }
  }

  void add_standings() {
    for (size_t rank = 0; rank < results_.size(); ++rank) {
      for (const size_t other : std::span(awaited_[rank]).first(std::min(awaited_[rank].size(), kMostNamed)))
        results_[rank].failure->message.add(fmt::format("rank {} {}", number(other), standing_of(other, rank)));
    }
  }

 private:
  uint32_t number(size_t rank) const { return *results_[rank].rank; }

  void find_writer(size_t rank, const Job::View& view, uint64_t place) {
    Finding& failure = *results_[rank].failure;
    const PolledWord& word = *failure.detail.poll;
    const Touch* last = touches_.last_write(place);
    if (last && last->rank != rank && last->operation != 0) {
      const TouchTerms terms = touches_.describe({{last, place}}, requests_, results_).front();
      Detail& detail = failure.detail;
      detail.other_dispatch = terms.finding.dispatch;
      detail.other_event = terms.finding.event;
      detail.other_site = terms.finding.detail.site;
      failure.message.add(fmt::format("rank {} has {} set it to {}, in {}{}", number(last->rank),
                                      word.is_overshot() ? "already" : "last", word.value, terms.subject,
                                      detail.other_site ? ", by " + code_text(*detail.other_site) : ""));
      awaited_[rank] = {last->rank};
    } else {
      awaited_[rank] = likely_writers(rank, view, place);
      std::vector<uint32_t> numbers;
      for (const size_t other : awaited_[rank]) numbers.push_back(number(other));
      failure.message.add(
          fmt::format("it holds {}, and no other rank has written it{}", word.value,
                      numbers.empty() ? "" : fmt::format(", which rank {} should have", fmt::join(numbers, " or "))));
    }
    if (awaited_[rank].size() == 1) failure.detail.other_rank = number(awaited_[rank].front());
  }

  // Ranks often have a flag each in one buffer. So of those that can reach it, the likeliest have written nothing
  // there.
  std::vector<size_t> likely_writers(size_t rank, const Job::View& view, uint64_t place) const {
    std::vector<size_t> able = touches_.ranks_with(place);
    std::erase(able, rank);
    std::vector<size_t> silent = able;
    for (const Touch& touch : touches_.all()) {
      if (touch.writes && touch.operation != 0 && touch.place.overlaps(view.place)) std::erase(silent, touch.rank);
    }
    return silent.empty() ? able : silent;
  }

  std::string standing_of(size_t rank, size_t asker) const {
    const replay::Result& result = results_[rank];
    if (result.outcome == Outcome::fault) return "has faulted";
    if (result.outcome == Outcome::unsupported) return "could not be replayed to its end";
    if (result.outcome != Outcome::hang) {
      return fmt::format("has no work left after {}, and {}",
                         analysis::counted(result.dispatches, "dispatch", "dispatches"),
                         ending_text(touches_.job().ranks()[rank]));
    }
    const Finding& failure = *result.failure;
    std::string text = !failure.detail.other_rank
                           ? "waits too"
                           : fmt::format("waits for rank {}{}", *failure.detail.other_rank,
                                         failure.detail.other_rank == number(asker) ? " in turn" : "");
    if (failure.dispatch) text += fmt::format(", in dispatch {} ({})", *failure.dispatch, shown_name(failure.kernel));
    if (failure.detail.poll)
      text +=
          fmt::format(", which polls a word of {}{}", failure.detail.poll->value, awaited_text(*failure.detail.poll));
    if (const auto& site = failure.detail.site; site && !site->source.empty())
      text += fmt::format(" ({})", analysis::own_line(site->source));
    return text;
  }

  const Touches& touches_;
  const Requests& requests_;
  std::vector<replay::Result>& results_;
  std::vector<std::vector<size_t>> awaited_;  // By each rank.
};

// Its trace does not say when that was, so it counts only if another rank waits for it, and it waits for none.
const Rank* lost_with_its_recorder(const Job& job, const std::vector<replay::Result>& results) {
  for (size_t place = 0; place < results.size(); ++place) {
    const auto waits_for_it = [&](const replay::Result& other) {
      return other.outcome == Outcome::hang && other.failure->detail.other_rank == results[place].rank;
    };
    if (job.ranks()[place].ending == schema::End::How::LOST && results[place].outcome != Outcome::hang &&
        std::ranges::any_of(results, waits_for_it))
      return &job.ranks()[place];
  }
  return nullptr;
}

}  // namespace

void explain_waits(const Touches& touches, const Requests& requests,
                   const std::vector<std::optional<emulator::ProgressRecord>>& progress,
                   std::vector<replay::Result>& results) {
  WaitExplainer explainer(touches, requests, results);
  for (size_t rank = 0; rank < results.size(); ++rank) {
    if (results[rank].outcome != Outcome::hang) continue;
    const isa::Poll* poll = progress[rank] ? telling_poll(*progress[rank]) : nullptr;
    poll ? explainer.take_poll(rank, progress[rank]->work, *poll) : explainer.take_other_wait(rank);
  }
  explainer.add_standings();
}

void add_job_notes(const Job& job, std::vector<replay::Result>& results) {
  const bool hangs = std::ranges::count(results, Outcome::hang, &replay::Result::outcome) != 0;
  // One whose status nobody saw has probably just exited, unless the others were left waiting.
  const Rank* gone = job.first_to_go() || !hangs ? job.first_to_go() : lost_with_its_recorder(job, results);
  if (gone && (hangs || gone->ending != schema::End::How::GONE)) {
    results[gone - job.ranks().data()].cut_short = fmt::format("{} {:.3f} s into the job", ending_text(*gone),
                                                               static_cast<double>(gone->start + gone->end_time) / 1e6);
  }
  for (replay::Result& result : results) std::ranges::copy(job.notes(), std::back_inserter(result.notes));
}

}  // namespace hsarr::engine
