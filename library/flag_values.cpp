#include "library/flag_values.h"

#include <charconv>
#include <cmath>

namespace hsarr::library {
namespace {

template <typename T>
std::optional<T> all_of_text(std::string_view text, auto... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// A leading 0 does not mean octal: job numbers are often padded.
std::optional<uint64_t> parse_whole(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  return hexadecimal ? all_of_text<uint64_t>(text.substr(2), 16) : all_of_text<uint64_t>(text);
}

std::optional<double> parse_not_negative(std::string_view text) {
  const auto value = all_of_text<double>(text);
  return value && *value >= 0 && std::isfinite(*value) ? value : std::nullopt;
}

// What stands before the separator, and what stands after it or else `otherwise`.
std::pair<std::string_view, std::string_view> cut_at(std::string_view text, char separator,
                                                     std::string_view otherwise = {}) {
  const size_t at = text.find(separator);
  return {text.substr(0, at), at == text.npos ? otherwise : text.substr(at + 1)};
}

}  // namespace

Syntax<std::string> any_text(std::string placeholder) {
  return {std::move(placeholder), "", [](std::string_view text) { return std::string(text); }};
}

Syntax<std::string> file_name(std::string placeholder) {
  return {std::move(placeholder), "is empty; give a path",
          [](std::string_view text) { return text.empty() ? std::nullopt : std::optional(std::string(text)); }};
}

Syntax<uint64_t> whole_number(uint64_t least, uint64_t most, std::string placeholder) {
  const std::string bound = most == UINT64_MAX ? "up" : fmt::format("to {}", most);
  return {std::move(placeholder), fmt::format("is not a whole number from {} {}", least, bound),
          [=](std::string_view text) {
            const auto value = parse_whole(text);
            return value && *value >= least && *value <= most ? value : std::nullopt;
          }};
}

Syntax<double> seconds() {
  return {"SECONDS", "is not a number of seconds above 0", [](std::string_view text) {
            const auto value = parse_not_negative(text);
            return value > 0 ? value : std::nullopt;
          }};
}

Syntax<double> percent() { return {"PERCENT", "is not a number from 0 up", parse_not_negative}; }

Syntax<Range> dispatch_range() {
  return {"A-B", "is no range; give the first and the last, as in 10-12",
          [](std::string_view text) -> std::optional<Range> {
            const auto [from, to] = cut_at(text, '-', text);
            const auto first = parse_whole(from), last = parse_whole(to);
            if (!first || !last || *last < *first || *last == UINT64_MAX) return std::nullopt;
            return Range{*first, *last + 1};
          }};
}

Syntax<Range> watched_bytes() {
  return {"ADDRESS[+OFFSET][:SIZE]", "is not an address with a size from 1 byte to 1 MiB, as in 0x7f0000200000+512:4",
          [](std::string_view text) -> std::optional<Range> {
            const auto [place, length] = cut_at(text, ':', "4");
            const auto [base, distance] = cut_at(place, '+', "0");
            const auto address = parse_whole(base), offset = parse_whole(distance), size = parse_whole(length);
            if (!address || !offset || !size || *size == 0 || *size > kMiB) return std::nullopt;
            return Range::of(*address + *offset, *size);
          }};
}

Syntax<engine::Shard> shard() {
  return {"I/N", "is not I/N with I at most N; the second of four shards is 2/4",
          [](std::string_view text) -> std::optional<engine::Shard> {
            const auto [which, of] = cut_at(text, '/');
            const auto index = all_of_text<uint32_t>(which), count = all_of_text<uint32_t>(of);
            if (!index || !count || *count == 0 || *index > *count) return std::nullopt;
            return engine::Shard{*index, *count};
          }};
}

Syntax<replay::Tolerance> tolerance() {
  return {"TYPE:REL", "is not f16, bf16, f32 or f64 and a relative error, as in f32:1e-6",
          [](std::string_view text) -> std::optional<replay::Tolerance> {
            const auto [word, error] = cut_at(text, ':');
            const auto type = std::ranges::find(replay::kFloatTypes, word, [](auto known) { return name(known); });
            const auto relative = parse_not_negative(error);
            if (type == std::end(replay::kFloatTypes) || !relative) return std::nullopt;
            return replay::Tolerance{*type, *relative};
          }};
}

Syntax<std::string> one_word_of(const std::vector<std::string_view>& words) {
  std::vector<std::pair<std::string_view, std::string>> choices;
  choices.reserve(words.size());
  for (const std::string_view word : words) choices.emplace_back(word, word);
  return one_of(std::move(choices));
}

}  // namespace hsarr::library
