#include "analysis/diff/upload_diff.h"

#include "analysis/diff/result_diff.h"

namespace hsarr::analysis {

std::optional<std::string> upload_difference(const WorkList& a, const WorkItem& in_a, const WorkList& b,
                                             const WorkItem& in_b) {
  const auto are_addresses = [](uint64_t one, uint64_t other) {
    return may_be_upper_half_of_address(one >> 32) && may_be_upper_half_of_address(other >> 32);
  };
  const std::span<const Upload> others = b.uploads_of(in_b);
  auto other = others.begin();
  for (const Upload& own : a.uploads_of(in_a)) {
    const Range own_range = Range::of(own.offset, own.size);
    const auto precedes = [&](const Upload& one) { return one.use != own.use || one.offset + one.size <= own.offset; };
    other = std::find_if_not(
        other != others.end() && other->use == own.use && other->offset <= own.offset ? other : others.begin(),
        others.end(), precedes);
    for (auto next = other; next != others.end() && next->use == own.use; ++next) {
      const Range other_range = Range::of(next->offset, next->size), shared = own_range & other_range;
      if (shared.empty()) break;
      if (own_range == other_range && own.hash == next->hash && own.held == next->held) continue;
      const auto of_a = own.read(a.trace()), of_b = next->read(b.trace());
      if (!of_a || !of_b) continue;
      const auto difference = compare_bytes(ByteView(*of_a).subspan(shared.begin - own_range.begin, shared.size()),
                                            ByteView(*of_b).subspan(shared.begin - other_range.begin, shared.size()),
                                            shared.begin, are_addresses);
      if (difference) return difference;
    }
  }
  return std::nullopt;
}

}  // namespace hsarr::analysis
