#pragma once

#include <cstdint>
#include <ctime>
#include <utility>

#include "base/motion.h"
#include "emulator/observers/checker.h"
#include "emulator/playback/taping.h"
#include "emulator/queues/page_table.h"
#include "emulator/queues/reporter.h"
#include "emulator/settings.h"

namespace hsarr::emulator {

// What a GPU can tell the driver.
class Interrupts {
 public:
  virtual ~Interrupts() = default;
  virtual void signal_event(uint32_t event_id) = 0;
  // A kernel or a copy engine has written to the mailbox of some event: this one, if it says which.
  virtual void check_mailboxes(std::optional<uint32_t> event_id) = 0;
  virtual void memory_fault(unsigned gpu, uint64_t page, bool read_only) = 0;
};

struct Gpu {
  unsigned index = 0;
  const Target& target;
  const Settings& settings;
  Interrupts& interrupts;
  const Reporter& reporter;
  isa::Checker& checker;
  isa::TapeDeck& deck;
  PageTable memory;
  bool halted = false;  // After a memory fault the driver never runs the process's queues again.
};

// The one clock of the GPUs and of the driver, in nanoseconds.
inline uint64_t timestamp() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

struct Ring {
  uint64_t address = 0;
  uint64_t size = 0;  // In bytes; a power of two.
  uint64_t read_index_address = 0;
  uint64_t* doorbell = nullptr;
  uint32_t doorbell_id = 0;
};

// The queue errors of the command processor, by the bit that it sets in queue_inactive_signal.
enum class QueueError : uint32_t {
  dimensions = 1U << 1,
  group_segment = 1U << 2,
  code = 1U << 3,
  packet_format = 1U << 5,
  workgroup_size = 1U << 6,
  vendor_packet = 1U << 8,
  aperture = 1U << 29,
  illegal_instruction = 1U << 30,
  trap = 1U << 31,
};

// Thrown by a queue that cannot carry out a packet.
struct MalformedPacket {
  QueueError error;
  const char* field;
  uint64_t value;
};

// Which dispatches stand still once they have come to rest.
enum class Hold : uint8_t { none, polling, all };

class Queue {
 public:
  enum class Step {
    idle,  // Nothing to do until someone else writes to memory.
    advanced,
  };

  Queue(Gpu& gpu, const Ring& ring) : gpu_(gpu), ring_(ring) {}
  virtual ~Queue() = default;

  // Carries out one packet, or runs a kernel for a few milliseconds.
  Step step(Hold hold);
  // Whether its latest packets were many, with nobody waiting for any of them.
  virtual bool is_streaming() const { return false; }
  void suspend(bool suspended) { suspended_ = suspended; }

  // For the monitor, after an idle step.
  virtual std::optional<isa::Rest> rest() const { return std::nullopt; }  // Nothing if it has no work.
  virtual bool waits_for_runtime() const { return suspended_ || stopped_ || gpu_.halted; }
  virtual void look_again(bool /*insist*/) {}
  virtual void describe() const {}
  bool take_movement() { return std::exchange(has_moved_, false); }
  std::optional<uint64_t> faulted_page() const { return faulted_page_; }

 protected:
  virtual Step advance() = 0;
  virtual bool is_held(Hold /*hold*/) const { return false; }
  // Tells the runtime that the queue has stopped.
  virtual void raise(QueueError error) = 0;
  virtual Work work() const { return {.gpu = gpu_.index}; }

  // Reports it, tells the driver or the runtime, and halts.
  void stop(StopRecord record, QueueError error);

  Gpu& gpu_;
  const Ring ring_;
  bool has_moved_ = false;  // It may have changed memory.

 private:
  bool suspended_ = false;
  bool stopped_ = false;
  std::optional<uint64_t> faulted_page_;
};

}  // namespace hsarr::emulator
