#include "tools/debugger/words.h"

#include <fmt/core.h>

#include <charconv>

#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr::tools {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

// The place of the last such word, if something follows it.
size_t find_word(std::string_view text, const std::string& word) {
  const size_t inside = text.rfind(" " + word + " ");
  return inside != text.npos ? inside + 1 : text.starts_with(word + " ") ? 0 : text.npos;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view take_word(std::string_view& text) {
  text = trimmed(text);
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text = trimmed(text.substr(word.size()));
  return word;
}

std::optional<uint64_t> whole_number_in(std::string_view word) {
  const bool is_hex = word.starts_with("0x");
  uint64_t number = 0;
  const auto [end, error] =
      std::from_chars(word.data() + (is_hex ? 2 : 0), word.data() + word.size(), number, is_hex ? 16 : 10);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

uint64_t count_in(std::string_view text, std::string_view what, uint64_t otherwise) {
  if (text.empty()) return otherwise;
  const std::optional<uint64_t> number = whole_number_in(text);
  if (!number || *number > UINT32_MAX) throw Error(fmt::format("'{}' is not {}", printable(text), what));
  return *number;
}

engine::Coordinates coordinates_in(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, "(), \t");
  engine::Coordinates coordinates;
  if (parts.empty() || parts.size() > coordinates.id.size())
    throw Error(fmt::format("'{}' is neither a number nor an id such as 3,1,0", printable(text)));
  for (size_t axis = 0; axis < parts.size(); ++axis)
    coordinates.id[axis] = count_in(parts[axis], "a number, or an id such as 3,1,0", 0);
  if (parts.size() == 1) coordinates.index = coordinates.id[0];
  return coordinates;
}

void set_condition(engine::Conditions& conditions, std::string_view text) {
  conditions.expression = text.empty() ? analysis::Expression() : analysis::parse_expression(text);
  conditions.text = printable(text);
}

std::string_view take_conditions(std::string_view text, engine::Conditions& conditions) {
  const std::string padded = fmt::format(" {} ", text);
  if (const size_t start = std::min(padded.find(" if "), padded.find(" if(")); start != padded.npos) {
    const std::string_view condition = trimmed(text.substr(start + 2));
    if (condition.empty()) throw Error("`if` needs a condition, as in `if thread == 17`");
    set_condition(conditions, condition);
    text = text.substr(0, start);
  }
  for (;;) {
    text = trimmed(text);
    const auto place = [&](const char* word) { return static_cast<ptrdiff_t>(find_word(text, word)); };
    const ptrdiff_t last = std::max({place("dispatch"), place("workgroup"), place("thread")});
    if (last < 0) return text;
    std::string_view rest = text.substr(last);
    const std::string_view word = take_word(rest);
    if (rest.find_first_not_of("0123456789abcdefx(), ") != rest.npos)
      return text;  // An expression, with such a variable.
    if (word == "dispatch") conditions.dispatch = count_in(rest, "a dispatch's number", 0);
    if (word != "dispatch") (word == "thread" ? conditions.thread : conditions.workgroup) = coordinates_in(rest);
    text = text.substr(0, last);
  }
}

Layout take_layout(std::string_view& text) {
  constexpr std::string_view kUnits = "bhwg", kFormats = "xdutcfi";
  Layout layout;
  if (!text.starts_with('/')) return layout;
  const std::string_view letters = take_word(text).substr(1);
  const size_t digits = std::min(letters.find_first_not_of("0123456789"), letters.size());
  layout.count = count_in(letters.substr(0, digits), "a count", 1);
  for (const char letter : letters.substr(digits)) {
    if (kUnits.find(letter) != kUnits.npos) {
      layout.unit = 1 << kUnits.find(letter);
    } else if (kFormats.find(letter) != kFormats.npos) {
      layout.format = letter;
    } else {
      throw Error(fmt::format("'{}' is not a count, a format (x d u t c f i) or a size (b h w g)", printable(letters)));
    }
  }
  return layout;
}

}  // namespace hsarr::tools
