#pragma once

// How far the results of one check move from run to run, and whether the recorded ones lie within that.

#include <array>

#include "engine/replay/upstream.h"
#include "replay/request.h"

namespace hsarr::engine {

class Scatter {
 public:
  enum class Finding {
    last_bits,  // Both are rounding errors, of numbers of type().
    anything,   // The runs disagree wildly among themselves, as when an order or an index is at stake.
    beyond,     // The recorded results lie further off than any run has so far.
    far_beyond,
  };

  // `address` says how the elements are aligned.
  Scatter(uint64_t address, ByteView recorded, ByteView replayed, const Sources& sources);

  void add_runs(ByteView one, ByteView other);

  replay::FloatType type() const;
  Finding finding() const;

 private:
  using Distances = std::array<double, std::size(replay::kFloatTypes)>;

  Distances distances(ByteView from, ByteView to) const;
  bool has_moved() const;

  uint64_t address_;
  bool has_wide_source_, has_approximate_source_;
  Distances error_, noise_{};
  std::array<bool, std::size(replay::kFloatTypes)> looks_like_{};
};

}  // namespace hsarr::engine
