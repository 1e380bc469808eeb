#pragma once

#include <gmock/gmock.h>

#include "tests/e2e/recording.h"

namespace hsarr::test {

inline std::string debugging_file(const std::string& name) { return built("tests/e2e/debugging/" + name); }

inline Arguments chain(const std::string& name, const std::string& argument = "0",
                       const std::string& program = "hip5/chains") {
  return {debugging_file(program), name, argument};
}

inline Arguments faulty(const std::string& name) { return {built("tests/workloads/faulty/" + name)}; }

inline std::string printed_address(const Recording& recording) {
  return recording.result.out.substr(0, recording.result.out.find('\n'));
}

inline std::string chain_line(const std::string& mark) { return marked_line("tests/e2e/debugging/chains.hip", mark); }
inline std::string variables_line(const std::string& mark) {
  return marked_line("tests/e2e/debugging/variables.hip", mark);
}

// One build of variables.hip.
struct VariablesBuild {
  std::string clang, isa, level;

  bool needs_new_runtime() const { return clang != "15"; }
  Arguments flags() const { return Arguments{"--isa", isa} + on_runtime(needs_new_runtime() ? "6.3.3" : "5.2.3"); }
  Recording record() const {
    return Recording({debugging_file(needs_new_runtime() ? "hip6/survey" : "hip5/survey"), "launch"}, flags(),
                     {{"CODE_OBJECT=" + debugging_file("variables." + clang + "." + isa + "." + level + ".co")}});
  }
};

inline std::ostream& operator<<(std::ostream& stream, const VariablesBuild& build) {
  return stream << "clang" << build.clang << '_' << build.isa << '_' << build.level;
}

inline const VariablesBuild kUnoptimised{"15", "gfx90a", "O0"};

inline RunResult debug(const std::string& trace, const Arguments& commands, const Arguments& flags = {}) {
  Arguments arguments = Arguments{"debug", trace, "--batch"} + flags;
  for (const std::string& command : commands) arguments = arguments + Arguments{"-ex", command};
  return run_hsarr(arguments);
}

// The texts come one after another in what a command printed, and it ended well.
inline testing::AssertionResult says_in_order(const RunResult& result, const Arguments& texts, int status = 0) {
  size_t place = 0;
  for (const std::string& text : texts) {
    place = result.out.find(text, place);
    if (place == std::string::npos)
      return testing::AssertionFailure() << "'" << text << "' is not in its place: " << result;
    place += text.size();
  }
  return result.status == status ? testing::AssertionSuccess() : testing::AssertionFailure() << result;
}

}  // namespace hsarr::test
