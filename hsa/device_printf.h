#pragma once

// The host's side of a kernel's printf, as HIP does it. Exported C++ projects get a copy of this file, so it needs only
// the standard library.

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hsarr {

// One whole message: a word that chooses the stream, the format, then the arguments. Strings are padded to 8 bytes,
// and everything else takes 8. The words may be a stranger's.
class DeviceMessage {
 public:
  explicit DeviceMessage(std::span<const uint64_t> words) : rest_(words) {
    if (take_word() > 1) {
      length_ = -1;
      return;
    }
    std::string_view format = next_string();
    skip_string(format.size());
    for (size_t percent = 0; (percent = format.find('%')) != format.npos;) {
      add(format.substr(0, percent));
      format.remove_prefix(percent);
      const size_t last = format.starts_with("%%") ? 1 : format.find_first_of("diouxXaAeEfFgGcspn");
      if (last == format.npos || (format[last] != '%' && rest_.empty())) return;
      format[last] == '%' ? add("%") : convert(format.substr(0, last + 1));
      format.remove_prefix(last + 1);
    }
    add(format);
  }

  const std::string& text() const { return text_; }  // The start of it, if it is very long.
  int64_t return_value() const { return length_ > INT_MAX ? -1 : length_; }

 private:
  static constexpr size_t kMaxText = 65536;
  static constexpr int64_t kMaxField = 1100;  // No double has more digits, so a wider field only gets more padding.

  uint64_t take_word() {
    const uint64_t word = rest_.empty() ? 0 : rest_.front();
    skip_string(0);
    return word;
  }

  std::string_view next_string() const {
    const std::string_view all(reinterpret_cast<const char*>(rest_.data()), rest_.size_bytes());
    return all.substr(0, all.find('\0'));
  }

  void skip_string(uint64_t length) { rest_ = rest_.subspan(std::min<uint64_t>(length / 8 + 1, rest_.size())); }

  void add(std::string_view text, int64_t length = 0) {
    text_ += text.substr(0, kMaxText - text_.size());
    length_ += std::max(length, static_cast<int64_t>(text.size()));
  }

  static std::string_view take_any_of(std::string_view& text, std::string_view letters) {
    const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
    text.remove_prefix(taken.size());
    return taken;
  }

  int64_t take_number(std::string_view& text) {
    if (text.starts_with('*')) {
      text.remove_prefix(1);
      return static_cast<int32_t>(take_word());
    }
    int64_t number = 0;
    for (const char digit : take_any_of(text, "0123456789")) {
      number = std::min<int64_t>(10 * number + (digit - '0'), UINT_MAX);
    }
    return number;
  }

  // The C library does the work, since its count is what the kernel got. It sees only a specifier that is made here.
  void convert(std::string_view specifier) {
    std::string_view rest = specifier.substr(1);
    const std::string_view flags = take_any_of(rest, "-+ #0'");
    const int64_t width = take_number(rest);
    const int64_t precision = take_any_of(rest, ".").empty() ? -1 : take_number(rest);
    const std::string_view size = take_any_of(rest, "hljztqL");
    const char conversion = specifier.back();
    if (rest.size() != 1 || conversion == 'n') {
      take_word();
      return add(conversion == 'n' ? "" : specifier);
    }

    std::string safe = "%";
    for (const char flag : {'-', '+', ' ', '#', '0'}) safe.append(flags.find(flag) != flags.npos, flag);
    std::array<char, 2 * kMaxField> text{};
    const auto print = [&](const char* modifier, auto value) {
      return std::snprintf(text.data(), text.size(), (safe + "*.*" + modifier + conversion).c_str(),
                           static_cast<int>(std::clamp(width, -kMaxField, kMaxField)),
                           static_cast<int>(std::min(precision, kMaxField)), value);
    };
    if (conversion == 's') {
      const std::string_view string = next_string().substr(0, precision < 0 ? flags.npos : precision);
      const int64_t length = std::max(std::abs(width), static_cast<int64_t>(string.size()));
      if (string.size() <= kMaxField) print("", std::string(string).c_str());
      add(string.size() <= kMaxField ? text.data() : string, length);
      return skip_string(length);  // HIP steps over as much as it printed, even if that is not the whole string.
    }

    const uint64_t word = take_word();
    const auto real = std::bit_cast<double>(word);
    const bool is_real = std::string_view("aAeEfFgG").find(conversion) != flags.npos;
    const auto narrow = static_cast<int>(word);
    const int length = is_real                             ? print("", real)
                       : conversion == 'p'                 ? print("", reinterpret_cast<const void*>(word))
                       : conversion == 'c' || size.empty() ? print("", narrow)
                       : size[0] == 'h'                    ? print(size == "h" ? "h" : "hh", narrow)
                                                           : print("ll", static_cast<long long>(word));
    const bool drops_zeros = (conversion == 'g' || conversion == 'G') && flags.find('#') == flags.npos;
    const bool pads = conversion != 'c' && !drops_zeros && (!is_real || std::isfinite(real));
    const int64_t more_zeros = pads ? std::max<int64_t>(precision - kMaxField, 0) : 0;
    add({text.data(), static_cast<size_t>(std::max(length, 0))}, std::max(std::abs(width), length + more_zeros));
  }

  std::span<const uint64_t> rest_;
  std::string text_;
  int64_t length_ = 0;
};

// A message comes in pieces of 8 words. The first word of each has flags for begin and end, a count of the words that
// follow, and the id that the host gave in answer to the first piece. The answer to the last is printf's value.
class DevicePrintf {
 public:
  // Gives the message's text after its last piece.
  std::optional<std::string> answer(std::array<uint64_t, 8>& piece) {
    if ((piece[0] & 1) != 0) piece[0] = (piece[0] & 0xfe) | next_id_++ << 8;
    const auto open = open_.try_emplace(piece[0] >> 8).first;
    const size_t count = open_words_ < kMaxOpenWords ? piece[0] >> 5 & 7 : 0;
    open->second.insert(open->second.end(), piece.begin() + 1, piece.begin() + 1 + count);
    open_words_ += count;
    if ((piece[0] & 2) == 0) return std::nullopt;

    const DeviceMessage message(open->second);
    open_words_ -= open->second.size();
    open_.erase(open);
    piece[0] = message.return_value();
    return message.text();
  }

 private:
  static constexpr size_t kMaxOpenWords = size_t{32} << 20;

  std::map<uint64_t, std::vector<uint64_t>> open_;
  size_t open_words_ = 0;
  uint64_t next_id_ = 0;
};

}  // namespace hsarr
