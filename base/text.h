#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hsarr {

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// Text from a trace, safe for a terminal and valid UTF-8: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);

// The C++ name behind a symbol, or the symbol itself.
std::string demangle(const std::string& symbol);

}  // namespace hsarr
