#pragma once

// A trace as the steps that a reduction may keep or leave out. Every other event only serves them.

#include <functional>
#include <unordered_map>
#include <vector>

#include "model/trace_state.h"

namespace hsarr::analysis {

struct Footprint {
  std::vector<Range> reads, writes;
  bool exact = false;  // If not, any of these bytes may go untouched, and a kernel may reach others through pointers.
};

// What dispatches were seen to touch, by operation. Only the emulator can tell.
using Footprints = std::unordered_map<uint64_t, Footprint>;

struct Step {
  enum class Kind {
    dispatch,
    transfer,  // A copy, an image transfer, or a packet that is neither a dispatch nor a barrier.
    write,
    check,
    setup,  // The write that prepares a hostcall buffer. It stays for as long as the buffer does.
  };

  Kind kind{};
  uint64_t event = 0;
  uint64_t operation = 0;
  Footprint footprint;
  Range kernargs;
};

// Puts what a dispatch was seen to touch in place of the guess.
void refine(Step& step, const Footprints& seen);

// In trace order. A dispatch that `seen` lacks is taken to read and write whatever its arguments point to.
// Throws Error if the trace is damaged.
std::vector<Step> steps_of(TraceReader& trace, const Footprints& seen);

// The steps among some events, with every setup. Calls visit(event, state) before each event of the trace.
std::vector<Step> steps_among(TraceReader& trace, Range events,
                              const std::function<void(Event, const TraceState&)>& visit);

// All of a buffer, or the part of a code object that holds its variables.
Range changeable_part(const Buffer& buffer);

// Walks a trace, calling visit(event, number, step), where `step` is null for an event that is none.
template <typename Visit>
void walk_steps(TraceReader& trace, const std::vector<Step>& steps, Visit visit) {
  auto next = steps.begin();
  uint64_t number = 0;
  for (const Event event : trace.events()) {
    visit(event, number, next != steps.end() && next->event == number ? &*next++ : nullptr);
    ++number;
  }
}

}  // namespace hsarr::analysis
