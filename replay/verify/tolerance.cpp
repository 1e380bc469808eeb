#include "replay/verify/tolerance.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

namespace hsarr::replay {
namespace {

constexpr double kIntolerable = std::numeric_limits<double>::infinity();

struct Encoding {
  size_t size;
  int fraction_bits;

  uint64_t sign() const { return uint64_t{1} << (8 * size - 1); }
  uint64_t fraction(uint64_t bits) const { return bits & ((uint64_t{1} << fraction_bits) - 1); }
  int exponent(uint64_t bits) const { return static_cast<int>((bits & (sign() - 1)) >> fraction_bits); }
  int top_exponent() const { return exponent(UINT64_MAX); }
  bool is_finite(uint64_t bits) const { return exponent(bits) != top_exponent(); }
  bool is_subnormal(uint64_t bits) const { return exponent(bits) == 0 && fraction(bits) != 0; }
  bool is_near_underflow(uint64_t bits) const { return exponent(bits) != 0 && exponent(bits) <= top_exponent() / 8; }

  // Arithmetic makes this NaN, with either sign. The others have the bits of small negative integers.
  bool is_default_nan(uint64_t bits) const {
    return !is_finite(bits) && fraction(bits) == uint64_t{1} << (fraction_bits - 1);
  }

  double value(uint64_t bits) const {
    if (size == sizeof(double)) return std::bit_cast<double>(bits);
    if (size == sizeof(float)) return std::bit_cast<float>(static_cast<uint32_t>(bits));
    const uint64_t significand = fraction(bits) | uint64_t{exponent(bits) != 0} << fraction_bits;
    const int scale = std::max(exponent(bits), 1) - top_exponent() / 2 - fraction_bits;
    const double magnitude = is_finite(bits) ? std::ldexp(significand, scale) : fraction(bits) != 0 ? NAN : INFINITY;
    return (bits & sign()) != 0 ? -magnitude : magnitude;
  }
};

constexpr Encoding kEncodings[] = {{2, 10}, {2, 7}, {4, 23}, {8, 52}};  // By FloatType.

// The lower half of a small 32-bit integer looks like any 16-bit float, so only many such words together tell.
bool holds_small_integers(uint64_t address, ByteView block) {
  constexpr int32_t kSmall = 1 << 23;
  constexpr size_t kEnough = 16;
  size_t count = 0;
  for (size_t at = -address % 4; at + 4 <= block.size(); at += 4) {
    const auto word = value_at<int32_t>(block, at);
    if (word <= -kSmall || word >= kSmall) return false;
    count += word != 0;
  }
  return count >= kEnough;
}

class FloatComparison {
 public:
  FloatComparison(FloatType type, uint64_t address, ByteView expected, ByteView actual)
      : type_(type),
        encoding_(kEncodings[static_cast<size_t>(type)]),
        address_(address),
        expected_(expected),
        actual_(actual),
        of_integers_(encoding_.size < 4 && holds_small_integers(address, expected)) {}

  // Calls visit(element, error) for each element that differs, until that gives false.
  template <typename Visit>
  void for_each_deviation(Visit visit) {
    for (size_t at = next_difference(0); at < expected_.size();) {
      const size_t into = (address_ + at) % encoding_.size;
      const bool is_whole = into <= at && at - into + encoding_.size <= expected_.size();
      const Range element = is_whole ? Range::of(at - into, encoding_.size) : Range::of(at, 1);
      if (!visit(element, is_whole ? error_at(element.begin) : kIntolerable)) return;
      at = next_difference(element.end);
    }
  }

  std::string describe(Range element) {
    const size_t at = element.begin;
    if (element.size() == 1) return fmt::format("expected the byte {:#04x}, got {:#04x}", expected_[at], actual_[at]);
    const uint64_t wanted = bits_at(expected_, at), got = bits_at(actual_, at);
    if (!is_like_integer(wanted) && !is_like_integer(got)) {
      return fmt::format("expected the {} {}, got {}", name(type_), encoding_.value(wanted), encoding_.value(got));
    }
    return fmt::format("expected the bits {:#x}, got {:#x}, which get no tolerance since they look like integers",
                       wanted, got);
  }

 private:
  size_t next_difference(size_t at) const {
    constexpr size_t kStride = 256;
    const uint8_t *expected = expected_.data(), *actual = actual_.data();
    while (at + kStride <= expected_.size() && std::memcmp(expected + at, actual + at, kStride) == 0) at += kStride;
    return std::mismatch(expected + at, expected + expected_.size(), actual + at).first - expected;
  }

  uint64_t bits_at(ByteView block, size_t at) const { return value_at<uint64_t>(block.subspan(at, encoding_.size)); }

  // Small integers have the bits of subnormals. Floats that fade so far have neighbours that are almost as small.
  bool underflows() {
    if (underflows_) return *underflows_;
    underflows_ = false;
    for (size_t at = -address_ % encoding_.size; at + encoding_.size <= expected_.size(); at += encoding_.size) {
      *underflows_ |= encoding_.is_near_underflow(bits_at(expected_, at));
    }
    return *underflows_;
  }

  bool is_like_integer(uint64_t bits) {
    if (of_integers_) return true;
    if (encoding_.is_finite(bits)) return encoding_.is_subnormal(bits) && !underflows();
    return encoding_.fraction(bits) != 0 && !encoding_.is_default_nan(bits);
  }

  double error_at(size_t at) {
    const uint64_t wanted = bits_at(expected_, at), got = bits_at(actual_, at);
    if (is_like_integer(wanted) || is_like_integer(got)) return kIntolerable;
    if (encoding_.is_default_nan(wanted) && encoding_.is_default_nan(got)) return 0;
    if (!encoding_.is_finite(wanted) || !encoding_.is_finite(got)) return kIntolerable;
    const double a = encoding_.value(wanted), b = encoding_.value(got);
    return a == b ? 0 : std::abs(a - b) / std::max(std::abs(a), std::abs(b));
  }

  FloatType type_;
  Encoding encoding_;
  uint64_t address_;
  ByteView expected_;
  ByteView actual_;
  bool of_integers_;
  std::optional<bool> underflows_;
};

}  // namespace

std::optional<Deviation> first_beyond(Tolerance tolerance, uint64_t address, ByteView expected, ByteView actual) {
  FloatComparison comparison(tolerance.type, address, expected, actual);
  std::optional<Deviation> first;
  comparison.for_each_deviation([&](Range element, double error) {
    if (error > tolerance.relative) first = Deviation{element.begin, comparison.describe(element)};
    return !first;
  });
  return first;
}

double largest_error(FloatType type, uint64_t address, ByteView expected, ByteView actual) {
  double largest = 0;
  FloatComparison(type, address, expected, actual).for_each_deviation([&](Range, double error) {
    largest = std::max(largest, error);
    return largest != kIntolerable;
  });
  return largest;
}

std::vector<double> values_of(FloatType type, uint64_t address, ByteView block) {
  const Encoding encoding = kEncodings[static_cast<size_t>(type)];
  std::vector<double> values;
  for (size_t at = -address % encoding.size; at + encoding.size <= block.size(); at += encoding.size) {
    values.push_back(encoding.value(value_at<uint64_t>(block.subspan(at, encoding.size))));
  }
  return values;
}

}  // namespace hsarr::replay
