#pragma once

// What exists at one point of a trace: memory, code, signals and queues. Feed it every event, in order.

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "format/code_object.h"
#include "format/packet.h"
#include "format/trace_reader.h"

namespace hsarr {

// An allocation, or the block of a loaded code object.
struct Buffer {
  Range range;
  schema::Allocation::Kind kind{};
  uint64_t created = 0;  // The event's number.
  std::optional<uint64_t> freed;
  uint64_t executable = 0;
  std::shared_ptr<const CodeObject> code;  // Null for plain memory, and for code that does not parse.

  std::string describe() const;  // "the 4096-byte device buffer at 0x..."
};

class TraceState {
 public:
  explicit TraceState(TraceReader& trace) : trace_(trace) {}

  void apply(Event event);

  // Counts of what has been applied, which are also the numbers of the next event and the next dispatch.
  uint64_t events() const { return events_; }
  uint64_t dispatches() const { return dispatches_; }

  // Whether the event is a kernel dispatch on a GPU's queue, and so has a dispatch number.
  bool is_dispatch(Event event) const;

  const std::map<uint64_t, Buffer>& buffers() const { return buffers_; }
  const Buffer* buffer_at(uint64_t address) const { return find_containing(buffers_, address); }
  const Buffer* freed_buffer_at(uint64_t address) const;  // The last one that was there.

  // Places an address for a person: in a buffer, in a freed one, or relative to the nearest.
  std::string describe(uint64_t address) const;

  const Kernel* kernel_at(uint64_t kernel_object) const;
  std::string kernel_name(uint64_t kernel_object) const;

  // The buffers that words of `bytes` point into, each once.
  std::vector<const Buffer*> buffers_named_in(ByteView bytes) const;

  bool has_signal(uint64_t handle) const { return signals_.contains(handle); }
  bool has_queue(uint64_t handle) const { return queue_agents_.contains(handle); }
  bool is_soft_queue(uint64_t handle) const;

 private:
  void add(Buffer buffer);
  void release(uint64_t address);
  void load(schema::Code::Reader code);

  TraceReader& trace_;
  uint64_t events_ = 0;
  uint64_t dispatches_ = 0;
  std::map<uint64_t, Buffer> buffers_;
  std::map<uint64_t, Buffer> freed_;
  std::unordered_set<uint64_t> signals_;
  std::unordered_map<uint64_t, uint64_t> queue_agents_;
};

}  // namespace hsarr
