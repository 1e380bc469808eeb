#include "capture/memory/loans.h"

#include "base/debug_log.h"

namespace hsarr::capture {
namespace {

// A GPU that has come to rest has written its caches back, so that is the better time.
constexpr uint64_t kPenaltyIfBusy = 2;

constexpr unsigned kSearchesToTrust = 2;

}  // namespace

void Loans::lend(Allocation& allocation, const Kernel* kernel, uint64_t operation) {
  if (kernel) {
    Borrower& borrower = borrowers_[kernel->symbol];
    if (borrower.clean_searches >= kSearchesToTrust && !borrower.has_kept) return;
    if (!allocation.escaped) borrower.buffers.insert(allocation.range.begin);
  }
  if (allocation.lent_since == 0) allocation.lent_since = operation;
}

// A buffer that has been freed, or is still in use, says nothing of its borrowers.
void Loans::judge_borrowers() {
  for (auto& [symbol, borrower] : borrowers_) {
    bool gave_back = false;
    std::erase_if(borrower.buffers, [&](uint64_t address) {
      const Allocation* buffer = allocations_.at(address);
      borrower.has_kept |= buffer && buffer->escaped;
      gave_back |= buffer && !buffer->is_findable();
      return !buffer || buffer->escaped || buffer->lent_since == 0;
    });
    borrower.clean_searches += gave_back;
  }
}

std::vector<Allocation*> Loans::lent_to_finished_kernels() {
  std::vector<Allocation*> lent;
  for (auto& [address, allocation] : allocations_.all()) {
    if (allocation.lent_since != 0 && !allocation.escaped && !allocation.named_by_unfinished(work_)) {
      lent.push_back(&allocation);
    }
  }
  return lent;
}

std::vector<Range> Loans::vram_used_since(uint64_t kernel) {
  std::vector<Range> ranges;
  for (const auto& [address, allocation] : allocations_.all()) {
    if (!allocation.in_vram || (allocation.last_kernel < kernel && !allocation.escaped)) continue;
    for (const Range range : allocation.changeable_parts()) ranges.push_back(range);
  }
  return ranges;
}

// False if some of it could not be read.
bool Loans::search(const std::vector<Range>& vram) {
  return std::ranges::all_of(vram, [&](Range range) {
    return vram_.read(range, [&](uint64_t, ByteView block) { allocations_.find_pointers(block); });
  });
}

void Loans::end_if_costly() {
  const uint64_t compared = host_.compared_for_loans();
  if (compared - compared_at_estimate_ < kCostOfEstimate) return;
  compared_at_estimate_ = compared;
  const std::vector<Allocation*> lent = lent_to_finished_kernels();
  if (lent.empty() || work_.has_closed_copy()) return;

  const std::vector<Range> vram = vram_used_since(std::ranges::min(lent, {}, &Allocation::lent_since)->lent_since);
  uint64_t cost = 0;
  for (const Range range : vram) cost += range.size() * kCostOfVramByte * (work_.size() == 0 ? 1 : kPenaltyIfBusy);
  if (compared - compared_at_search_ < cost) return;
  compared_at_search_ = compared;
  debug_log("capture: {} ranges of VRAM are searched for pointers to {} host buffers", vram.size(), lent.size());
  if (!search(vram)) return;
  for (Allocation* allocation : lent) allocation->lent_since = 0;
  judge_borrowers();
}

}  // namespace hsarr::capture
