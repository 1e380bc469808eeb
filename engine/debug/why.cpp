#include "engine/debug/why.h"

#include <fmt/core.h>

#include "engine/debug/thread_view.h"
#include "engine/debug/tracker.h"
#include "engine/replay/report.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

constexpr uint64_t kMostBytes = 32;

void follow_bytes(Tracker& tracker, Range bytes, size_t before_writer, uint64_t event) {
  if (bytes.size() > kMostBytes) tracker.note(fmt::format("Only the first {} bytes are followed.", kMostBytes));
  for_each_piece(bytes & Range::of(bytes.begin, kMostBytes), 4, 0, [&](Range word) {
    tracker.follow_from_outside({.address = word.begin, .size = static_cast<uint8_t>(word.size())}, before_writer,
                                event);
  });
}

void follow_address(History& history, Tracker& tracker, const Whereabouts& where, bool faults) {
  const size_t dispatch = where.position.dispatch;
  const auto access = tracker.lineage_of(dispatch).addressing(where.position.moment, where.focus.thread);
  if (!access) throw Error("this thread is not about to use an address; name a value, as in `why index` or `why $v3`");
  const bool is_global = access->space == isa::Space::global;
  const std::string place = is_global
                                ? fmt::format("{:#x}, {}", access->address,
                                              history.describe(access->address, history.dispatches()[dispatch].event))
                                : tracker.place_text(dispatch, access->space, access->address);
  const bool writes = access->kind == isa::Making::Kind::stored;
  tracker.follow_inputs(dispatch, *access,
                        faults ? fmt::format("faults {} {}", writes ? "writing" : "reading", place)
                               : fmt::format("is about to {} {}", writes ? "write" : "read", place));
}

}  // namespace

bool has_value_to_follow(const replay::Result& result) {
  if (!result.failure) return false;
  const Finding& failure = *result.failure;
  return (failure.kind == FindingKind::divergence && failure.address) ||
         ((failure.kind == FindingKind::memory_fault || failure.kind == FindingKind::hang) && failure.detail.site);
}

Origins origins_of_failure(History& history, uint64_t effort) {
  const replay::Result& result = history.result();
  if (!has_value_to_follow(result)) {
    throw Error(fmt::format(
        "no value is to blame, since the replay gives {}; name one with --address, or step to it with `hsarr debug`",
        outcome_text(result)));
  }
  const Finding& failure = *result.failure;
  Tracker tracker(history, effort);
  if (failure.kind == FindingKind::divergence) {
    const uint64_t event = result.diverged_at.value_or(UINT64_MAX);
    follow_bytes(tracker, Range::of(*failure.address, 1), history.writers().before_event(event), event);
    return tracker.finish(
        fmt::format("the first byte that differs ({}: {})", history.describe(*failure.address, event), failure.values));
  }
  const std::optional<Whereabouts> where = history.place_of_failure();
  if (!where) throw Error(fmt::format("the failure is in no dispatch that ran: {}", failure.message));
  const size_t dispatch = where->position.dispatch;
  const isa::Moment moment = where->position.moment;
  if (failure.kind == FindingKind::hang) {
    const auto poll = tracker.lineage_of(dispatch).last_poll(moment.turn, moment.wave);
    if (!poll) throw Error("the waves that hang poll no memory; `hsarr debug` can step through their loop");
    tracker.follow_making(dispatch, *poll);
    return tracker.finish("the word that is polled");
  }
  if (moment.step == isa::Moment::kEndOfTurn)
    throw Error(
        "the thread jumped to that address; in `hsarr debug`, use `continue`, `reverse-stepi` and `why $REGISTER`");
  follow_address(history, tracker, *where, /*faults=*/true);
  return tracker.finish("the address that faulted");
}

Origins origins_of_bytes(History& history, Range bytes, std::optional<uint64_t> dispatch_number) {
  const Writers& writers = history.writers();
  const replay::Result& result = history.result();
  uint64_t event = stopped_early(result) ? result.failure->event.value_or(UINT64_MAX) : UINT64_MAX;
  size_t end = event == UINT64_MAX ? writers.all().size() : writers.before_event(event + 1);
  if (dispatch_number) {
    const Launched& launched = history.dispatches()[history.find_number(*dispatch_number)];
    event = launched.event;
    end = writers.start_of(launched.operation) + 1;
  }
  Tracker tracker(history, kFullEffort);
  const Buffer* buffer = history.buffer_at(bytes.begin, event);
  if (!buffer && !tracker.has_writer(bytes, end)) {
    throw Error(
        fmt::format("{:#x} is in no buffer{}, and nothing wrote there; `hsarr dump` shows the recorded addresses",
                    bytes.begin, dispatch_number ? " by then" : ""));
  }
  follow_bytes(tracker, bytes, end, buffer ? std::min(event, buffer->freed.value_or(UINT64_MAX) - 1) : event);
  const std::string place = buffer ? history.describe(bytes.begin, std::min(event, buffer->freed.value_or(event)))
                                   : fmt::format("{:#x}", bytes.begin);
  return tracker.finish(fmt::format("the value at {}{}", place,
                                    dispatch_number ? fmt::format(", after dispatch {},", *dispatch_number) : ""));
}

Origins origins_in_thread(History& history, const Whereabouts& where, const std::optional<analysis::Value>& value,
                          const std::string& subject) {
  using analysis::Store;
  Tracker tracker(history, kFullEffort);
  if (!value) {
    follow_address(history, tracker, where, /*faults=*/false);
    return tracker.finish("the address");
  }
  const size_t dispatch = where.position.dispatch;
  const isa::Cursor cursor = tracker.lineage_of(dispatch).cursor_at(where.position.moment);
  const auto lane = static_cast<uint8_t>(where.focus.thread % history.player(dispatch)->beginning().wave_size);
  if (value->type.size > kMostBytes) tracker.note(fmt::format("Only the first {} bytes are followed.", kMostBytes));
  bool has_place = false;
  for (const analysis::Piece& part : value->part({.size = std::min(value->type.size, kMostBytes)}, 0).pieces) {
    const analysis::Piece piece = resolved(part);
    if (piece.store < Store::generic) continue;
    has_place = true;
    for_each_piece(Range::of(piece.address, piece.size), 4, 0, [&](Range word) {
      isa::Spot spot{piece.store == Store::generic ? isa::Space::global
                     : piece.store == Store::lds   ? isa::Space::lds
                     : piece.is_in_memory()        ? isa::Space::private_memory
                                                   : isa::Space::registers,
                     word.begin,
                     static_cast<uint8_t>(word.size()),
                     where.focus.workgroup,
                     where.focus.thread,
                     piece.store > Store::scalars,
                     lane};
      if (!piece.is_in_memory())
        spot.address = word.begin / 4 + (piece.store == Store::accumulators ? isa::kFirstAccumulator : 0);
      tracker.follow_within(dispatch, spot, cursor);
    });
  }
  if (!has_place)
    throw Error(fmt::format("{} is kept nowhere here; name a variable, a register or something in memory", subject));
  return tracker.finish(subject);
}

}  // namespace hsarr::engine
