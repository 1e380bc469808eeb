#pragma once

#include <deque>
#include <set>

#include "replay/memory.h"

namespace hsarr::replay {

// Plays HIP's listener thread, which answers the calls of running kernels: printf, assert and malloc.
class Hostcalls {
 public:
  Hostcalls(Context& context, Memory& memory) : context_(context), memory_(memory) {}

  void add_buffer(uint64_t address);
  void forget(Range allocation);

  // The listener is the thread that waits on a buffer's doorbell. What it allocates is an answer to a kernel.
  bool is_doorbell(uint64_t signal) const { return doorbells_.contains(signal); }
  void saw_wait(uint32_t thread, uint64_t signal);
  void saw_allocation(uint32_t thread, Range range);

  // The trace of a replay has none. There, an answer is what is allocated while a kernel waits for one.
  bool lacks_listener() const { return !buffers_.empty() && !has_listener_; }

  // Answers what it can. False if a kernel waits for memory that the trace has yet to allocate.
  bool serve();

 private:
  struct Request {
    uint64_t header = 0;  // Addresses.
    uint64_t payload = 0;
    uint64_t lanes = 0;  // Those not yet answered.
  };

  template <typename T>
  T* at(uint64_t address);
  void collect(uint64_t buffer);
  bool answer(Request& request);
  void print(uint64_t* slot);
  bool allocate(uint64_t* slot);

  Context& context_;
  Memory& memory_;
  std::set<uint64_t> buffers_;
  std::set<uint64_t> doorbells_;
  std::map<uint32_t, uint64_t> last_awaited_;
  std::deque<Request> requests_;
  std::deque<Range> allocations_;
  std::map<uint64_t, Bytes> messages_;
  uint64_t next_message_ = 0;
  bool has_listener_ = false;
};

}  // namespace hsarr::replay
