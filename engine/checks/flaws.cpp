#include "engine/checks/flaws.h"

#include <deque>
#include <ranges>

#include "analysis/decode/own_line.h"
#include "engine/checks/addresses.h"
#include "engine/checks/flaw_words.h"

namespace hsarr::engine {
namespace {

using analysis::OperationFacts;
using emulator::FlawRecord;

// Work that needs the trace as it stood at some operation. All of it is done in one reading.
class Errands {
 public:
  void at(uint64_t operation, std::function<void(const OperationFacts&)> errand) {
    errands_.emplace(operation, std::move(errand));
  }

  void run(TraceReader& trace) const {
    const auto keys = std::views::keys(errands_);
    OperationFacts::for_each(trace, {keys.begin(), keys.end()}, [&](uint64_t operation, const OperationFacts& facts) {
      for (auto [errand, end] = errands_.equal_range(operation); errand != end; ++errand) errand->second(facts);
    });
  }

 private:
  std::multimap<uint64_t, std::function<void(const OperationFacts&)>> errands_;
};

struct Draft {
  Finding finding;
  FlawTerms terms;
  std::optional<std::string> overflow;
  std::optional<uint64_t> freed;
};

// A relaxed atomic load or store can be the same instruction as a plain one. Only its source line then tells.
bool is_atomic(const isa::Party& party, const Site& site) {
  if (party.deed == isa::Deed::updates) return true;
  if (site.source.empty() || site.source.front() == analysis::own_line(site.source)) return false;
  const std::string& innermost = site.source.front();
  return innermost.find("atomic", innermost.rfind('/') + 1) != innermost.npos;
}

void draft_party(const FlawRecord& record, const OperationFacts& facts, KernelCode& code, Draft& draft) {
  const isa::Flaw& flaw = record.flaw;
  facts.identify(draft.finding);
  draft.terms.subject = facts.subject();
  if (flaw.party.place.pc != 0)
    draft.finding.detail.site = draft.terms.site = code.site_of(facts, record.work, flaw.party.place);
  if (flaw.kind == isa::Flaw::Kind::nan_came_in) draft.terms.limit = facts.state().describe(flaw.limit);
  if (flaw.space != isa::Space::global || draft.finding.kind == FindingKind::barrier) return;
  if (draft.finding.kind != FindingKind::bounds) {
    place_address(draft.finding, facts.state(), flaw.kind == isa::Flaw::Kind::nan_came_in ? flaw.limit : flaw.address);
    draft.terms.address = facts.state().describe(flaw.address);
    return;
  }
  draft.terms.address = relate_address(draft.finding, facts, flaw.address, flaw.pointer);
  if (flaw.kind == isa::Flaw::Kind::outside_buffer) draft.overflow = overflow_in(facts, flaw.address, flaw.pointer);
  draft.freed = freeing_event(facts.state(), flaw.address, flaw.pointer);
}

void draft_other(const FlawRecord& record, const OperationFacts& facts, KernelCode& code, Draft& draft) {
  const isa::Flaw& flaw = record.flaw;
  Finding other;
  facts.identify(other);
  Detail& detail = draft.finding.detail;
  detail.other_dispatch = other.dispatch;
  detail.other_event = other.event;
  draft.terms.other_subject = facts.subject();
  if (flaw.other->place.pc != 0)
    detail.other_site = draft.terms.other_site = code.site_of(facts, record.other_work, flaw.other->place);
  if (flaw.kind == isa::Flaw::Kind::unwritten_result) draft.terms.limit = facts.state().describe(flaw.limit);
}

}  // namespace

void Flaws::add(FlawRecord record) {
  const isa::Flaw& flaw = record.flaw;
  if (flaw.kind == isa::Flaw::Kind::answer) {
    const std::tuple key(flaw.party.correlation, flaw.limit, flaw.party.deed != isa::Deed::reads);
    if (flaw.party.deed == isa::Deed::updates)
      answers_.try_emplace({flaw.party.correlation, flaw.limit, false}, record);
    answers_.insert_or_assign(key, std::move(record));
    return;
  }
  std::vector<uint64_t> instructions;
  for (const isa::Party& party : {flaw.party, flaw.other.value_or(isa::Party())}) {
    instructions.push_back(party.place.pc);
    std::ranges::copy(party.place.callers, std::back_inserter(instructions));
  }
  const auto [entry, is_new] = by_instructions_.try_emplace({flaw.kind, std::move(instructions)}, all_.size());
  if (is_new) {
    all_.push_back(std::move(record));
  } else {
    all_[entry->second].flaw.count += flaw.count;
  }
}

const FlawRecord* Flaws::answer(uint64_t operation, uint64_t address, bool writes) const {
  const auto found = answers_.find({operation, address, writes});
  return found == answers_.end() ? nullptr : &found->second;
}

void explain_flaws(const replay::Request& request, const Flaws& flaws, replay::Result& result) {
  if (flaws.all().empty()) return;
  TraceReader trace(request.trace);
  KernelCode code(request, result);
  std::deque<Draft> drafts;
  Errands errands;
  for (const FlawRecord& record : flaws.all()) {
    Draft* draft = &drafts.emplace_back(Finding{.kind = kind_of(record.flaw), .detail = {.count = record.flaw.count}});
    errands.at(record.flaw.party.correlation,
               [&, draft](const OperationFacts& facts) { draft_party(record, facts, code, *draft); });
    if (!record.flaw.other) continue;
    errands.at(record.flaw.other->correlation,
               [&, draft](const OperationFacts& facts) { draft_other(record, facts, code, *draft); });
  }
  errands.run(trace);

  std::set<uint64_t> frees;
  for (const Draft& draft : drafts) {
    if (draft.freed) frees.insert(*draft.freed);
  }
  auto stacks = stacks_of_frees(trace, frees);
  for (size_t i = 0; i < drafts.size(); ++i) {
    const isa::Flaw& flaw = flaws.all()[i].flaw;
    auto& [finding, terms, overflow, freed] = drafts[i];
    if (flaw.kind == isa::Flaw::Kind::too_long) {
      result.notes.push_back(fmt::format("The search for races is not complete: {} is too long.", terms.subject));
      continue;
    }
    if (finding.kind == FindingKind::race && is_atomic(flaw.party, terms.site) &&
        is_atomic(*flaw.other, terms.other_site))
      continue;
    finding.message = words_for(flaw, terms);
    if (overflow) finding.message.add(*overflow);
    if (freed) finding.detail.freed_from = stacks[*freed];
    (is_hint(flaw) ? result.hints : result.findings).push_back(std::move(finding));
  }
}

void explain_stale_pointers(const replay::Request& request, const std::vector<StalePointer>& pointers,
                            const Flaws& answers, replay::Result& result) {
  if (pointers.empty()) return;
  TraceReader trace(request.trace);
  KernelCode code(request, result);
  std::set<uint64_t> frees;
  for (const StalePointer& stale : pointers) frees.insert(stale.freeing_event);
  auto stacks = stacks_of_frees(trace, frees);
  Errands errands;
  for (const StalePointer& stale : pointers) {
    const FlawRecord* write = answers.answer(stale.operation, stale.pointer, true);
    if (!write) continue;
    errands.at(stale.operation, [&, write](const OperationFacts& facts) {
      Finding hint{.kind = FindingKind::bounds,
                   .detail = {.site = code.site_of(facts, write->work, write->flaw.party.place),
                              .freed_from = stacks[stale.freeing_event]}};
      facts.identify(hint);
      place_address(hint, facts.state(), write->flaw.address);
      hint.message = {fmt::format("{} writes {}", facts.subject(), facts.state().describe(write->flaw.address)),
                      site_text(*hint.detail.site)};
      hint.message.add(
          fmt::format("dispatch {} had the same pointer, to a buffer that event {} has since freed, so it may be "
                      "stale, as in a graph that was captured before",
                      stale.earlier_dispatch, stale.freeing_event));
      result.hints.push_back(std::move(hint));
    });
  }
  errands.run(trace);
}

void explain_races(const replay::Request& request, std::vector<analysis::Race> races, const Flaws& answers,
                   replay::Result& result) {
  TraceReader trace(request.trace);
  KernelCode code(request, result);
  Errands errands;
  for (analysis::Race& race : races) {
    for (const size_t side : {0, 1}) {
      const auto [operation, writes] = race.sides.at(side);
      const FlawRecord* touch = answers.answer(operation, *race.finding.address, writes);
      if (!touch) touch = answers.answer(operation, *race.finding.address, !writes);
      if (!touch) continue;
      errands.at(operation, [&, side, touch](const OperationFacts& facts) {
        Detail& detail = race.finding.detail;
        (side == 0 ? detail.site : detail.other_site) = code.site_of(facts, touch->work, touch->flaw.party.place);
        if (side == 0) facts.identify(race.finding);
      });
    }
  }
  errands.run(trace);
  for (auto& [finding, sides] : races) {
    const Detail& detail = finding.detail;
    if (detail.site)
      finding.message.add(fmt::format("dispatch {} does so {}", *finding.dispatch, site_text(*detail.site)));
    if (detail.other_site)
      finding.message.add(fmt::format("dispatch {} does so {}", *detail.other_dispatch, site_text(*detail.other_site)));
    result.findings.push_back(std::move(finding));
  }
}

void explain_writes(const replay::Request& request, const Flaws& answers, replay::Result& result) {
  TraceReader trace(request.trace);
  KernelCode code(request, result);
  Errands errands;
  for (Finding& finding : result.findings) {
    const FlawRecord* write = finding.kind == FindingKind::write
                                  ? answers.answer(finding.operation.value_or(0), request.watch.begin, true)
                                  : nullptr;
    if (!write) continue;
    errands.at(*finding.operation, [&, write](const OperationFacts& facts) {
      finding.message.add(
          site_text(finding.detail.site.emplace(code.site_of(facts, write->work, write->flaw.party.place))));
    });
  }
  errands.run(trace);
}

}  // namespace hsarr::engine
