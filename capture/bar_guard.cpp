#include "capture/bar_guard.h"

#include <sys/mman.h>

#include "capture/safe_access.h"

namespace hsarr::capture {
namespace {

constexpr uint64_t kMaxWindow = 4 * kMiB;
constexpr size_t kMaxWindows = 4096;  // Each splits a mapping, and a process may have only about 65,000.

void protect(Range pages, int protection) {
  if (mprotect(pointer_to(pages.begin), pages.size(), protection) != 0) throw_errno("cannot protect VRAM");
}

}  // namespace

void BarGuard::guard(Range range) {
  const Range pages = range.widened(kPageSize);
  {
    const std::scoped_lock lock(guarded_mutex_);
    guarded_.add(pages);
  }
  protect(pages, PROT_NONE);
}

void BarGuard::release(Range range) {
  const Range pages = range.widened(kPageSize);
  if (!guarded_.overlaps(pages)) return;
  close_all();
  protect(pages, PROT_READ | PROT_WRITE);
  const std::scoped_lock lock(guarded_mutex_);
  guarded_.remove(pages);
}

void BarGuard::release_all() {
  for (const Range pages : guarded_.within()) mprotect(pointer_to(pages.begin), pages.size(), PROT_READ | PROT_WRITE);
  open_.clear();
  const std::scoped_lock lock(guarded_mutex_);
  guarded_ = {};
}

bool BarGuard::covers(uint64_t address) {
  const std::scoped_lock lock(guarded_mutex_);
  return guarded_.overlaps(Range::of(address, 1));
}

bool BarGuard::may_cover(Range range) {
  const std::unique_lock lock(guarded_mutex_, std::try_to_lock);
  return !lock || guarded_.overlaps(range);
}

void BarGuard::open(uint64_t address, bool is_write) {
  const uint64_t page = align_down(address, kPageSize);
  Allocation* allocation = allocations_.first_overlapping(Range::of(page, kPageSize));
  if (!allocation || !guarded_.overlaps(Range::of(page, 1)) || find_containing(open_, page)) return;
  if (open_.size() >= kMaxWindows) close_all();

  // A run of faults in a row gets ever larger windows.
  const Window* below = find_containing(open_, page - 1);
  Range pages = Range::of(page, below ? std::min(2 * below->range.size(), kMaxWindow) : kPageSize);
  pages = pages & allocation->range.widened(kPageSize);
  if (const auto above = open_.upper_bound(page); above != open_.end()) pages.end = std::min(pages.end, above->first);

  Window window{pages};
  window.contested = allocation->named_by_unfinished(work_) || (allocation->escaped && work_.has_kernels());
  protect(pages, PROT_READ);
  try_read(pages.begin, pages.size(), window.before);
  protect(pages, PROT_READ | PROT_WRITE);

  // What the program is about to read is a result. It stops being one if any work may still change it.
  if (!is_write && work_.size() == 0) {
    for_each_piece(pages & allocation->range, kBlockSize, 0, [&](Range block) {
      const ByteView bytes = ByteView(window.before).subspan(block.begin - page, block.size());
      log_.check(block.begin, bytes, allocation->last_kernel);
    });
  }
  open_.emplace(page, std::move(window));
}

bool BarGuard::close_all(Writer if_contested) {
  bool changed = false;
  for (const auto& entry : std::exchange(open_, {})) {
    const Window& window = entry.second;
    protect(window.range, PROT_READ);
    Bytes after;
    for_each_piece(window.range, kBlockSize, 0, [&](Range block) {
      if (!try_read(block.begin, block.size(), after)) return;
      const ByteView before = ByteView(window.before).subspan(block.begin - window.range.begin, block.size());
      const Writer writer = window.contested ? if_contested : Writer::HOST;
      changed |= !log_difference(log_, allocations_, block.begin, before, after, writer, true).empty();
    });
    protect(window.range, PROT_NONE);
  }
  return changed;
}

bool BarGuard::peek(Range range, Bytes& into) {
  if (!guarded_.overlaps(range)) return try_read(range.begin, range.size(), into);
  close_all();
  const std::vector<Range> closed = guarded_.within(range.widened(kPageSize));
  for (const Range pages : closed) protect(pages, PROT_READ);
  const bool readable = try_read(range.begin, range.size(), into);
  for (const Range pages : closed) protect(pages, PROT_NONE);
  return readable;
}

}  // namespace hsarr::capture
