#include "base/spilled_vector.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/destination.h"
#include "base/range.h"
#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr uint64_t kMostHeld = 256 * kKiB;
constexpr uint64_t kSpillBlock = 128 * kKiB;

}  // namespace

uint8_t* SpilledBytes::Spill::at(uint64_t offset) {
  const uint64_t block = offset / kSpillBlock;
  if (std::ranges::find(recent_blocks, block) == recent_blocks.end()) {
    recent_blocks[misses++ % recent_blocks.size()] = block;
    // The file keeps the pages, and any that is used again comes back by itself.
    if (misses % recent_blocks.size() == 0) madvise(mapping.data(), mapping.size(), MADV_DONTNEED);
  }
  return mapping.data() + offset;
}

void SpilledBytes::grow(uint64_t size) {
  size += size / 2;
  if (size <= kMostHeld) return held_.resize(size);
  if (!spill_) spill_ = std::make_unique<Spill>(Spill{nameless_file_in(folder_for_staging())});
  // A full disk must show here, and not as a signal at some later store.
  if (const int error = posix_fallocate(spill_->file.descriptor(), 0, static_cast<off_t>(size))) {
    throw Error(fmt::format("cannot extend a temporary file in {}: {}; set TMPDIR to a folder with more room",
                            folder_for_staging().string(), std::strerror(error)));
  }
  spill_->mapping = MappedMemory(spill_->file, 0, size);
  copy_bytes(std::exchange(held_, {}), spill_->mapping.data());
}

}  // namespace hsarr
