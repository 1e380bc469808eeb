#pragma once

// A trace over time: what threads called, what queues ran, and how much memory was held.
//
// A trace knows when an operation was submitted and by when it had finished, not when the GPU ran it. Operations that
// were found finished together share out the time in their order. Times are microseconds since the recording began,
// or that of a job's first rank.

#include <optional>
#include <string>
#include <vector>

#include "model/open_job.h"
#include "model/trace_state.h"

namespace hsarr::analysis {

struct Track {
  enum class Kind { thread, queue, copies };

  Kind kind{};
  uint32_t number = 0;

  std::string name() const;
  auto operator<=>(const Track&) const = default;
};

struct Span {
  enum class Kind { call, dispatch, barrier, copy };

  struct Cause {
    Track track;
    double time = 0;  // Within the span whose completion signal this one waited for.
  };

  Kind kind{};
  Track track;
  std::string name;
  double begin = 0;
  double end = 0;
  uint64_t event = 0;
  std::optional<uint64_t> dispatch;
  std::string kernel;  // A dispatch's, whole.
  bool finished = true;
  std::vector<Cause> causes;
};

class TimelineSink {
 public:
  virtual ~TimelineSink() = default;

  virtual void begin(std::optional<uint32_t> rank) = 0;  // What follows is of one trace.
  virtual void span(const Span& span) = 0;               // Those of one track come in order of their ends.
  virtual void memory(double time, const MemoryUse& use) = 0;
  virtual void failure(double time, const std::string& what) = 0;
};

void trace_timeline(const Members& members, TimelineSink& sink);

}  // namespace hsarr::analysis
