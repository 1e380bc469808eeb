#include "emulator/isa/execute/inexact.h"

#include <xmmintrin.h>

#include "emulator/isa/execute/kernel.h"
#include "emulator/isa/noise.h"

namespace hsarr::isa {
namespace {

constexpr unsigned kMostResultRegisters = 32;  // Of a matrix.

void execute_rounding(unsigned host_mode, const Instruction& step, Gang& gang) {
  struct Restorer {
    ~Restorer() { _MM_SET_ROUNDING_MODE(_MM_ROUND_NEAREST); }
  } const restorer;
  _MM_SET_ROUNDING_MODE(host_mode);
  step.operation->execute(step, gang);
  gang.drop_shorthand();
}

f64 value_in_lane(const Operand& result, const u32* lane) {
  if (result.type == Type::f64) return load_lane<f64>(lane);
  return result.type == Type::f16 ? from_half(*lane >> result.first_bit) : load_lane<f32>(lane);
}

// Overflow and underflow must give infinity and zero, as they do when rounding to nearest.
bool takes_lower(f64 lower, f64 upper, u64 seed) {
  if (std::isinf(upper) || upper == 0) return false;
  return std::isinf(lower) || lower == 0 || Noise(seed, to_bits(lower)).next() % 2 == 0;
}

}  // namespace

std::optional<Inexact::Cause> cause_of_doubt(const Instruction& step) {
  if (!step.can_run() || !step.operation->has(kApproximate | kStores)) return std::nullopt;
  if (step.operation->has(kApproximate)) return Inexact::Cause::approximation;
  if (step.operation->has(kMaySumFloats)) return Inexact::Cause::order_of_sums;
  const bool returns = step.returns || (step.format == Format::ds && step.name.find("_rtn") != step.name.npos);
  if (step.operation->atomic && returns) return Inexact::Cause::order;
  return std::nullopt;
}

void execute_with_other_last_bits(const Instruction& step, Gang& gang) {
  const u64 seed = *gang.kernel().launch.chaos;
  // The two runs differ only in the result's registers, so it does no harm to take a few more for those.
  const unsigned first = step.result.index, stride = is_64_bit(step.result.type) ? 2 : 1;
  const unsigned count = step.operation->has(kMatrix) ? kMostResultRegisters : 4;
  Rows<kMostResultRegisters> other;
  for (unsigned i = 0; i < count; ++i) std::copy_n(gang.row(first + i), gang.lanes, other[i]);
  execute_rounding(_MM_ROUND_DOWN, step, gang);
  for (unsigned i = 0; i < count; ++i) std::swap_ranges(other[i], other[i] + gang.lanes, gang.row(first + i));
  execute_rounding(_MM_ROUND_UP, step, gang);

  for (unsigned i = 0; i < count; i += stride) {
    for (unsigned lane = 0; lane < gang.lanes; ++lane) {
      const u32* lower = other[i] + lane;
      u32* upper = gang.row(first + i) + lane;
      if (*lower == *upper) continue;
      if (!takes_lower(value_in_lane(step.result, lower), value_in_lane(step.result, upper), seed)) continue;
      for (unsigned word = 0; word < stride; ++word) upper[word * kRowStride] = lower[word * kRowStride];
    }
  }
}

}  // namespace hsarr::isa
