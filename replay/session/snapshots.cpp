// Saving a session, and restoring one in another process.
//
// The runtime's objects cannot be copied, so a restore makes them again, from the events that made them and with no
// work run. That also gives blocks of VRAM their history. A snapshot holds what work has changed: memory, the values of
// signals, and what has been found so far.

#include <unistd.h>

#include "base/wire.h"
#include "hsa/hip.h"
#include "hsarr/error.h"
#include "model/lifetimes.h"
#include "replay/session/session.h"

namespace hsarr::replay {
namespace {

struct SessionState {
  Session& session;
  std::map<uint64_t, int64_t> signal_values;
};
HSARR_FIELDS(SessionState, session, signal_values);

Piece piece_of(Range range, Bytes bytes) { return {range, all_zero(bytes) ? Bytes() : std::move(bytes)}; }

bool shapes_objects(Event event) {
  const Function* function = function_of(event);
  const bool finds_handles = function && function->action == Action::lookup;
  return finds_handles || (life_event_of(event) && !event.isNote() && !event.isHostcallBuffer());
}

}  // namespace

void Session::send_memory(Range range) {
  for_each_piece(range, kMiB, 0, [&](Range piece) { engine_.send(piece_of(piece, memory_.read(piece))); });
}

// Whether all state is where a snapshot finds it.
bool Session::is_at_rest() {
  // That kernel sets counters in the GPU, for the cooperative launch that follows it.
  const bool has_set_wave_sync = last_kernel_ && last_kernel_->starts_with(kHipWaveSyncKernel);
  return scheduler_.lanes().empty() && turns_.is_settled() && hostcalls_.is_settled() && !has_set_wave_sync &&
         !calls_.has_unmapped_memory() && memory_.is_all_in_reach() && !shared_pages_.are_in_use();
}

std::optional<Saved> Session::save() {
  if (!context_.request.code_object.empty()) throw Error("a replay with --code-object cannot be saved");
  for (step_to(0); !is_at_rest(); step_to(0)) {
    if (!arrive()) return std::nullopt;
    pass();
  }
  send_plain_memory();
  const std::unordered_map<Live, uint64_t> recorded_handles = context_.handles.recorded_by_embedded();
  for (const Range allocation : memory_.allocations()) {
    for_each_piece(allocation, kMiB, 0, [&](Range range) {
      Piece piece = piece_of(range, memory_.read(range));
      // A kernel may have stored a handle, and the next process has others.
      for (size_t at = -range.begin % sizeof(Live); at + sizeof(Live) <= piece.bytes.size(); at += sizeof(Live)) {
        const auto found = recorded_handles.find(value_at<Live>(piece.bytes, at));
        if (found != recorded_handles.end()) copy_bytes(bytes_of(found->second), &piece.bytes[at]);
      }
      engine_.send(std::move(piece));
    });
  }
  scheduler_.reseed();
  return Saved{position(), encode(SessionState{*this, signals_.values()})};
}

void Session::send_plain_memory() {
  const File& file = memory_.plain();
  for (off_t begin = 0, end = 0; (begin = lseek(file.descriptor(), end, SEEK_DATA)) >= 0;) {
    end = lseek(file.descriptor(), begin, SEEK_HOLE);
    for_each_piece(Range::of(begin, end - begin), kMiB, 0, [&](Range range) {
      Bytes bytes(range.size());
      file.read_at(range.begin, bytes);
      engine_.send(Piece{range, std::move(bytes), true});
    });
  }
}

void Session::restore(Saved saved) {
  while (has_event() && context_.state.events() < saved.position.event) {
    follow_in_model([&](Event event) {
      context_.progress.apply(event);
      shares_.advance_to(event);
      if (shapes_objects(event)) replay(event);
    });
  }
  has_arrived_ = true;
  if (has_event()) shares_.advance_to(event());
  is_stopped_ = has_event() && stops_here();
  SessionState state{*this};
  decode(std::move(saved.state), state);
  for (const auto& [recorded, value] : state.signal_values) signals_.find(recorded)->store(value);
  scheduler_.reseed();
}

// Only pages that differ are written, which leaves code as the loader made it.
void Session::restore(const Piece& piece) {
  if (piece.is_plain) return memory_.plain().write_at(piece.range.begin, piece.bytes);
  const Bytes now = memory_.read_live(piece.range), then = piece.bytes.empty() ? Bytes(now.size()) : piece.bytes;
  const auto part_of = [&](const Bytes& bytes, Range part) {
    return ByteView(bytes).subspan(part.begin - piece.range.begin, part.size());
  };
  RangeSet changed;
  for_each_piece(piece.range, kPageSize, 0, [&](Range page) {
    bool has_handle = false;
    context_.handles.find_embedded(page.begin, part_of(then, page), [&](size_t, Live) { has_handle = true; });
    if (has_handle || !std::ranges::equal(part_of(now, page), part_of(then, page))) changed.add(page);
  });
  for (const Range run : changed.within()) memory_.write(run.begin, part_of(then, run));
}

}  // namespace hsarr::replay
