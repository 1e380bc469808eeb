#pragma once

// All that changed memory in a replay, in the order in which it did: dispatches, copies, the host and allocations.

#include "model/order/work_model.h"
#include "model/supply.h"
#include "model/trace_state.h"

namespace hsarr::engine {

struct Writer {
  enum class Kind : uint8_t { dispatch, copy, fill, host, snapshot, image_call, new_vram, new_host_memory, code };

  Kind kind{};
  uint64_t event = 0;
  uint64_t operation = 0;
  Range span;     // Around all that it writes. A dispatch has none.
  Bytes encoded;  // The event of a copy, a fill or a write.
};

class Writers {
 public:
  Writers(TraceReader& trace, const std::vector<Supply>& supplies);

  void apply(Event event, const TraceState& before);

  const std::vector<Writer>& all() const { return all_; }
  // These are places in that list.
  size_t start_of(uint64_t operation) const;
  size_t end_of(uint64_t operation) const;  // As the recording saw it.
  size_t before_event(uint64_t event) const;

  // What one that is no dispatch does to some bytes.
  struct Effect {
    Range bytes;  // The first run of those that it writes.
    uint64_t source = 0;
    Bytes value;  // If the trace has it.
  };
  std::optional<Effect> effect(const Writer& writer, Range range) const;

 private:
  void add(Writer writer);
  void add_write(Event event, const TraceState& before);
  void add_image_call(Event event, const TraceState& before);
  std::optional<Effect> effect_of_write(schema::Write::Reader write, Range range) const;

  TraceReader& trace_;
  std::multimap<uint64_t, Range> supplies_;  // By event.
  WorkModel model_;
  std::vector<Writer> all_;
  std::vector<uint64_t> times_;  // The event at which each took effect.
  std::unordered_map<uint64_t, Writer> waiting_;
  std::unordered_map<uint64_t, size_t> starts_, ends_;
  RangeSet pixels_;
  uint64_t events_ = 0;
  bool has_snapshot_ = false;
};

}  // namespace hsarr::engine
