#pragma once

// The live handles that were written to memory in place of recorded ones. Work may move them, whole or in halves, and
// the program may read them back, as when it has uploaded a heap block that it never cleared. They then count as the
// recorded ones.

#include <map>
#include <set>

#include "base/bytes.h"

namespace hsarr::replay {

class StandIns {
 public:
  void add(uint64_t recorded, uint64_t live) {
    recorded_by_live_[live] = recorded;
    for (const unsigned shift : {0, 32})
      halves_.insert((recorded >> shift << 32) | static_cast<uint32_t>(live >> shift));
  }
  bool empty() const { return halves_.empty(); }

  // Without the expected bytes, only whole handles can be told.
  Bytes undone_in(ByteView actual, const std::optional<Bytes>& expected) const {
    Bytes bytes(actual.begin(), actual.end());
    for_each_word(expected ? ByteView() : actual, 1, [&](uint64_t word, size_t offset) {
      if (const auto found = recorded_by_live_.find(word); found != recorded_by_live_.end())
        copy_bytes(bytes_of(found->second), &bytes[offset]);
    });
    for (size_t offset = 0; expected && offset + sizeof(uint32_t) <= actual.size(); ++offset) {
      const auto recorded = value_at<uint32_t>(*expected, offset), live = value_at<uint32_t>(actual, offset);
      if (recorded != live && halves_.contains(uint64_t{recorded} << 32 | live))
        copy_bytes(bytes_of(recorded), &bytes[offset]);
    }
    return bytes;
  }

  void serialize(auto& archive) { archive(recorded_by_live_, halves_); }

 private:
  std::map<uint64_t, uint64_t> recorded_by_live_;
  std::set<uint64_t> halves_;  // A recorded one, above the live one.
};

}  // namespace hsarr::replay
