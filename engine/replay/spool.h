#pragma once

// Bytes that a replayer sends, which may be more than fit in memory.

#include <map>
#include <optional>

#include "base/file.h"
#include "base/range.h"

namespace hsarr::engine {

class Spool {
 public:
  explicit Spool(File empty) : file_(std::move(empty)) {}

  // These return where the bytes are. Zeros take no room.
  Range add(ByteView bytes);
  Range add_zeros(uint64_t size);

  Bytes read(Range place) const;

  File take_file() && { return std::move(file_); }

 private:
  File file_;
  uint64_t size_ = 0;
};

// What a replay computed for each check that failed.
class Differences {
 public:
  explicit Differences(File empty) : spool_(std::move(empty)) {}

  void add(uint64_t event, ByteView actual) { places_[event] = spool_.add(actual); }
  std::optional<Bytes> at(uint64_t event) const;
  size_t size() const { return places_.size(); }

 private:
  Spool spool_;
  std::map<uint64_t, Range> places_;
};

}  // namespace hsarr::engine
