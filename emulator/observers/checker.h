#pragma once

// Runs the checks that were asked for, on each dispatch of a process. One thread at a time may use it.

#include "emulator/observers/facts.h"
#include "emulator/observers/flaw.h"

namespace hsarr::isa {

class Checker {
 public:
  explicit Checker(const CheckRequest& request);  // Which must outlive it.
  ~Checker();

  // Adds observers to the launch, which must not run after end().
  void start(uint64_t correlation, Launch& launch, const AddressSpace& memory);
  void let_wait(uint64_t correlation);  // The dispatch has come to wait for something outside it.

  // What has been found since the last call. end() may add flaws in what the dispatch left to later copies.
  std::vector<Flaw> take_flaws(uint64_t correlation);
  std::vector<Flaw> end(uint64_t correlation);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hsarr::isa
