#pragma once

// Turns a function of one lane into a vector operation. The loop made here sees only rows of plain values; modifiers,
// modes, halves and EXEC are dealt with once, in vector_alu.cpp.

#include "emulator/isa/execute/gang.h"
#include "emulator/isa/ops/signature.h"

namespace hsarr::isa {

struct LaneArguments {
  struct Source {
    const u32* row;
    size_t index_mask;  // Zero if all lanes have the same value, and `row` holds just one chunk.
  };
  std::array<Source, 3> sources;
  const u32* flags;
  u32* result;
  u8* flag_results;  // 0xff or 0.
  size_t lanes;
};

// A last parameter of this type gets the instruction's truth table, which comes in place of the flags.
struct TruthTable {
  u32 bits;
};

template <typename T>
constexpr bool kComesWithFlags = std::is_same_v<T, bool> || std::is_same_v<T, TruthTable>;

// Testing against these vectorises at every width, unlike a shift by the lane's number.
alignas(64) inline constexpr auto kLaneBits = [] {
  std::array<u32, kChunk> bits{};
  for (unsigned lane = 0; lane < kChunk; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

template <auto Function, typename Signature = decltype(+Function)>
struct LaneLoop;

template <auto Function, typename Result, typename... Sources>
struct LaneLoop<Function, Result (*)(Sources...)> {
  static constexpr bool kHasFlag = std::is_same_v<Result, bool> || kIsFlagged<Result>;

  static void run(const LaneArguments& arguments) { loop(arguments, std::index_sequence_for<Sources...>{}); }

  template <size_t... Index>
  static void loop(const LaneArguments& arguments, std::index_sequence<Index...>) {
    std::array<LaneArguments::Source, sizeof...(Index)> sources = {source_of<Sources, Index>(arguments)...};
    u32* const result = arguments.result;
    u8* const flag_results = arguments.flag_results;
    for (size_t first = 0, end = arguments.lanes; first < end; first += kChunk) {
      chunk(result + first, kHasFlag ? flag_results + first : nullptr, chunk_of<Sources>(sources[Index], first)...);
    }
  }

  template <typename T, size_t Index>
  static LaneArguments::Source source_of(const LaneArguments& arguments) {
    if constexpr (kComesWithFlags<T>) {
      return {arguments.flags, 0};
    } else {
      return arguments.sources[Index];
    }
  }

  template <typename T>
  static auto chunk_of(const LaneArguments::Source& source, size_t first) {
    if constexpr (kComesWithFlags<T>) {
      return source.row[first / kChunk];
    } else {
      return source.row + (first & source.index_mask);
    }
  }

  template <typename T>
  static T lane_of(const u32* chunk, size_t lane) {
    return load_lane<T>(chunk + lane);
  }

  template <typename T>
  static T lane_of(u32 flags, size_t lane) {
    if constexpr (std::is_same_v<T, bool>) {
      return (flags & kLaneBits[lane]) != 0;
    } else {
      return {flags};
    }
  }

  // The result may be one of the sources, but each lane reads only what it writes itself.
  static void chunk(u32* result, u8* flag_results, auto... chunks) {
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t lane = 0; lane < kChunk; ++lane) {
      Result value = Function(lane_of<Sources>(chunks, lane)...);  // GCC 12 does not vectorise it if const.
      if constexpr (std::is_same_v<Result, bool>) {
        flag_results[lane] = value ? 0xff : 0;
      } else if constexpr (kIsFlagged<Result>) {
        store_lane(result + lane, value.value);
        flag_results[lane] = value.flag ? 0xff : 0;
      } else {
        store_lane(result + lane, value);
      }
    }
  }
};

// Executes any operation that has a function of lanes.
extern const Handler kExecuteVector;
// The same once for each wave, on scalar operands of up to 32 bits. A comparison sets SCC.
void execute_in_scalars(const Instruction& in, Gang& gang);

Semantics vector_operation(Semantics description, LaneFunction lanes);

template <auto Function>
Semantics vector() {
  return vector_operation(describe(+Function), Compiled<LaneLoop<Function>::run>::baseline);
}

// For operations that kernels spend their time in: compiled for every vector width.
template <auto Function>
Semantics hot() {
  return vector_operation(describe(+Function), widest<LaneLoop<Function>::run>());
}

// The same function with halves where it has floats. They are widened before it, and its result is rounded after it.
Semantics on_halves(Semantics operation);
Semantics with_source(unsigned index, Type type, Semantics operation);

// Gives `operation` a function for when the clamp bit is set.
Semantics clamping(Semantics operation, const Semantics& saturating);

// Copies the active lanes of a row.
void write_active_lanes(const Gang& gang, u32* row, const u32* values);

}  // namespace hsarr::isa
