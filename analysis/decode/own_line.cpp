#include "analysis/decode/own_line.h"

#include <algorithm>
#include <array>

namespace hsarr::analysis {

bool is_in_library(const std::string& line) {
  constexpr std::array kPlaces{"/usr/include/", "/usr/local/include/", "/opt/rocm",   "/lib/clang/",     "/lib/llvm",
                               "include/c++/",  "include/hip",         "include/roc", "include/thrust/", "include/ck",
                               "/device-libs/", "/site-packages/",     "opencl-c",    "/dist-packages/"};
  return std::ranges::any_of(kPlaces, [&](const char* place) { return line.find(place) != line.npos; });
}

const std::string& own_line(const std::vector<std::string>& innermost_first) {
  const auto users = std::ranges::find_if_not(innermost_first, is_in_library);
  if (users != innermost_first.end()) return *users;
  const std::string_view outermost = innermost_first.back();
  const std::string_view file = outermost.substr(0, outermost.rfind(':') + 1);
  return *std::ranges::find_if(innermost_first, [&](const std::string& line) { return line.starts_with(file); });
}

}  // namespace hsarr::analysis
