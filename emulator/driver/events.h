#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "emulator/driver/kfd.h"
#include "emulator/driver/storage.h"
#include "emulator/queues/queue.h"

namespace hsarr::emulator {

// The driver's events, which wake threads that sleep on a signal. Any thread may call any function.
class Events final : public Interrupts {
 public:
  // A signal event has a mailbox in this page, to which the GPU writes before it interrupts.
  void set_mailboxes(std::shared_ptr<Storage> page);

  void create(kfd_ioctl_create_event_args& args);
  void destroy(uint32_t event_id);
  void set(uint32_t event_id);
  void reset(uint32_t event_id);
  void wait(kfd_ioctl_wait_events_args& args);

  void signal_event(uint32_t event_id) override;
  void check_mailboxes(std::optional<uint32_t> event_id) override;
  void memory_fault(unsigned gpu, uint64_t page, bool read_only) override;

 private:
  static constexpr uint64_t kFirstAge = 1;

  struct Event;

  // One event of one call to wait.
  struct Watch {
    Event* event = nullptr;  // Null once it has been destroyed.
    std::condition_variable* sleeper = nullptr;
    bool fired = false;
  };

  struct Event {
    uint32_t type = 0;
    bool auto_reset = false;
    bool signaled = false;
    uint64_t age = kFirstAge;  // Counts its firings, so that a waiter can tell whether it has missed one.
    // For waiters that keep no age. ROCr's queues share an event, and with the driver's one latch a thread can take
    // another's wake-up, so that hsa_queue_destroy hangs. Waking too often does no harm, since ROCr looks again.
    std::map<std::thread::id, __u64> age_seen_by;
    kfd_hsa_memory_exception_data fault{};
    std::vector<Watch*> watches;
  };

  Event& event(uint32_t event_id);
  static void fire(Event& event);
  static __u64& age_seen(Event& event, kfd_event_data& data);
  bool empty_mailbox(uint32_t event_id);

  std::mutex mutex_;
  std::map<uint32_t, Event> events_;
  uint32_t lowest_free_ = 1;  // No signal event below this is free. The driver keeps event 0 for itself.
  std::shared_ptr<Storage> mailboxes_;
};

}  // namespace hsarr::emulator
