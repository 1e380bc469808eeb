#pragma once

// A copy of a buffer. A block that is one byte over and over, as much of a pool is, takes no memory until it is wanted.

#include <sys/mman.h>

#include "base/file.h"
#include "base/range.h"

namespace hsarr::capture {

class ShadowBytes {
 public:
  explicit ShadowBytes(Range buffer)  // As zeros.
      : begin_(buffer.begin), bytes_(buffer.size()), fills_(align_up(buffer.size(), kBlockSize) / kBlockSize, 0) {}

  // Blocks count from the buffer's first byte.
  void set_block(uint64_t address, ByteView block) {
    std::optional<uint8_t>& fill = fills_[block_of(address)];
    fill = is_all(block[0], block) ? std::optional(block[0]) : std::nullopt;
    if (fill) return;
    constexpr int kPopulateWrite = 23;  // Cheaper than a fault for each page. Older kernels refuse it, to no harm.
    madvise(pointer_to(address), block.size(), kPopulateWrite);
    copy_bytes(block, pointer_to(address));
  }

  // For bytes within one block.
  bool equals(uint64_t address, ByteView bytes) const {
    const std::optional<uint8_t> fill = fills_[block_of(address)];
    return fill ? is_all(*fill, bytes) : std::memcmp(bytes.data(), pointer_to(address), bytes.size()) == 0;
  }

  std::span<uint8_t> at(Range range) {
    for_each_piece(range, kBlockSize, begin_, [&](Range part) {
      const uint64_t offset = block_of(part.begin) * kBlockSize;
      if (const uint8_t fill = std::exchange(fills_[block_of(part.begin)], std::nullopt).value_or(0))
        std::memset(bytes_.data() + offset, fill, std::min(kBlockSize, bytes_.size() - offset));
    });
    return {pointer_to(range.begin), range.size()};
  }

 private:
  static bool is_all(uint8_t value, ByteView bytes) {
    return bytes[0] == value && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
  }
  size_t block_of(uint64_t address) const { return (address - begin_) / kBlockSize; }
  uint8_t* pointer_to(uint64_t address) const { return bytes_.data() + (address - begin_); }

  uint64_t begin_;
  MappedMemory bytes_;
  std::vector<std::optional<uint8_t>> fills_;  // By block. Nothing if it is in `bytes_`.
};

}  // namespace hsarr::capture
