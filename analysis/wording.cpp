#include "analysis/wording.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "base/text.h"

namespace hsarr::analysis {

std::string hex(uint64_t value) { return fmt::format("{:#x}", value); }

std::string hex(ByteView bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

std::string size_text(uint64_t bytes) {
  if (bytes < kKiB) return counted(bytes, "byte");
  constexpr std::string_view kPrefixes = "KMGTPE";
  const auto power = static_cast<int>(std::bit_width(bytes) - 1) / 10;
  return fmt::format("{:.1f} {}iB", std::ldexp(bytes, -10 * power), kPrefixes[power - 1]);
}

std::string counted(uint64_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", count, singular) : fmt::format("{} {}", count, plural);
}

std::string printable_lines(std::string_view text, std::string_view indent) {
  std::string lines;
  for (const std::string_view line : split(text, "\n")) lines += fmt::format("{}{}\n", indent, printable(line));
  return lines;
}

std::string last_line(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, "\n");
  return lines.empty() ? "" : printable(lines.back());
}

std::string constant_name(const ValueType& type, uint32_t value) {
  const Enumerator* known = type.find(value);
  return known ? std::string(known->prefix).append(known->name) : hex(value);
}

std::string describe(schema::End::Reader end) { return describe_ending(end.getHow(), end.getCode()); }

std::string describe_ending(schema::End::How how, uint32_t code) {
  switch (how) {
    case schema::End::How::EXITED:
      return fmt::format("exited with status {}", code);
    case schema::End::How::SIGNALLED: {
      // Linux's, from 1. The C library tells them only from version 2.32.
      static const auto names = split(
          "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
          "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH POLL PWR SYS",
          " ");
      return code - 1 < names.size() ? fmt::format("killed by SIG{}", names[code - 1])
                                     : fmt::format("killed by signal {}", code);
    }
    case schema::End::How::TIMED_OUT:
      return "stopped by the time limit";
    case schema::End::How::GONE:
      return "ended with a status that only its parent saw";
    default:
      return "unknown: the recording stops first";
  }
}

std::string describe(schema::Failure::Reader failure) {
  switch (failure.getKind()) {
    case schema::Failure::Kind::MEMORY_FAULT:
      return fmt::format("a GPU memory fault on the page at {:#x}", failure.getAddress());
    case schema::Failure::Kind::QUEUE_ERROR:
      return fmt::format("{} on queue {:#x}", constant_name(value_type("status"), failure.getCode()),
                         failure.getQueue());
    default:
      return fmt::format("a hardware exception, with code {:#x}", failure.getCode());
  }
}

std::string describe(schema::Copy::Reader copy) {
  using Kind = schema::Copy::Kind;
  const char* what = copy.getKind() == Kind::FILL       ? "fill"
                     : copy.getKind() == Kind::PREFETCH ? "prefetch"
                     : copy.getKind() == Kind::SWAP     ? "swap"
                     : is_indirect(copy)                ? "copy by pointer"
                                                        : "copy";
  const uint64_t rows = uint64_t{copy.getRows()} * copy.getSlices();
  return fmt::format("{} of {}{}", what, rows == 1 ? "" : fmt::format("{} rows of ", rows),
                     counted(copy.getSize(), "byte"));
}

}  // namespace hsarr::analysis
