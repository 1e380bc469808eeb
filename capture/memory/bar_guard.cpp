#include "capture/memory/bar_guard.h"

#include <sys/mman.h>

#include <bit>

#include "base/debug_log.h"
#include "base/streaming_read.h"
#include "capture/hooks/debugger.h"
#include "capture/hooks/hip_copies.h"
#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

constexpr uint64_t kMaxWindow = 4 * kMiB;
constexpr size_t kMaxWindows = 4096;           // Each splits a mapping, and a process may have only about 65,000.
constexpr uint64_t kLeastForGpu = 128 * kKiB;  // Below this, starting a copy takes about as long as the CPU's loads.

// These are read at every launch, at some tens of megabytes a second.
constexpr uint64_t kLargestAlwaysOpen = 256 * kKiB;
constexpr uint64_t kMostAlwaysOpen = 1 * kMiB;

void protect(Range pages, int protection) {
  if (mprotect(pointer_to(pages.begin), pages.size(), protection) == 0) return;
  throw_errno(fmt::format("cannot protect {} bytes of VRAM at {:#x}", pages.size(), pages.begin));
}

bool read_through_bar(Range range, Bytes& into) {
  into.resize(range.size());
  if (try_access(range, [&] { streaming_read(into.data(), pointer_to(range.begin), range.size()); })) return true;
  into.clear();
  return false;
}

}  // namespace

void BarGuard::guard(Range range) {
  if (lifted_) return keep_open(range);
  const Range pages = range.widened(kPageSize);
  {
    const std::scoped_lock lock(guarded_mutex_);
    guarded_.add(pages);
  }
  protect(pages, PROT_NONE);
  readable_.remove(pages);
}

void BarGuard::release(Range range) {
  const Range pages = range.widened(kPageSize);
  if (const auto first = always_open_.lower_bound(range.begin);
      first != always_open_.end() && first->first < range.end) {
    close_all();
    always_open_.erase(first, always_open_.lower_bound(range.end));
  }
  if (!guarded_.overlaps(pages)) return;
  close_all();
  protect(pages, PROT_READ | PROT_WRITE);
  readable_.remove(pages);
  const std::scoped_lock lock(guarded_mutex_);
  guarded_.remove(pages);
}

void BarGuard::release_all() {
  for (const Range pages : guarded_.within()) mprotect(pointer_to(pages.begin), pages.size(), PROT_READ | PROT_WRITE);
  open_.clear();
  always_open_.clear();
  readable_ = {};
  const std::scoped_lock lock(guarded_mutex_);
  guarded_ = {};
}

void BarGuard::lift() {
  debug_log("capture: the guard on VRAM is lifted");
  lifted_ = true;
  for (const auto& [address, allocation] : allocations_.all()) {
    if (!allocation.in_vram || !guarded_.overlaps(allocation.range)) continue;
    close_all();
    // Stores are still held up while its contents are read.
    protect(allocation.range.widened(kPageSize), PROT_READ);
    keep_open(allocation.range);
    protect(allocation.range.widened(kPageSize), PROT_READ | PROT_WRITE);
  }
  readable_ = {};
  const std::scoped_lock lock(guarded_mutex_);
  guarded_ = {};
}

void BarGuard::keep_open(Range range) {
  uint64_t total = 0;
  for (const auto& [address, window] : always_open_) total += window.range.size();
  const Allocation* allocation = allocations_.at(range.begin);
  for (const Range part : allocation && allocation->variables ? *allocation->variables : std::vector{range}) {
    if (part.size() > kLargestAlwaysOpen || (total += part.size()) > kMostAlwaysOpen) {
      log_.note(schema::Note::Kind::UNSEEN,
                fmt::format("Under a debugger, stores that the CPU makes straight into large buffers of VRAM are not "
                            "recorded. If there are any, set {}=1 and tell gdb `handle SIGSEGV nostop noprint`.",
                            kKeepGuardVariable));
    } else if (Window window{part}; !part.empty() && read_through_bar(part, window.before)) {
      stale_.release(part);
      note_stored(part);
      always_open_.emplace(part.begin, std::move(window));
    }
  }
}

bool BarGuard::compare_always_open(Writer if_contested) {
  bool changed = false;
  const bool device_ran = if_contested == Writer::HOST_OR_FINISHED || work_.size() != 0;
  for (auto& [address, window] : always_open_) {
    const Allocation* allocation = allocations_.at(address);
    const bool contested = allocation && device_ran && !allocation->is_new_to_gpu();
    if (log_changes(window, contested ? if_contested : Writer::HOST)) {
      changed = true;
      window.contested |= contested;
    }
    if (allocation && work_.size() == 0 && std::exchange(window.contested, false)) check(window, *allocation);
  }
  return changed;
}

bool BarGuard::covers(uint64_t address) {
  const std::scoped_lock lock(guarded_mutex_);
  return guarded_.overlaps(Range::of(address, 1));
}

bool BarGuard::may_cover(Range range) {
  const std::unique_lock lock(guarded_mutex_, std::try_to_lock);
  return !lock || guarded_.overlaps(range);
}

bool BarGuard::open(uint64_t address, bool is_write) {
  const uint64_t page = align_down(address, kPageSize);
  Allocation* allocation = allocations_.first_overlapping(Range::of(page, kPageSize));
  if (const Window* known = find_containing(open_, page); known && known->is_read_only && is_write) close_all();
  if (!allocation || !guarded_.overlaps(Range::of(page, 1)) || find_containing(open_, page)) return false;
  if (open_.size() >= kMaxWindows) close_all();

  // A run of faults in a row gets ever larger windows.
  const Window* below = find_containing(open_, page - 1);
  Range pages = Range::of(page, below ? std::min(2 * below->range.size(), kMaxWindow) : kPageSize);
  pages = pages & allocation->range.widened(kPageSize);
  if (const auto above = open_.upper_bound(page); above != open_.end()) pages.end = std::min(pages.end, above->first);

  Window window{pages};
  window.contested = allocation->named_by_unfinished(work_) || (allocation->escaped && work_.has_kernels());
  window.is_read_only = allocation->is_shared && !is_write;
  const bool is_upload = is_write && below && allocation->is_new_to_gpu();
  if (!is_upload) {
    protect(pages, PROT_READ);
    read(pages, window.before);
    stale_.release(pages);  // A store of the byte that is already there will not be seen.
  }
  if (!window.is_read_only) protect(pages, PROT_READ | PROT_WRITE);
  readable_.remove(pages);

  if (!window.is_read_only && !claim_fault_for_copy(allocation->range)) note_stored(pages & allocation->range);

  // What the program is about to read is a result. It stops being one if any work may still change it.
  if (!is_write && work_.size() == 0) check(window, *allocation);
  if (std::has_single_bit(++faults_)) debug_log("capture: the guard has taken fault {}, at {:#x}", faults_, address);
  return open_.emplace(page, std::move(window)).first->second.contested || allocation->is_shared;
}

bool BarGuard::has_open_shared_pages() const {
  return std::ranges::any_of(open_, [&](const auto& entry) {
    const Allocation* allocation = allocations_.first_overlapping(entry.second.range);
    return allocation && allocation->is_shared;
  });
}

void BarGuard::note_stored(Range range) {
  log_.add([&](schema::Event::Builder event) {
    schema::Stored::Builder stored = event.initStored();
    stored.setAddress(range.begin);
    stored.setSize(range.size());
  });
}

void BarGuard::check(const Window& window, const Allocation& allocation) {
  const Range range = Range::of(window.range.begin, window.before.size()) & allocation.range;
  for_each_piece(range, kBlockSize, 0, [&](Range block) {
    const ByteView bytes = ByteView(window.before).subspan(block.begin - window.range.begin, block.size());
    log_.check(block.begin, bytes, allocation.last_kernel);
  });
}

// The range is readable.
bool BarGuard::read(Range range, Bytes& into) {
  const Allocation* allocation = range.size() >= kLeastForGpu ? allocations_.at(range.begin) : nullptr;
  // A load cannot pass the CPU's stores on the bus, so after one the GPU sees them all.
  const bool read_by_gpu = allocation && allocation->range.contains(range) &&
                           read_through_bar({range.end - 1, range.end}, into) && vram_.read_if_safe(range, into);
  return read_by_gpu || read_through_bar(range, into);
}

// Leaves the window's present contents in `before`.
bool BarGuard::log_changes(Window& window, Writer writer) {
  Bytes after;
  if (!read(window.range, after)) return false;
  bool changed = window.before.empty();
  for_each_piece(window.range, kBlockSize, 0, [&](Range block) {
    const auto part = [&](ByteView bytes) { return bytes.subspan(block.begin - window.range.begin, block.size()); };
    if (window.before.empty()) return log_write(log_, allocations_, block.begin, part(after), writer);
    const Origin origin{.writer = writer, .same_look = look_has_unknown_ && writer != Writer::HOST};
    if (log_difference(log_, allocations_, block.begin, part(window.before), part(after), origin, true).empty()) return;
    changed = true;
    look_has_unknown_ = writer != Writer::HOST;
  });
  window.before = std::move(after);
  return changed;
}

bool BarGuard::close_all(Writer if_contested) {
  look_has_unknown_ = false;
  if (lifted_ && open_.empty()) return compare_always_open(if_contested);
  bool changed = false;
  for (auto& [address, window] : std::exchange(open_, {})) {
    protect(window.range, PROT_READ);
    if (!window.is_read_only) changed |= log_changes(window, window.contested ? if_contested : Writer::HOST);
    protect(window.range, PROT_NONE);
  }
  return changed;
}

bool BarGuard::peek(Range range, Bytes& into) {
  if (guarded_.overlaps(range)) {
    close_all();
    // They stay so, since a graph's kernargs are read again at each launch.
    for (const Range pages : guarded_.within(range.widened(kPageSize))) {
      if (readable_.within(pages) == std::vector{pages}) continue;
      protect(pages, PROT_READ);
      readable_.add(pages);
    }
  }
  return read_through_bar(range, into);
}

}  // namespace hsarr::capture
