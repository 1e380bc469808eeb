#include "base/lines.h"

#include <fmt/core.h>

#include <sstream>

#include "base/file.h"
#include "hsarr/error.h"

namespace hsarr {

void for_each_line(const std::filesystem::path& file, const std::function<void(std::string_view, size_t)>& visit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const Bytes bytes = read_file(file);
  std::string text(bytes.begin(), bytes.end());
  if (text.find('\0') != text.npos) throw Error(fmt::format("{} is not UTF-8 text; save it as that", file.string()));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (text.find('\n') == text.npos) std::ranges::replace(text, '\r', '\n');

  std::istringstream lines(text);
  size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    try {
      visit(line, ++number);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", file.string(), number, error.what()));
    }
  }
}

}  // namespace hsarr
