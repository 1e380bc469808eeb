#include "emulator/observers/counters.h"

namespace hsarr::isa {

WaitCounts counts_of(const Instruction& wait) {
  const u32 bits = field(wait.bits, 0, 16);
  if (wait.name == "s_wait_idle") return {0, 0, 0};
  if (wait.name == "s_waitcnt_vmcnt") return {.vector_loads = bits};
  if (wait.name == "s_waitcnt_vscnt") return {.vector_stores = bits};
  if (wait.name == "s_waitcnt_lgkmcnt") return {.local = bits};
  if (wait.name != "s_waitcnt") return {};
  if (is_gfx11(wait.gpu)) return {.vector_loads = field(bits, 10, 6), .local = field(bits, 4, 6)};
  const unsigned vector = field(bits, 0, 4) | field(bits, 14, 2) << 4;
  if (is_rdna(wait.gpu)) return {.vector_loads = vector, .local = field(bits, 8, 6)};
  return {vector, vector, field(bits, 8, 4)};
}

bool counts_as_load(const Step& step) { return !is_rdna(step.in.gpu) || !step.flow.writes.empty() || step.in.to_lds; }
bool counts_as_store(const Step& step) {
  return !is_rdna(step.in.gpu) || (step.in.operation->has(kStores) && step.flow.writes.empty());
}

}  // namespace hsarr::isa
