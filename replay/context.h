#pragma once

#include "format/trace_state.h"
#include "replay/lookout.h"
#include "replay/machine.h"

namespace hsarr::replay {

// What every part of a replay works with.
struct Context {
  Context(const Request& request, TraceReader& trace, const Survey& survey)
      : request(request), trace(trace), survey(survey) {}

  void note(const std::string& text) {
    if (result.notes.size() < 32 && std::ranges::count(result.notes, text) == 0) result.notes.push_back(text);
  }

  const Request& request;
  TraceReader& trace;
  const Survey& survey;

  Runtime runtime;
  Lookout lookout{request.connection, runtime};
  Machine machine{runtime};
  Handles handles;
  TraceState state{trace};  // Before the event that is being replayed.
  uint64_t time = 0;        // That event's.
  Result result;
  std::unordered_map<uint64_t, std::shared_ptr<const std::string>> kernel_names;  // By kernel object; a cache.
};

}  // namespace hsarr::replay
