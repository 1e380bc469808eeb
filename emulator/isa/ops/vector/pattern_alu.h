#pragma once

// Lets an integer operation work on patterns instead of lanes. Its function still gives the first lane and the flag; a
// rule, which is the same formula on patterns, gives the steps.

#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {

// A 64-bit source. A 64-bit result has the same high word in all lanes, so a rule gives only its low word.
struct WidePattern {
  Pattern low, high;
  Pattern narrow() const { return high.is_uniform() ? low : Pattern::none(); }
};

// How a source of type T is read as a pattern. `read` is false if none is known.
template <typename T>
struct PatternSource {
  Pattern value;

  [[gnu::always_inline]] bool read(const Instruction& in, size_t position, const Gang& gang) {
    const Operand& operand = in.sources[position];
    if (operand.is_vector()) {
      const Pattern* known = gang.file().pattern(operand.index);
      if (known) value = *known;
      return known != nullptr;
    }
    value = gang.pattern_of(operand);
    return value.span != Pattern::kSignBit;
  }
  T first() const { return static_cast<T>(value.first); }
};

template <typename T>
  requires(sizeof(T) == 8)
struct PatternSource<T> {
  WidePattern value;

  [[gnu::always_inline]] bool read(const Instruction& in, size_t position, const Gang& gang) {
    const Operand& operand = in.sources[position];
    if (operand.is_vector()) {
      const Pattern *low = gang.file().pattern(operand.index), *high = gang.file().pattern(operand.index + 1);
      if (low && high) value = {*low, *high};
      return low && high;
    }
    value = {gang.pattern_of_pair(operand), Pattern::uniform(gang.waves[0].read<u64>(operand) >> 32)};
    return value.low.span != Pattern::kSignBit;
  }
  T first() const { return std::bit_cast<T>(value.low.first | u64{value.high.first} << 32); }
};

template <>
struct PatternSource<bool> {
  Pattern value;

  [[gnu::always_inline]] bool read(const Instruction& in, size_t, const Gang& gang) {
    value = Pattern::uniform(gang.waves[0].read<u32>(in.flag_source) & 1);
    const u64 expected = first() ? low_bits(gang.wave_size) : 0;
    for (const Wave& wave : gang.waves) {
      if (wave.read_mask(in.flag_source) != expected) return false;
    }
    return true;
  }
  bool first() const { return value.first != 0; }
};

template <auto Function, auto Rule, typename Signature = decltype(+Function)>
struct PatternStep;

template <auto Function, auto Rule, typename Result, typename... Sources>
struct PatternStep<Function, Rule, Result (*)(Sources...)> {
  static void execute(const Instruction& in, Gang& gang) {
    if (!in.is_plain || !gang.writes_whole_rows() || !succeeds(in, gang, PatternSource<Sources>{}...)) {
      kExecuteVector(in, gang);
    }
  }

  [[gnu::flatten, gnu::always_inline]] static bool succeeds(const Instruction& in, Gang& gang, auto... sources) {
    size_t position = 0;
    if (!(sources.read(in, position++, gang) && ...)) return false;
    return finish(in, gang, Function(sources.first()...), Rule(sources.value...));
  }

  template <typename T>
  static bool finish(const Instruction& in, Gang& gang, T first, const Pattern& steps) {
    const auto bits = to_bits(first);
    const Pattern result{steps.low_steps, steps.high_steps, static_cast<u32>(bits), steps.span};
    if (!result.is_valid()) return false;
    gang.file().assign(in.result.index, result);
    if constexpr (sizeof bits == 8) gang.file().assign(in.result.index + 1, Pattern::uniform(bits >> 32));
    return true;
  }

  template <typename T>
  static bool finish(const Instruction& in, Gang& gang, Flagged<T> first, const Pattern& result) {
    return finish(in, gang, first.value, result) && finish(in, gang, first.flag, Pattern{});
  }

  static bool finish(const Instruction& in, Gang& gang, bool flag, const Pattern& result) {
    if (!result.is_uniform()) return false;
    for (Wave& wave : gang.waves) {
      wave.set_mask(in.flag_result.index, -u64{flag});
      if (std::is_same_v<Result, bool> && in.operation->has(kWritesExec)) wave.set_mask(kExec, -u64{flag});
    }
    return true;
  }
};

// For the operations that indices and addresses are made with. The rule of a comparison gives any uniform pattern if
// all lanes agree.
template <auto Function, auto Rule>
Semantics indexing() {
  Semantics operation = hot<Function>();
  operation.execute = PatternStep<Function, Rule>::execute;
  return operation;
}

}  // namespace hsarr::isa
