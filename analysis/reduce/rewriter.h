#pragma once

// Writes a trace that holds some of another's steps, and only the objects and the ordering that those need.
//
// Hand it every event, in order. An object's events are held back until something that is written refers to it. An
// operation that is left out stays as a hollow one while kept work may be ordered through it.

#include <deque>
#include <set>

#include "analysis/reduce/order_filter.h"
#include "analysis/reduce/steps.h"
#include "format/trace_writer.h"
#include "model/hostcall_listeners.h"
#include "model/idle_sightings.h"
#include "model/object_histories.h"

namespace hsarr::analysis {

using Grid = std::array<uint32_t, 3>;  // In work-items.

class Rewriter {
 public:
  enum class Pruning { on, off };  // When off, only steps are left out.

  Rewriter(TraceReader& from, const std::filesystem::path& path, Pruning pruning = Pruning::on)
      : Rewriter(from, path, pruning, idle_sightings(from)) {}
  Rewriter(TraceReader& from, const std::filesystem::path& path, Pruning pruning, std::unordered_set<uint64_t> idle);

  void keep(Event event, const Footprint& footprint = {},
            std::optional<Grid> grid = {});  // A dispatch's, if it changes.
  // Writes what the kept steps need of the event, whose `step` may be null.
  void offer(Event event, const Step* step);
  // The same for an event whose work is over before any kept step begins.
  void skip(Event event, const Step* step);

  // Steps of the caller's own.
  void add_snapshot();
  void add_write(uint64_t address, ByteView bytes, schema::Write::Writer writer, ByteView mask = {});
  void add_checkpoint(uint64_t address, ByteView bytes, uint64_t operation);
  void add_exit();

  void finish();

 private:
  struct Queue {
    std::deque<uint64_t> unfinished;  // Written operations. Those of queue 0 are copies.
    uint64_t next_index = 0;
    Packet left_out;  // The barrier bit and fences that the next packet inherits.
  };

  bool follow_object(Event event, const Step* step);
  void offer_ordering(Event event);
  void submit(Event event, bool kept, std::optional<Grid> grid = {});
  void wait(Event event);
  void report_finished();
  void write_finished(const std::vector<uint64_t>& through, const std::vector<uint64_t>& only);
  void write_open_waits();
  void advance(Event event);

  void need(const ObjectHistories::Pointer& object);
  void need_memory(Range range);
  void need_shared(schema::Sharing::Reader sharing);
  void need_signal(uint64_t handle);
  void need_all_named_in(ByteView bytes, size_t step);

  template <typename Edit>
  void write(Event event, Edit edit);
  void write(Event event);
  template <typename Fill>
  void add(Fill fill);

  TraceReader& from_;
  TraceWriter writer_;
  Pruning pruning_;
  std::unordered_set<uint64_t> idle_sightings_;
  ObjectHistories objects_;
  HostcallListeners listeners_{from_};
  WorkModel model_{Evidence::all};
  OrderFilter order_{model_};

  uint64_t events_ = 0;
  uint64_t time_ = 0;
  std::map<uint64_t, Queue> queues_;
  std::unordered_map<uint64_t, uint64_t> queue_of_;  // Of each written operation that is unfinished.
  std::unordered_set<uint64_t> stale_signals_;       // Changed by events that were left out.
  std::set<uint32_t> threads_in_call_;               // Whose written wait or image transfer has yet to return.

  std::map<uint32_t, ObjectHistory> open_waits_;  // Left out, unless they never return.
};

}  // namespace hsarr::analysis
