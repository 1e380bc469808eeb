#pragma once

// Makes a struct fit to be sent to another process; see wire.h. It stops compiling when the struct gains a field that
// is not listed. For a nested struct, write `friend HSARR_FIELDS(...)` in the class around it.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define HSARR_FIELDS(Type, ...)                \
  void serialize(auto& archive, Type& whole) { \
    auto& [__VA_ARGS__] = whole;               \
    archive(__VA_ARGS__);                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
