#pragma once

#include <deque>
#include <set>

#include "replay/device_heap.h"
#include "replay/device_printf.h"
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
  void advance_to(Event event);  // Call before each event.
  void saw_allocation(Event event);

  // Waves take other turns than in the recording, so the trace may free memory that one still uses. Between these
  // two calls, every malloc is answered at once, until a kernel has freed that memory too.
  bool begin_release(Event free);
  void end_release();
  bool fell_out_of_step() const { return out_of_step_; }  // No kernel did.

  // The trace of a replay has none. There, an answer is what is allocated while a kernel waits for one.
  bool lacks_listener() const { return !buffers_.empty() && !has_listener_; }

  // Answers what it can. False if a kernel waits for memory that the trace has yet to allocate.
  bool serve();

 private:
  using Slot = std::array<uint64_t, 8>;  // One lane's part of a call.
  using Payload = std::array<Slot, 64>;

  struct Request {
    uint64_t header = 0;  // Addresses.
    uint64_t payload = 0;
    uint64_t lanes = 0;  // Those not yet answered.
  };

  template <typename T>
  T* at(uint64_t address);
  void collect(uint64_t buffer);
  bool answer(Request& request);
  void print(Slot& slot);
  bool allocate(Slot& slot);
  bool is_listener(uint32_t thread) { return is_doorbell(last_awaited_[thread]); }

  Context& context_;
  Memory& memory_;
  std::set<uint64_t> buffers_;
  std::set<uint64_t> doorbells_;
  std::map<uint32_t, uint64_t> last_awaited_;
  std::deque<Request> requests_;
  DevicePrintf printf_;
  DeviceHeap heap_{context_};
  uint64_t releasing_ = 0;
  bool out_of_step_ = false;
  bool has_listener_ = false;
};

}  // namespace hsarr::replay
