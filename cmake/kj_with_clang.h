#pragma once

// Cap'n Proto 0.9 counts on C++20 to turn `text == string` around. A later correction of the standard, which clang
// follows, rules that out for its string class, so its headers compile only with these in front of them.

#include <kj/string.h>

namespace kj {

inline bool operator==(const char* text, const StringPtr& string) { return string == StringPtr(text); }
inline bool operator!=(const char* text, const StringPtr& string) { return !(text == string); }

}  // namespace kj
