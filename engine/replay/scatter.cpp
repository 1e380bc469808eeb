#include "engine/replay/scatter.h"

#include <cmath>

#include "replay/verify/tolerance.h"

namespace hsarr::engine {
namespace {

using replay::FloatType;

struct Precision {
  double last_bit;
  double slack;  // How many times further off a GPU may be than a few runs on the emulator are.
};
constexpr std::array<Precision, 4> kPrecisions{{{0x1p-10, 4}, {0x1p-7, 4}, {0x1p-23, 64}, {0x1p-52, 64}}};

constexpr double kWild = 0.25;

// The largest difference, relative to its number or else to a typical one: what is left when terms cancel has the
// error of those terms.
double largest_distance(const std::vector<double>& from, const std::vector<double>& to) {
  std::vector<double> magnitudes;
  for (const double value : from) {
    if (std::isfinite(value) && value != 0) magnitudes.push_back(std::abs(value));
  }
  const auto median = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, median);
  const double typical = magnitudes.empty() ? 0 : *median;
  double largest = 0;
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == to[i] || (std::isnan(from[i]) && std::isnan(to[i]))) continue;
    const double distance = std::abs(from[i] - to[i]) / std::max(std::abs(from[i]), typical);
    largest = std::isnan(distance) ? INFINITY : std::max(largest, distance);
  }
  return largest;
}

}  // namespace

Scatter::Scatter(uint64_t address, ByteView recorded, ByteView replayed, const Sources& sources)
    : address_(address),
      has_wide_source_(std::ranges::any_of(sources.operations, &isa::Inexact::is_wide)),
      has_approximate_source_(
          std::ranges::count(sources.operations, isa::Inexact::Cause::approximation, &isa::Inexact::cause) != 0),
      error_(distances(replayed, recorded)) {
  for (size_t i = 0; i < looks_like_.size(); ++i) {
    looks_like_[i] = std::isfinite(replay::largest_error(replay::kFloatTypes[i], address, recorded, replayed));
  }
}

// Bytes that differ, and yet give equal numbers or none, are not of that type.
Scatter::Distances Scatter::distances(ByteView from, ByteView to) const {
  Distances result{};
  if (std::ranges::equal(from, to)) return result;
  for (size_t i = 0; i < result.size(); ++i) {
    const FloatType type = replay::kFloatTypes[i];
    result[i] = largest_distance(replay::values_of(type, address_, from), replay::values_of(type, address_, to));
    if (result[i] == 0) result[i] = INFINITY;
  }
  return result;
}

void Scatter::add_runs(ByteView one, ByteView other) {
  const Distances found = distances(one, other);
  for (size_t i = 0; i < noise_.size(); ++i) noise_[i] = std::max(noise_[i], found[i]);
}

bool Scatter::has_moved() const { return noise_ != Distances{}; }

// Rounding errors look smallest in the type that they were made in. But every other float is also the lower half of a
// double, so that type needs more of a reason.
FloatType Scatter::type() const {
  const Distances& seen = has_moved() ? noise_ : error_;
  const auto* narrow = std::min_element(seen.begin(), seen.end() - 1);
  const bool may_be_double = has_wide_source_ || (has_moved() && *narrow > 0x1p-12);
  return may_be_double && seen.back() < *narrow ? FloatType::f64 : replay::kFloatTypes[narrow - seen.begin()];
}

Scatter::Finding Scatter::finding() const {
  const auto index = static_cast<size_t>(type());
  if (noise_[index] >= kWild) return Finding::anything;
  const auto [last_bit, slack] = kPrecisions[index];
  // A GPU's approximation may change a last bit that neither way of rounding does.
  const double least = has_approximate_source_ && looks_like_[index] ? 2 * last_bit : 0;
  const double limit = std::max(slack * noise_[index], least);
  if (error_[index] <= limit) return Finding::last_bits;
  return has_moved() && error_[index] > 100 * limit ? Finding::far_beyond : Finding::beyond;
}

}  // namespace hsarr::engine
