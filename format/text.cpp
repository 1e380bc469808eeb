#include "format/text.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <cwctype>
#include <memory>

namespace hsarr {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t begin = text.find_first_not_of(separators); begin != text.npos;) {
    const size_t end = text.find_first_of(separators, begin);
    pieces.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string printable(std::string_view text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  std::string result;
  while (!text.empty()) {
    wchar_t character = 0;
    std::mbstate_t state{};
    const size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    const bool fine = length >= 1 && length <= 4 && std::iswprint(character);
    if (fine) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(fine ? length : 1);
  }
  uselocale(previous);
  return result;
}

std::string demangle(const std::string& symbol) {
  // Without the prefix, a kernel called "f" would come back as the type "float".
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                         &std::free);
  return name ? name.get() : symbol;
}

}  // namespace hsarr
