#pragma once

// The host's side of program.h.

#include <cmath>
#include <string>
#include <vector>

namespace hsarr::differential {

// What a word holds: one number, or a vector of them.
struct Format {
  unsigned bits;
  unsigned fraction_bits = 0;  // None for integers.
  unsigned count = 1;
};

template <typename T>
constexpr Format format_of() {
  if constexpr (requires(T vector) { vector[0]; }) {
    Format format = format_of<std::decay_t<decltype(T{}[0])>>();
    format.count = 8 * sizeof(T) / format.bits;
    return format;
  } else {
    return {8 * sizeof(T), std::is_integral_v<T> ? 0U : sizeof(T) == 2 ? 10U : sizeof(T) == 4 ? 23U : 52U};
  }
}

struct Expectation {
  const char* expression;
  Format format;
  u64 word;
  unsigned ulps;
};

struct Results {
  std::vector<Expectation> all;

  template <typename T>
  void add(const char* expression, unsigned ulps, T value) {
    all.push_back({expression, format_of<T>(), to_word(value), ulps});
  }
};

struct Program {
  std::string name;
  Format input;
  bool is_uniform;
  void (*expect)(const Trial&, Results&);
};

std::vector<Program>& programs();

template <typename T, auto Function>
bool add_program(const char* name, bool is_uniform) {
  const auto expect = [](const Trial& trial, Results& results) {
    Function(from_word<T>(trial.inputs[0]), from_word<T>(trial.inputs[1]), from_word<T>(trial.inputs[2]), results);
  };
  programs().push_back({name, format_of<T>(), is_uniform, expect});
  return true;
}

}  // namespace hsarr::differential

#define PROGRAM(name, T, function) const bool added_##name = add_program<T, function>(#name, false);
#define UNIFORM_PROGRAM(name, T, function) const bool added_##name = add_program<T, function>(#name, true);

#define RESULT(...) results.add(#__VA_ARGS__, 0, __VA_ARGS__)
// `reference` has more precision than the function, which may be `ulps` away from it.
#define LIBRARY_RESULT(function, ulps, reference, ...) results.add(#function, ulps, static_cast<decltype(a)>(reference))
