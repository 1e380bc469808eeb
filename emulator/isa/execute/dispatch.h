#pragma once

// All that the queues know of the instruction set: give it a launch and the GPU's memory, and it runs the kernel.

#include "emulator/isa/launch.h"

namespace hsarr::isa {

// One kernel launch in progress. One thread at a time may use it.
class Dispatch {
 public:
  enum class State {
    running,
    waiting,  // Every wave only polls memory: the caller may sleep briefly before it goes on.
    finished,
    stopped,
  };

  Dispatch(const Launch& launch, const AddressSpace& memory);
  ~Dispatch();

  // Runs for a few milliseconds at most, so that other queues and changes to the page table get their turn.
  State run();

  // What the waves have come to since the last look_again(). run() returns at the round that shows it.
  const std::optional<Rest>& rest() const;
  // Call when memory may have changed. Polling waves that would see no change stay at rest, unless `insist` is set.
  void look_again(bool insist);
  // Whether anything was stored since the last call.
  bool take_stores();

  const Stop& stop() const;
  std::vector<WaveState> waves() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hsarr::isa
