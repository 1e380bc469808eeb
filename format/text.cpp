#include "format/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <stdexcept>

#define HAVE_DECL_BASENAME 1  // Or libiberty's header declares it again, in another way.
#include <demangle.h>

namespace hsarr {
namespace {

// These are printable, but reorder the rest of the line.
bool changes_direction(wchar_t character) {
  return (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

}  // namespace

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
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; })) return std::string(text);
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  std::string result;
  while (!text.empty()) {
    wchar_t character = 0;
    std::mbstate_t state{};
    const size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    const bool fine = length >= 1 && length <= 4 && std::iswprint(character) && !changes_direction(character);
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
  // A symbol may refer to its own parts, so that every few letters double the name. libiberty hands the name over
  // in pieces and allocates nothing meanwhile, so an exception can stop it.
  constexpr size_t kMaxGrowth = 64;
  struct Name {
    std::string text;
    size_t limit;
  } name{"", kMaxGrowth * symbol.size()};
  const auto take = [](const char* piece, size_t size, void* data) {
    auto& growing = *static_cast<Name*>(data);
    if (growing.text.append(piece, size).size() > growing.limit) throw std::length_error("name");
  };
  try {
    return cplus_demangle_v3_callback(symbol.c_str(), DMGL_PARAMS, take, &name) != 0 ? name.text : symbol;
  } catch (const std::length_error&) {
    return symbol;
  }
}

}  // namespace hsarr
