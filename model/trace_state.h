#pragma once

// What exists at one point of a trace: memory, code, signals and queues. Feed it every event, in order.

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "format/trace_reader.h"
#include "hsa/code_object.h"
#include "hsa/packet.h"
#include "model/lifetimes.h"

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

// Of the allocations, without code.
struct MemoryUse {
  uint64_t buffers = 0;
  uint64_t host_bytes = 0;
  uint64_t device_bytes = 0;

  uint64_t bytes() const { return host_bytes + device_bytes; }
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
  const MemoryUse& memory_use() const { return memory_use_; }

  // Places an address for a person: in a buffer, in a freed one, or relative to the nearest.
  std::string describe(uint64_t address) const;

  const Kernel* kernel_at(uint64_t kernel_object) const;
  std::string kernel_name(uint64_t kernel_object) const;

  // The buffers that words of `bytes` point into, each once.
  std::vector<const Buffer*> buffers_named_in(ByteView bytes) const;

  // These are for signals, queues, executables and images.
  bool is_alive(ObjectKind kind, uint64_t handle) const;
  std::optional<uint64_t> destroying_event(ObjectKind kind, uint64_t handle) const;  // Until the handle is used again.

  bool has_signal(uint64_t handle) const { return is_alive(ObjectKind::signal, handle) && !is_doorbell(handle); }
  bool is_doorbell(uint64_t handle) const;  // Of a GPU's queue, with which it comes and goes.
  bool has_queue(uint64_t handle) const { return is_alive(ObjectKind::queue, handle); }
  uint64_t agent_of(uint64_t queue) const;  // 0 for a soft queue, or none.
  bool is_soft_queue(uint64_t handle) const { return has_queue(handle) && agent_of(handle) == 0; }

 private:
  struct Object {
    std::optional<uint64_t> destroyed;  // By this event.
    uint64_t agent = 0;                 // Of a GPU's queue, and of its doorbell.
    uint64_t doorbell = 0;
  };

  std::unordered_map<uint64_t, Object>& objects(ObjectKind kind) { return objects_[static_cast<size_t>(kind)]; }
  const Object* find_alive(ObjectKind kind, uint64_t handle) const;
  void begin(Event event, LifeEvent life);
  void end(LifeEvent life);
  void add(Buffer buffer);
  void release(uint64_t address);
  void count(const Buffer& buffer, int64_t change);
  void load(schema::Code::Reader code);

  TraceReader& trace_;
  uint64_t events_ = 0;
  uint64_t dispatches_ = 0;
  std::map<uint64_t, Buffer> buffers_;
  std::map<uint64_t, Buffer> freed_;
  MemoryUse memory_use_;
  std::array<std::unordered_map<uint64_t, Object>, static_cast<size_t>(ObjectKind::signal) + 1> objects_;  // By kind.
};

}  // namespace hsarr
