#include "analysis/diff/result_diff.h"

#include <fmt/core.h>

#include "analysis/decode/kernargs.h"

namespace hsarr::analysis {
namespace {

// The program's own memory may hold anything where no kernel writes. Clears the bytes that neither run changed.
void clear_unchanged(std::span<uint8_t> of_a, ByteView given_a, std::span<uint8_t> of_b, ByteView given_b) {
  for (size_t i = 0; i < of_a.size(); ++i) {
    if (of_a[i] == given_a[i] && of_b[i] == given_b[i]) of_a[i] = of_b[i] = 0;
  }
}

}  // namespace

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
      auto of_a = block.read(a_.trace());
      auto of_b = other_block.read(b_.trace());
      if (!(of_a && of_b) && own != other) continue;
      if (!(of_a && of_b)) {
        return fmt::format("in the {} bytes from offset {}, of which only hashes were kept", own.size(), own.begin);
      }
      const auto shared_part = [&](auto& bytes, Range whole) {
        return std::span(*bytes).subspan(shared.begin - whole.begin, shared.size());
      };
      const auto given_a = block.given ? block.given->read(a_.trace()) : std::nullopt;
      const auto given_b = other_block.given ? other_block.given->read(b_.trace()) : std::nullopt;
      if (given_a && given_b) {
        clear_unchanged(shared_part(of_a, own), shared_part(given_a, own), shared_part(of_b, other),
                        shared_part(given_b, other));
      }
      auto difference = compare_bytes(shared_part(of_a, own), shared_part(of_b, other), shared.begin,
                                      std::bind_front(&ResultComparer::is_same_pointer, this));
      if (difference) return difference;
    }
    compared_bytes_ += shared.size();
  }
  return std::nullopt;
}

Kinship ResultComparer::kinship(size_t in_a, size_t in_b) {
  const std::span<const Use> uses = a_.uses_of(a_.items()[in_a]), other_uses = b_.uses_of(b_.items()[in_b]);
  const uint64_t compared_before = compared_bytes_;
  bool differs = false;
  for (auto next = a_.results().lower_bound({in_a}); !differs && next != a_.results().end() && next->first.item == in_a;
       ++next) {
    const auto& [key, block] = *next;
    const size_t use = std::ranges::find(uses, key.region, [](const Use& use) { return use.region.id; }) - uses.begin();
    if (key.region != 0 && use >= std::min(uses.size(), other_uses.size())) continue;
    differs = compare(block, {in_b, key.region == 0 ? 0 : other_uses[use].region.id, key.offset}).has_value();
  }
  return {differs, compared_bytes_ - compared_before};
}

std::optional<std::string> compare_bytes(ByteView of_a, ByteView of_b, uint64_t offset,
                                         const std::function<bool(uint64_t, uint64_t)>& alike) {
  for (size_t at = 0;
       (at = std::ranges::mismatch(of_a.subspan(at), of_b.subspan(at)).in1 - of_a.begin()) < of_a.size();) {
    const auto start_of = [&](size_t size) { return at - std::min<size_t>(at, (offset + at) % size); };
    const size_t word = start_of(8);
    if (alike(value_at<uint64_t>(of_a, word), value_at<uint64_t>(of_b, word))) {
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
