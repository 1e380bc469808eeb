#include "capture/memory/stale_vram.h"

#include "hsa/agents.h"

namespace hsarr::capture {
namespace {

// Reading a new buffer ends after so many zeros in a row. Most drivers wipe VRAM, and cost no more than the glance.
constexpr uint64_t kGlance = 64 * kKiB;
constexpr uint64_t kZerosToTrust = 16 * kMiB;
constexpr uint64_t kMostWithheld = 1024 * kMiB;
constexpr uint64_t kKernelReach = 1 * kMiB;

std::array<uint64_t, 2> outer_words(ByteView bytes) {
  return {value_at<uint64_t>(bytes), value_at<uint64_t>(bytes, bytes.size() - sizeof(uint64_t))};
}

// A result may equal the byte that it replaced, but only one in 256 does. Padding agrees more often than that, a gap
// agrees in whole words, and a ragged end agrees in its outermost byte.
bool shows_through(ByteView stale, ByteView seen) {
  size_t candidates = 0, equal = 0, in_a_row = 0;
  for (size_t i = 0; i < stale.size(); ++i) {
    if (stale[i] == 0) continue;
    ++candidates;
    in_a_row = stale[i] == seen[i] ? in_a_row + 1 : 0;
    equal += stale[i] == seen[i];
    if (in_a_row == 4 || (in_a_row != 0 && (i == 0 || i + 1 == stale.size()))) return true;
  }
  return equal > candidates / 128;
}

}  // namespace

void StaleVram::look_at(Range fresh) {
  // Small buffers share a block of the driver's, for which the first stands.
  if (!driver_leaves_any_ && fresh.size() < kVramBlock && fresh.begin % kVramBlock != 0) return;
  for (uint64_t next = fresh.begin, zeros_from = next; next < fresh.end;) {
    if (next - zeros_from >= (driver_leaves_any_ ? kZerosToTrust : kGlance)) return;
    if (withheld_bytes_ >= kMostWithheld) {
      return log_.add_note(schema::Note::Kind::UNSEEN,
                           "New VRAM held more than 1 GiB of stale bytes, and the rest of "
                           "them is not in the trace.");
    }
    const uint64_t step = driver_leaves_any_ ? kVramBlock : kGlance;
    const Range piece = Range{next, align_down(next + step, kBlockSize)} & fresh;
    vram_.read(piece, [&](uint64_t address, ByteView block) {
      if (all_zero(block)) return;
      driver_leaves_any_ = true;
      zeros_from = address + block.size();
      withhold(address, block);
    });
    next = piece.end;
  }
}

void StaleVram::withhold(uint64_t address, ByteView bytes) {
  if (!log_.add_withheld(address, bytes)) return;
  blocks_[address] = {Range::of(address, bytes.size()), {bytes.begin(), bytes.end()}};
  withheld_bytes_ += bytes.size();
  for (const uint64_t word : outer_words(bytes)) {
    if (word != 0) by_outer_word_[word] = address;
  }
}

bool StaleVram::restate(uint64_t address, ByteView block) {
  return is_untouched(address, block) && log_.add_withheld(address, block);
}

bool StaleVram::is_untouched(uint64_t address, ByteView block) const {
  const auto found = blocks_.find(address);
  return found != blocks_.end() && std::ranges::equal(found->second.bytes, block);
}

void StaleVram::release(Range range) {
  for (auto next = first_ending_after(blocks_, range.begin); next != blocks_.end() && next->first < range.end;) {
    next = release(next);
  }
}

void StaleVram::release_near(uint64_t pointer, const Allocation& allocation) {
  if (blocks_.empty()) return;
  const Range all = allocation.range;
  release(all.size() <= kKernelReach ? all : Range::of(pointer, kKernelReach) & all);
}

void StaleVram::release_if_seen(uint64_t address, ByteView bytes) {
  if (blocks_.empty()) return;
  const Range range = Range::of(address, bytes.size());
  for (auto next = first_ending_after(blocks_, address); next != blocks_.end() && next->first < range.end;) {
    const Range shared = next->second.range & range;
    const bool is_seen = shows_through(ByteView(next->second.bytes).subspan(shared.begin - next->first, shared.size()),
                                       bytes.subspan(shared.begin - address, shared.size()));
    next = is_seen ? release(next) : std::next(next);
  }
  for (const uint64_t word : outer_words(bytes)) {
    if (const auto found = by_outer_word_.find(word); found != by_outer_word_.end())
      release(Range::of(found->second, 1));
  }
}

void StaleVram::forget(Range range) {
  for (auto next = blocks_.lower_bound(range.begin); next != blocks_.end() && range.contains(next->second.range);) {
    next = erase(next);
  }
}

StaleVram::Blocks::iterator StaleVram::release(Blocks::iterator block) {
  log_.release(block->second.bytes);
  return erase(block);
}

StaleVram::Blocks::iterator StaleVram::erase(Blocks::iterator block) {
  for (const uint64_t word : outer_words(block->second.bytes)) by_outer_word_.erase(word);
  withheld_bytes_ -= block->second.bytes.size();
  return blocks_.erase(block);
}

}  // namespace hsarr::capture
