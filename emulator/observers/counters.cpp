#include "emulator/observers/counters.h"

namespace hsarr::isa {
namespace {

constexpr WaitCounts kAllFinished{0, 0, 0, true, 0};

WaitCounts gfx12_counts(std::string_view name, u32 bits) {
  if (name == "s_wait_loadcnt") return {.vector_loads = bits};
  if (name == "s_wait_storecnt") return {.vector_stores = bits};
  if (name == "s_wait_dscnt") return {.local = bits};
  if (name == "s_wait_kmcnt") return {.ends_scalar_loads = bits == 0};
  if (name == "s_wait_samplecnt") return {.samples = bits};
  if (name == "s_wait_loadcnt_dscnt") return {.vector_loads = field(bits, 8, 6), .local = field(bits, 0, 6)};
  if (name == "s_wait_storecnt_dscnt") return {.vector_stores = field(bits, 8, 6), .local = field(bits, 0, 6)};
  return name == "s_waitcnt" ? kAllFinished : WaitCounts{};
}

WaitCounts earlier_counts(const Instruction& wait, u32 bits) {
  if (wait.name == "s_waitcnt_vmcnt") return {.vector_loads = bits};
  if (wait.name == "s_waitcnt_vscnt") return {.vector_stores = bits};
  if (wait.name == "s_waitcnt_lgkmcnt") return {.local = bits};
  if (wait.name != "s_waitcnt") return {};
  if (is_since_gfx11(wait.gpu)) return {.vector_loads = field(bits, 10, 6), .local = field(bits, 4, 6)};
  const unsigned vector = field(bits, 0, 4) | field(bits, 14, 2) << 4;
  if (is_rdna(wait.gpu)) return {.vector_loads = vector, .local = field(bits, 8, 6)};
  return {vector, vector, field(bits, 8, 4)};
}

}  // namespace

WaitCounts counts_of(const Instruction& wait) {
  const u32 bits = field(wait.bits, 0, 16);
  if (wait.name == "s_wait_idle") return kAllFinished;
  if (is_gfx12(wait.gpu)) return gfx12_counts(wait.name, bits);
  WaitCounts counts = earlier_counts(wait, bits);
  counts.ends_scalar_loads = counts.local == 0U;
  return counts;
}

bool counts_as_load(const Step& step) {
  return !is_rdna(step.in.gpu) || !step.flow.writes.empty() || step.in.to_lds || step.in.name == "global_inv";
}

bool counts_as_store(const Step& step) {
  return !is_rdna(step.in.gpu) || (step.in.operation->has(kStores) && step.flow.writes.empty()) ||
         step.in.name.starts_with("global_wb");
}

bool counts_as_sample(const Step& step) {
  return is_gfx12(step.in.gpu) && step.in.format == Format::mimg && step.in.sources[2];
}

}  // namespace hsarr::isa
