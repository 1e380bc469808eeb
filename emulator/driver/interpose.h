#pragma once

// What the hooks of C library functions share. Each hook has a name of its own and takes the library's by an assembler
// label, which keeps it clear of the declarations in the headers.

#include <dlfcn.h>

#include "emulator/driver/driver.h"

namespace hsarr::emulator {

template <auto& Hook>
auto& next_definition(const char* name) {
  static const auto function = reinterpret_cast<decltype(&Hook)>(dlsym(RTLD_NEXT, name));
  return *function;
}

inline std::string_view text_of(const char* text) { return text ? text : ""; }

// What `action` gives; or, if it is refused, `failure` and errno.
template <typename Result>
Result result_or(Result failure, auto action) {
  Result result = failure;
  if (const int error = error_of([&] { result = action(); })) errno = error;
  return result;
}

}  // namespace hsarr::emulator
