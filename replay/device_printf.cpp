#include "replay/device_printf.h"

#include <fmt/printf.h>

namespace hsarr::replay {
namespace {

class MessageReader {
 public:
  explicit MessageReader(ByteView message) : rest_(message) {}

  template <typename T>
  T word() {
    const T value = value_at<T>(rest_);
    skip(8);
    return value;
  }
  std::string text() {
    std::string text(rest_.begin(), std::ranges::find(rest_, 0));
    skip(align_up(text.size() + 1, 8));
    return text;
  }

 private:
  void skip(size_t size) { rest_ = rest_.subspan(std::min(size, rest_.size())); }

  ByteView rest_;
};

std::string convert(std::string specifier, MessageReader& arguments) {
  const char conversion = specifier.back();
  if (conversion == '%') return "%";
  for (size_t star; (star = specifier.find('*')) != specifier.npos;) {
    specifier.replace(star, 1, std::to_string(arguments.word<int32_t>()));
  }
  // A width is a stranger's number.
  for (size_t digits = 0; const char character : specifier) {
    if ((digits = std::isdigit(character) ? digits + 1 : 0) > 3) return specifier;
  }
  try {
    if (conversion == 's') return fmt::sprintf(specifier, arguments.text());
    if (conversion == 'p') return fmt::sprintf(specifier, arguments.word<const void*>());
    if (std::strchr("aAeEfFgG", conversion)) return fmt::sprintf(specifier, arguments.word<double>());
    if (specifier.find_first_of("lzjt") != specifier.npos) return fmt::sprintf(specifier, arguments.word<int64_t>());
    return fmt::sprintf(specifier, arguments.word<int32_t>());
  } catch (const fmt::format_error&) {
    return specifier;
  }
}

}  // namespace

std::string format_device_message(ByteView message) {
  MessageReader reader(message);
  reader.word<uint64_t>();
  const std::string format = reader.text();
  std::string text;
  for (size_t at = 0; at < format.size();) {
    const size_t begin = format.find('%', at);
    const size_t end = begin == format.npos ? begin : format.find_first_of("diouxXaAeEfFgGcspn%", begin + 1);
    if (end == format.npos) return text + format.substr(at);
    text += format.substr(at, begin - at) + convert(format.substr(begin, end + 1 - begin), reader);
    at = end + 1;
  }
  return text;
}

}  // namespace hsarr::replay
