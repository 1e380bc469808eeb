#include "analysis/diff/result_diff.h"

#include <fmt/core.h>

#include "analysis/decode/kernargs.h"

namespace hsarr::analysis {

std::optional<std::string> ResultComparer::compare(const ResultBlock& block, ResultKey key) {
  const Range own = Range::of(key.offset, block.size);
  auto next = b_.results().lower_bound({key.item, key.region, own.begin - std::min(own.begin, kBlockSize)});
  const auto end = b_.results().lower_bound({key.item, key.region, own.end});
  for (; next != end; ++next) {
    const ResultBlock& other_block = next->second;
    const Range other = Range::of(next->first.offset, other_block.size);
    const Range shared = own & other;
    if (shared.empty() || block.history != other_block.history) continue;
    if (own != other || block.hash != other_block.hash) {
      const auto of_a = a_.bytes_of(block);
      const auto of_b = b_.bytes_of(other_block);
      if (!(of_a && of_b) && own != other) continue;
      if (!(of_a && of_b)) {
        return fmt::format("in the {} bytes from offset {}, of which only hashes were kept", own.size(), own.begin);
      }
      auto difference = compare_bytes(ByteView(*of_a).subspan(shared.begin - own.begin, shared.size()),
                                      ByteView(*of_b).subspan(shared.begin - other.begin, shared.size()), shared.begin);
      if (difference) return difference;
    }
    compared_bytes_ += shared.size();
  }
  return std::nullopt;
}

std::optional<std::string> ResultComparer::compare_bytes(ByteView of_a, ByteView of_b, uint64_t offset) const {
  for (size_t at = 0;
       (at = std::ranges::mismatch(of_a.subspan(at), of_b.subspan(at)).in1 - of_a.begin()) < of_a.size();) {
    const auto start_of = [&](size_t size) { return at - std::min<size_t>(at, (offset + at) % size); };
    const size_t word = start_of(8);
    if (is_same_pointer(value_at<uint64_t>(of_a, word), value_at<uint64_t>(of_b, word))) {
      at = std::min(word + 8, of_a.size());
      continue;
    }
    const size_t first = start_of(4);
    const auto value_in = [&](ByteView bytes) {
      return value_text(bytes.subspan(first, std::min<size_t>(4, bytes.size() - first)));
    };
    return fmt::format("at offset {}: the 32-bit word there is {} in A and {} in B", offset + at, value_in(of_a),
                       value_in(of_b));
  }
  return std::nullopt;
}

// Buffers move by whole pages from one run to the next.
bool ResultComparer::is_same_pointer(uint64_t in_a, uint64_t in_b) const {
  return (in_a - in_b) % kPageSize == 0 && a_.was_allocated(in_a) && b_.was_allocated(in_b);
}

}  // namespace hsarr::analysis
