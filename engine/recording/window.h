#pragma once

// `record --window`: the recorder's side of a flight recorder.
//
// Beside the trace grows its successor, under a temporary name: the events that made the live objects, a snapshot, and
// a copy of all that the trace has got since. When the program is about to take the next snapshot, the successor
// replaces the trace and a new one starts. The program writes a snapshot into the successor's journal and everything
// else into the trace's, so the trace is whole at every moment, and holds no snapshot but the one that opens it.

#include <memory>

#include "format/live_trace.h"
#include "model/object_histories.h"

namespace hsarr::engine {

class Window {
 public:
  Window(std::unique_ptr<LiveTrace>& trace, bool sync);
  Window(const Window&) = delete;
  ~Window() { trace_->on_record = {}; }

  void drain();

  // The program starts or ends a snapshot. Returns the file that it is to write to now, or null if recording must stop.
  const File* switch_journal();

 private:
  void follow(const JournalRecord& record);
  void start_successor();

  std::unique_ptr<LiveTrace>& trace_;
  std::unique_ptr<LiveTrace> successor_;
  bool sync_;
  bool in_snapshot_ = false;
  ObjectHistories objects_;
};

}  // namespace hsarr::engine
