#pragma once

#include <functional>

#include "analysis/diff/matching.h"
#include "analysis/diff/work_list.h"

namespace hsarr::analysis {

// Where bytes that lie at `offset` first differ, but for words of 8 bytes that are `alike`.
std::optional<std::string> compare_bytes(ByteView of_a, ByteView of_b, uint64_t offset,
                                         const std::function<bool(uint64_t, uint64_t)>& alike);

// Compares the bytes that both traces checked, wherever their checks were cut.
class ResultComparer {
 public:
  ResultComparer(const WorkList& a, const WorkList& b) : a_(a), b_(b) {}

  // How a block of A's differs from what B checked under the corresponding key; nothing if it does not.
  std::optional<std::string> compare(const ResultBlock& block, ResultKey key_in_b);

  // How the results of two items that do the same work compare, if each buffer that one names is the other's.
  Kinship kinship(size_t in_a, size_t in_b);

  uint64_t compared_bytes() const { return compared_bytes_; }

 private:
  bool is_same_pointer(uint64_t in_a, uint64_t in_b) const;

  const WorkList& a_;
  const WorkList& b_;
  uint64_t compared_bytes_ = 0;
};

}  // namespace hsarr::analysis
