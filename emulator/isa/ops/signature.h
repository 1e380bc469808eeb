#pragma once

// Arithmetic is written as ordinary functions of one lane. Their C++ types say what the operands are.

#include <functional>
#include <tuple>

#include "emulator/isa/decode/semantics.h"
#include "emulator/isa/registers/rows.h"

namespace hsarr::isa {

// A result with a carry or a condition code. A `bool` result is only the flag; a last `bool` parameter reads the flag.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

template <typename T>
inline constexpr Type kTypeOf = Type::none;
// clang-format off
template <> inline constexpr Type kTypeOf<u16> = Type::b16;
template <> inline constexpr Type kTypeOf<i16> = Type::b16;
template <> inline constexpr Type kTypeOf<u32> = Type::u32;
template <> inline constexpr Type kTypeOf<i32> = Type::i32;
template <> inline constexpr Type kTypeOf<f32> = Type::f32;
template <> inline constexpr Type kTypeOf<u64> = Type::u64;
template <> inline constexpr Type kTypeOf<Words> = Type::u64;
template <> inline constexpr Type kTypeOf<i64> = Type::i64;
template <> inline constexpr Type kTypeOf<f64> = Type::f64;
template <typename T> inline constexpr Type kTypeOf<Flagged<T>> = kTypeOf<T>;
// clang-format on

template <typename T>
constexpr bool kIsFlagged = requires(T result) { result.flag; };

template <typename Result, typename... Sources>
constexpr Semantics describe(Result (*)(Sources...)) {
  constexpr std::array<Type, 4> kSources = {kTypeOf<Sources>...};
  const u32 reads = (std::is_same_v<Sources, bool> || ...) ? u32{kReadsFlag} : 0;
  const u32 writes = kIsFlagged<Result> || std::is_same_v<Result, bool> ? u32{kWritesFlag} : 0;
  return {.traits = reads | writes, .result = kTypeOf<Result>, .sources = {kSources[0], kSources[1], kSources[2]}};
}

}  // namespace hsarr::isa
