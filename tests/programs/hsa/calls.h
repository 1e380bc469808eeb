#pragma once

// The scenarios named calls_* together call every function of the runtime. Each call prints a line
//   call FUNCTION STATUS ARGUMENT...
// for a test to look up in the trace. It lists the arguments that are easy to recognise: text, and numbers from 100 up.

#include <string>
#include <type_traits>

#include "tests/programs/hsa/harness.h"

// CALL must succeed, and TRY may fail. Both give the function's result.
#define CALL(function, ...) succeeded(TRY(function, __VA_ARGS__))
#define TRY(function, ...) reported(#function, function __VA_OPT__(, ) __VA_ARGS__)

namespace hsarr::programs {

template <class Value>
std::string if_recognisable(Value value) {
  if constexpr (std::is_same_v<Value, const char*>) {
    if (value && *value) return std::string(" ") + value;
  } else if constexpr (std::is_integral_v<Value> && sizeof(Value) > 1) {
    if (value >= 100) return " " + std::to_string(value);
  }
  return "";
}

template <class Result, class... Parameters>
auto reported(const char* name, Result (*function)(Parameters...), std::type_identity_t<Parameters>... values) {
  const auto report = [&](int status) {
    std::printf("call %s %d%s\n", name, status, (std::string() + ... + if_recognisable(values)).c_str());
  };
  if constexpr (std::is_void_v<Result>) {
    function(values...);
    report(0);
    return 0;
  } else {
    const Result result = function(values...);
    report(std::is_same_v<Result, hsa_status_t> ? result : 0);
    return result;
  }
}

template <class Result>
Result succeeded(Result result, Where where = Where::current()) {
  if constexpr (std::is_same_v<Result, hsa_status_t>) check(result, where);
  return result;
}

// TRY for a function that only newer runtimes have; does nothing on the others. The arguments must have the types of
// its parameters.
template <class... Arguments>
hsa_status_t try_newer(const char* name, Arguments... values) {
  const auto function = reinterpret_cast<hsa_status_t (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  return function ? reported(name, function, values...) : HSA_STATUS_ERROR;
}

// An iteration callback that visits everything.
inline constexpr auto kVisitAll = [](auto...) { return HSA_STATUS_SUCCESS; };

}  // namespace hsarr::programs
