#pragma once

// Puts what the checks inside kernels found into the terms of a trace.

#include "analysis/races/races.h"
#include "engine/checks/briefing.h"
#include "engine/checks/kernel_code.h"

namespace hsarr::engine {

// The emulator's records, with the repeats of later dispatches counted into the first.
class Flaws {
 public:
  void add(emulator::FlawRecord record);

  const std::vector<emulator::FlawRecord>& all() const { return all_; }
  // To the question about the bytes from this address on. Null if the dispatch did not touch them.
  const emulator::FlawRecord* answer(uint64_t operation, uint64_t address, bool writes) const;

 private:
  std::vector<emulator::FlawRecord> all_;
  std::map<std::tuple<isa::Flaw::Kind, std::vector<uint64_t>>, size_t> by_instructions_;
  std::map<std::tuple<uint64_t, uint64_t, bool>, emulator::FlawRecord> answers_;
};

// Each of these adds to the findings or the hints of `result`.
void explain_flaws(const replay::Request& request, const Flaws& flaws, replay::Result& result);
void explain_stale_pointers(const replay::Request& request, const std::vector<StalePointer>& pointers,
                            const Flaws& answers, replay::Result& result);
void explain_races(const replay::Request& request, std::vector<analysis::Race> races, const Flaws& answers,
                   replay::Result& result);
// Gives the findings of --watch their threads and lines.
void explain_writes(const replay::Request& request, const Flaws& answers, replay::Result& result);

}  // namespace hsarr::engine
