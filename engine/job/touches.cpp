#include "engine/job/touches.h"

#include <ranges>

#include "engine/checks/addresses.h"
#include "engine/checks/kernel_code.h"
#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::engine {

Touches::Touches(const replay::Request& request) : job_(Job::of(traces_of(request))), ranks_(job_.ranks().size()) {
  for (const Job::View& view : job_.views()) {
    OfRank& own = ranks_[view.rank - job_.ranks().data()];
    own.views.emplace(view.share->local.begin, view);
    own.largest_view = std::max(own.largest_view, view.place.size());
  }
  for (size_t rank = 0; rank < ranks_.size(); ++rank) read_times(job_.ranks()[rank], ranks_[rank]);
}

// A rank that was never seen to get a message, or that may poll host memory, may have had one at any time.
void Touches::read_times(const Rank& rank, OfRank& own) {
  TraceReader trace(rank.trace);
  TraceState state(trace);
  Progress progress;
  uint64_t heard = 0;
  std::set<uint64_t> unannounced;
  bool gets_messages = false, may_poll = false;
  walk(trace, state, [&](Event event) {
    const uint64_t number = state.events();
    const uint64_t now = rank.start + event.getTime();
    if (event.isHeard()) heard = std::max(heard, rank.start + event.getHeard());
    if (event.isSharing() && (heard == 0 || !event.getSharing().getOffers())) heard = now;
    gets_messages |= event.isHeard();
    may_poll |= event.isSharing() && event.getSharing().getMayPoll();
    if (is_submission(event))
      own.timings[operation_of(event)] = {.event = number, .submitted = now, .heard = heard == 0 ? now : heard};
    if (event.isWrite()) own.store_times[number] = now;
    if (is_submission(event)) unannounced.insert(operation_of(event));
    for (const uint64_t operation : progress.apply(event) ? progress.just_finished() : std::vector<uint64_t>()) {
      if (unannounced.erase(operation) != 0) own.timings[operation].finished = now;
    }
    // This kernel sets HIP's events between processes, which a peer's host may see before this recorder sees anything.
    if (state.is_dispatch(event) &&
        state.kernel_name(kernel_object_of(event.getPacket())) == "__amd_rocclr_streamOpsWrite") {
      for (const uint64_t operation : std::exchange(unannounced, {})) own.timings[operation].finished = now;
    }
  });
  if (gets_messages && !may_poll) return;
  for (auto& [operation, timing] : own.timings) timing.heard = timing.submitted;
}

void Touches::ask(size_t rank, replay::Request& request, emulator::Settings& settings) const {
  request.lists_shared_uses = true;
  for (const auto& [address, view] : ranks_[rank].views) settings.shared.add(view.share->local);
}

void Touches::add(size_t rank, const replay::Result& result, std::vector<emulator::SharingRecord> records) {
  for (const replay::SharedUse& use : result.shared_uses)
    add({.stamp = use.stamp,
         .rank = rank,
         .operation = use.operation,
         .event = use.event,
         .reads = !use.writes,
         .writes = use.writes},
        use.bytes);
  OfRank& own = ranks_[rank];
  own.records = std::move(records);
  for (const emulator::SharingRecord& record : own.records) {
    const auto timing = own.timings.find(record.work.correlation);
    if (timing == own.timings.end()) continue;
    for (const isa::SharedAccess& access : record.accesses) {
      add({.stamp = access.stamp,
           .rank = rank,
           .operation = timing->first,
           .event = timing->second.event,
           .reads = access.deed != isa::Deed::writes,
           .writes = access.deed != isa::Deed::reads,
           .record = &record,
           .access = &access},
          access.bytes());
    }
  }
}

void Touches::add(Touch touch, Range bytes) {
  const Job::View* view = view_at(touch.rank, bytes.begin, touch.event);
  if (!view) return;
  touch.address = bytes.begin;
  touch.place = Range::of(view->place_of(bytes.begin), bytes.size()) & view->place;
  all_.push_back(touch);
}

void Touches::put_in_order() { std::ranges::stable_sort(all_, {}, &Touch::stamp); }

void Touches::clear() { all_.clear(); }

const Job::View* Touches::view_at(size_t rank, uint64_t address, uint64_t event) const {
  const OfRank& own = ranks_[rank];
  for (const auto& [first, view] :
       std::ranges::subrange(own.views.begin(), own.views.upper_bound(address)) | std::views::reverse) {
    if (address - first >= own.largest_view) break;
    if (view.share->local.contains(address) && view.share->events.contains(event)) return &view;
  }
  return nullptr;
}

std::vector<size_t> Touches::ranks_with(uint64_t place) const {
  std::vector<size_t> found;
  const auto has_it = [&](const auto& entry) { return entry.second.place.contains(place); };
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (std::ranges::any_of(ranks_[rank].views, has_it)) found.push_back(rank);
  }
  return found;
}

const Touch* Touches::last_write(uint64_t place, size_t before) const {
  for (const Touch& touch : std::span(all_).first(std::min(before, all_.size())) | std::views::reverse) {
    if (touch.writes && touch.place.contains(place)) return &touch;
  }
  return nullptr;
}

std::vector<TouchTerms> Touches::describe(const Asked& asked, const Requests& requests,
                                          std::vector<replay::Result>& results) const {
  std::vector<TouchTerms> all(asked.size(), {.subject = "the host"});
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    std::set<uint64_t> operations;
    for (const auto& [touch, place] : asked) {
      if (touch->rank == rank && touch->operation != 0) operations.insert(touch->operation);
    }
    if (operations.empty()) continue;
    TraceReader trace(requests[rank].trace);
    KernelCode code(requests[rank], results[rank]);
    analysis::OperationFacts::for_each(
        trace, operations, [&](uint64_t operation, const analysis::OperationFacts& facts) {
          for (size_t i = 0; i < asked.size(); ++i) {
            const auto& [touch, place] = asked[i];
            if (touch->rank != rank || touch->operation != operation) continue;
            const uint64_t offset = place - touch->place.begin;
            all[i] = {.subject = facts.subject(), .bytes = facts.state().describe(touch->address + offset)};
            facts.identify(all[i].finding);
            place_address(all[i].finding, facts.state(), touch->address + offset);
            if (const isa::SharedAccess* access = touch->access) {
              const auto thread = static_cast<uint32_t>(access->first_thread + offset / access->size_for_each);
              all[i].finding.detail.site =
                  code.site_of(facts, touch->record->work,
                               {access->pc, access->workgroup, thread, touch->record->operations.at(access->pc)});
            }
          }
        });
  }
  return all;
}

}  // namespace hsarr::engine
