#include "replay/memory/placement.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/debug_log.h"
#include "replay/runtime/malformed.h"

namespace hsarr::replay {
namespace {

constexpr int kReservation = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
constexpr uint64_t kMaxPadding = 4 * kMiB;

const RangeSet* reserved;  // Set before there are other threads.
std::mutex taken_lock;
RangeSet& taken = *new RangeSet;
thread_local Range wanted;
thread_local Range padding;  // What the driver library believes it has beyond the wanted range, and will give back.

void* system_mmap(uint64_t address, size_t size, int protection, int flags, int file = -1, off_t offset = 0) {
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, file, offset));
}

bool is_reserved(Range range) {
  const std::vector<Range> parts =
      reserved && reserved->overlaps(range) ? reserved->within(range) : std::vector<Range>();
  return parts.size() == 1 && parts[0] == range;
}

}  // namespace

bool reserve_addresses(const RangeSet& addresses) {
  for (const Range range : addresses.within()) {
    const void* placed = system_mmap(range.begin, range.size(), PROT_NONE, kReservation | MAP_FIXED_NOREPLACE);
    if (placed == reinterpret_cast<void*>(range.begin)) continue;
    debug_log("replay: cannot reserve {} bytes at {:#x}: {}", range.size(), range.begin,
              placed == MAP_FAILED ? std::strerror(errno) : "the kernel chose another place");
    return false;
  }
  debug_log("replay: the trace's {} stretches of addresses are reserved", addresses.within().size());
  reserved = new RangeSet(addresses);
  // Without these, the driver library would move an address to make room for guard pages, or to align it further.
  setenv("HSA_SVM_GUARD_PAGES", "0", 1);
  setenv("HSA_MAX_VA_ALIGN", "0", 1);
  return true;
}

Placement::Placement(Range range) {
  const Range pages = range.widened(kPageSize);
  const std::scoped_lock lock(taken_lock);
  if (!is_reserved(pages) || taken.overlaps(pages))
    throw malformed("places memory at {:#x}, where there is no room", range.begin);
  taken.add(pages);
  wanted = pages;
}

Placement::~Placement() {
  const Range unused = std::exchange(wanted, {});
  padding = {};
  if (!unused.empty())
    debug_log("replay: no mmap of the runtime's took the {} bytes at {:#x}", unused.size(), unused.begin);
}

}  // namespace hsarr::replay

#pragma GCC visibility push(default)

extern "C" void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  using namespace hsarr::replay;
  if (!wanted.empty() && !address && protection == PROT_NONE && flags == kReservation &&
      size - wanted.size() <= kMaxPadding) {
    padding = {wanted.end, wanted.begin + size};
    return reinterpret_cast<void*>(std::exchange(wanted, {}).begin);
  }
  if (!wanted.empty() && !address && protection == PROT_NONE) {
    hsarr::debug_log("replay: an mmap of {} bytes with the flags {:#x} is not taken for the {} bytes at {:#x}", size,
                     flags, wanted.size(), wanted.begin);
  }
  return system_mmap(reinterpret_cast<uint64_t>(address), size, protection, flags, file, offset);
}

extern "C" int munmap(void* address, size_t size) noexcept {
  using namespace hsarr::replay;
  const auto range = hsarr::Range::of(reinterpret_cast<uint64_t>(address), size);
  if (range.overlaps(padding)) return 0;
  if (!is_reserved(range)) return static_cast<int>(syscall(SYS_munmap, address, size));
  // The trace may use these addresses again.
  const std::scoped_lock lock(taken_lock);
  taken.remove(range.widened(hsarr::kPageSize));
  return system_mmap(range.begin, size, PROT_NONE, kReservation | MAP_FIXED) == MAP_FAILED ? -1 : 0;
}

#pragma GCC visibility pop
