#pragma once

// A test program is a set of named scenarios that check their own results: `PROGRAM NAME [ARGUMENT...]` ends with the
// line `PASS NAME` and status 0, or `FAIL NAME: why` and status 1. This header serves HIP too, so it keeps to C++17.

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define SCENARIO(name)                                                                 \
  static void scenario_##name();                                                       \
  static const bool added_##name = scenarios().emplace(#name, scenario_##name).second; \
  static void scenario_##name()

#define REQUIRE(condition) require(static_cast<bool>(condition), #condition, __FILE__, __LINE__)

namespace hsarr::programs {

inline std::map<std::string, void (*)()>& scenarios() {
  static std::map<std::string, void (*)()> all;
  return all;
}

// The scenario's name, then its arguments.
inline std::vector<std::string> arguments;

inline unsigned long number_argument(unsigned long otherwise) {
  return arguments.size() > 1 ? std::stoul(arguments[1]) : otherwise;
}

// Skips the destructors, which would wait for work that may never finish.
inline void require(bool condition, const std::string& what, const char* file, unsigned line) {
  if (condition) return;
  std::printf("FAIL %s: %s (%s:%u)\n", arguments[0].c_str(), what.c_str(), file, line);
  std::_Exit(1);
}

inline int run_scenario(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // Scenarios fork and crash.
  arguments.assign(argv + 1, argv + argc);
  if (arguments.empty() || scenarios().count(arguments[0]) == 0) {
    std::fprintf(stderr, "Usage: %s SCENARIO [ARGUMENT...], with one of these:\n", argv[0]);
    for (const auto& scenario : scenarios()) std::puts(scenario.first.c_str());
    return 2;
  }
  scenarios()[arguments[0]]();
  std::printf("PASS %s\n", arguments[0].c_str());
  return 0;
}

}  // namespace hsarr::programs
