#include "analysis/diff/upload_diff.h"

#include "analysis/diff/result_diff.h"

namespace hsarr::analysis {

std::optional<std::string> upload_difference(const WorkList& a, const WorkItem& in_a, const WorkList& b,
                                             const WorkItem& in_b) {
  const auto are_addresses = [](uint64_t one, uint64_t other) {
    return may_be_upper_half_of_address(one >> 32) && may_be_upper_half_of_address(other >> 32);
  };
  auto other = in_b.uploads.begin();
  for (const Upload& own : in_a.uploads) {
    const Range own_range = Range::of(own.offset, own.size);
    const auto precedes = [&](const Upload& one) { return one.use != own.use || one.offset + one.size <= own.offset; };
    other = std::find_if_not(other != in_b.uploads.end() && other->use == own.use && other->offset <= own.offset
                                 ? other
                                 : in_b.uploads.begin(),
                             in_b.uploads.end(), precedes);
    for (auto next = other; next != in_b.uploads.end() && next->use == own.use; ++next) {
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
