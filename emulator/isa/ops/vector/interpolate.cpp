// Interpolation within a quad of lanes, whose first three hold a parameter's value and its two slopes.

#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

// A multiply-add. The first step takes the value and one slope from the quad, and the second the other slope.
template <bool kIsFirst, bool kRoundsToZero>
void interpolate(const Instruction& in, Gang& gang) {
  Instruction step = in;
  const auto take_from_quad = [&](unsigned source, unsigned member, u16 spare) {
    for (unsigned lane = 0; lane < gang.lanes; ++lane)
      gang.row(spare)[lane] = gang.row(in.sources[source])[(lane & ~3U) + member];
    step.sources[source].index = spare;
  };
  take_from_quad(0, kIsFirst ? 1 : 2, kSpareVector);
  if (kIsFirst) take_from_quad(2, 0, kSpareVector + 1);
  Gang rounding = gang;
  if (kRoundsToZero) rounding.mode.bits |= 0xf;
  kExecuteVector(step, rounding);
}

}  // namespace

void add_interpolations(SemanticsTable& table) {
  // Earlier GPUs give these names to instructions that need a graphics pipeline.
  if (table.target().family < Family::gfx11) return;
  const auto add = [&](std::string_view name, Handler execute, Semantics operation) {
    operation.execute = execute;
    operation.traits = kCrossesLanes;
    table.add("v_interp_*_f32", name, operation);
  };
  const Semantics fma = table["v_fma_f32"], with_half = with_source(0, Type::f16, fma);
  add("p10", interpolate<true, false>, fma);
  add("p2", interpolate<false, false>, fma);
  add("p10_f16", interpolate<true, false>, with_source(2, Type::f16, with_half));
  add("p2_f16", interpolate<false, false>, with_half.giving(Type::f16));
  add("p10_rtz_f16", interpolate<true, true>, with_source(2, Type::f16, with_half));
  add("p2_rtz_f16", interpolate<false, true>, with_half.giving(Type::f16));
}

}  // namespace hsarr::isa
