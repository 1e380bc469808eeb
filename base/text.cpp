#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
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

// Whether the letter at `at` is grammar, as against part of an identifier, which may hold anything.
bool is_grammar(std::string symbol, size_t at) {
  symbol[at] = '?';
  void* memory = nullptr;
  const bool parses = cplus_demangle_v3_components(symbol.c_str(), DMGL_PARAMS, &memory) != nullptr;
  std::free(memory);
  return !parses;
}

// Before it prints any of a pack's expansion, libiberty searches all that the pattern stands for, and cannot be
// stopped. Parts are numbered as they end, so a reference "S<number>_" stands for no more than all that came before the
// first reference to the highest number so far.
bool may_search_for_ever(const std::string& symbol) {
  constexpr uint64_t kMostLetters = 1 << 26;  // The longest of real libraries' come to a quarter of that.
  const auto has = [&](const char* code) { return symbol.find(code) != symbol.npos; };
  if (!has("Dp") && !has("sp") && !has("sZ")) return false;
  uint64_t letters = 0, longest_part = 0;
  std::pair<size_t, std::string_view> highest;
  for (size_t at = 0; at < symbol.size() && letters <= kMostLetters; ++at, ++letters) {
    if (symbol[at] != 'S') continue;
    const size_t end = symbol.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at);
    if (end == symbol.npos || symbol[end] != '_') continue;
    const size_t digits = symbol.find_first_not_of('0', at + 1);
    const std::pair number(end == at + 1 ? 1 : 2 + end - digits, std::string_view(symbol).substr(digits, end - digits));
    if (number > highest && is_grammar(symbol, at)) {
      highest = number;
      longest_part = letters;
    }
    letters += longest_part;
  }
  return letters > kMostLetters;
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
  if (symbol.size() > DEMANGLE_RECURSION_LIMIT / 2 || may_search_for_ever(symbol)) return symbol;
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
