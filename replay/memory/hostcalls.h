#pragma once

#include <deque>
#include <set>

#include "hsa/device_printf.h"
#include "hsa/hostcall.h"
#include "model/hostcall_listeners.h"
#include "replay/memory/device_heap.h"
#include "replay/memory/rebuilt_memory.h"

namespace hsarr::replay {

// Plays HIP's listener thread, which answers the calls of running kernels: printf, assert and malloc.
class Hostcalls {
 public:
  Hostcalls(Context& context, RebuiltMemory& memory, const HostcallListeners& listeners)
      : context_(context), memory_(memory), listeners_(listeners) {}

  void add_buffer(uint64_t address);
  void forget(Range allocation);

  void advance_to(Event event);  // Call before each event.
  void saw_allocation(Event event);

  // Waves take other turns than in the recording, so the trace may free memory that one still uses. Between these
  // two calls, every malloc is answered at once, until a kernel has freed that memory too.
  bool begin_release(Event free);
  void end_release();
  bool fell_out_of_step() const { return out_of_step_; }  // No kernel freed it.

  // The trace of a replay has no listener. There, an answer is what is allocated while a kernel waits for one.
  bool lacks_listener() const { return !buffers_.empty() && !has_listener_; }

  // Answers what it can. False if a kernel waits for memory that the trace has yet to allocate.
  bool serve();

  bool is_settled() const { return requests_.empty() && !heap_.has_stand_ins(); }
  void serialize(auto& archive) { archive(buffers_, heap_, out_of_step_, has_listener_); }  // While it is.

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
  void print(hostcall::Slot& slot);
  bool allocate(hostcall::Slot& slot);

  Context& context_;
  RebuiltMemory& memory_;
  const HostcallListeners& listeners_;
  std::set<uint64_t> buffers_;
  std::deque<Request> requests_;
  DevicePrintf printf_;
  DeviceHeap heap_{context_};
  uint64_t releasing_ = 0;
  bool out_of_step_ = false;
  bool has_listener_ = false;
};

}  // namespace hsarr::replay
