#pragma once

#include "emulator/queues/queue.h"

namespace hsarr::emulator {

// A copy engine. Its indices and its doorbell count bytes, and never wrap.
class SdmaQueue final : public Queue {
 public:
  SdmaQueue(Gpu& gpu, const Ring& ring) : Queue(gpu, ring) { *ring.doorbell = 0; }

 private:
  Step advance() override;
  // The runtime hears nothing of a copy engine that has stopped, unless the cause was a page fault.
  void raise(QueueError /*error*/) override {}

  // Each gives the length of the command in 32-bit words, or 0 if it has to wait.
  unsigned execute();
  unsigned copy_linear();
  unsigned copy_rectangle();
  unsigned fill();
  unsigned poll();

  // Fields of the command at the read index.
  uint32_t word(unsigned index) const;
  uint32_t field(unsigned index, unsigned shift, unsigned width) const;
  uint64_t quad(unsigned index) const { return word(index) | uint64_t{word(index + 1)} << 32; }

  uint64_t read_index_ = 0;
};

}  // namespace hsarr::emulator
