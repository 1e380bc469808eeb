#pragma once

#include "model/progress.h"
#include "model/trace_state.h"
#include "replay/request.h"
#include "replay/runtime/stand_ins.h"
#include "replay/runtime/survey.h"

namespace hsarr::replay {

// A trace that is replayed alone is a job of one.
inline Membership membership_of(const Request& request, const Survey& survey) {
  if (request.job) return *request.job;
  const Job alone({survey.rank});
  return alone.membership(alone.ranks().front());
}

// Where a replay stands in its trace, and what it has found so far. It needs no runtime.
struct Playback {
  Playback(const Request& request, TraceReader& trace, const Survey& survey)
      : request(request), trace(trace), survey(survey) {}

  bool leaves_out_event() const { return request.left_out.overlaps(Range::of(state.events(), 1)); }

  void note(const std::string& text) {
    if (result.notes.size() < 32 && std::ranges::count(result.notes, text) == 0) result.notes.push_back(text);
  }

  const Request& request;
  TraceReader& trace;
  const Survey& survey;
  const Membership job = membership_of(request, survey);

  TraceState state{trace};  // Before the event that is being replayed.
  Progress progress;        // Of the recording, with that event.
  uint64_t time = 0;        // That event's.
  StandIns stand_ins;
  Result result;
};

}  // namespace hsarr::replay
