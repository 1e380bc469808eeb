#pragma once

// Puts a place that the emulator reports into a person's terms: an instruction and a source line.

#include "analysis/decode/disassembly.h"
#include "analysis/decode/operation_facts.h"
#include "emulator/report.h"
#include "replay/request.h"

namespace hsarr::engine {

// The code that a replay's dispatches ran: the trace's, or else its replacement.
class KernelCode {
 public:
  // It notes in `result` if instructions cannot be disassembled.
  KernelCode(const replay::Request& request, replay::Result& result) : request_(request), result_(result) {}

  // `facts` are those of the dispatch that `work` is.
  Site site_of(const analysis::OperationFacts& facts, emulator::Work work, const isa::Place& place);
  // The compiler gives a loop's own bookkeeping no line. An instruction soon after will do to name the loop.
  Site site_in_loop(const analysis::OperationFacts& facts, const emulator::Work& work, const isa::Place& place);

 private:
  const analysis::Disassembler* code_of(const analysis::OperationFacts& facts, const emulator::Work& work);
  Bytes replacement_for(const analysis::OperationFacts& facts) const;

  const replay::Request& request_;
  replay::Result& result_;
  // By the event that loaded the recorded code, and where the code that ran was loaded.
  std::map<std::pair<uint64_t, uint64_t>, std::optional<analysis::Disassembler>> loaded_;
};

std::string thread_text(const Site& site);  // "workgroup 2, thread 188 (lane 60)"
std::string code_text(const Site& site);    // "`s_trap 2` at offset 0x40 of the kernel (audit.hip:24)"
std::string site_text(const Site& site);    // "in workgroup 2, ..., by `s_trap 2` ..."

}  // namespace hsarr::engine
