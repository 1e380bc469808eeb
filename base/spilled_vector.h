#pragma once

// For what an analysis keeps of each operation, of which a trace may have many millions. Past 256 KiB the values lie in
// a nameless file in TMPDIR, and only those in recent use take memory.

#include <array>
#include <memory>

#include "base/file.h"

namespace hsarr {

class SpilledBytes {
 public:
  // Throws Error if the disk is full.
  void reserve(uint64_t size) {
    if (size > (spill_ ? spill_->mapping.size() : held_.size())) grow(size);
  }
  uint8_t* at(uint64_t offset) const { return spill_ ? spill_->at(offset) : held_.data() + offset; }

 private:
  struct Spill {
    File file;
    MappedMemory mapping;
    std::array<uint64_t, 4> recent_blocks{};
    size_t misses = 0;

    uint8_t* at(uint64_t offset);
  };

  void grow(uint64_t size);

  mutable Bytes held_;
  std::unique_ptr<Spill> spill_;
};

// As with std::vector, growing it ends all references.
template <typename T>
class SpilledVector {
 public:
  SpilledVector() = default;
  SpilledVector(size_t size, const T& value) { grow_to(size, value); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) { return *pointer_to(index); }
  const T& operator[](size_t index) const { return *pointer_to(index); }

  T& push_back(T value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes_.reserve((size_ + 1) * sizeof(T));
    return *std::construct_at(pointer_to(size_++), value);
  }
  void grow_to(size_t size, const T& value = {}) {
    while (size_ < size) push_back(value);
  }

  // For lists that are kept one after another.
  struct Slice {
    size_t first = 0, size = 0;
  };
  Slice append(std::span<const T> values) {
    for (const T& value : values) push_back(value);
    return {size_ - values.size(), values.size()};
  }
  std::span<const T> operator[](Slice slice) const { return {pointer_to(slice.first), slice.size}; }

 private:
  T* pointer_to(size_t index) const { return reinterpret_cast<T*>(bytes_.at(index * sizeof(T))); }

  SpilledBytes bytes_;
  size_t size_ = 0;
};

}  // namespace hsarr
