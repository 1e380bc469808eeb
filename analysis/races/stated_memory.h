#pragma once

// What a trace last said that each byte holds. The recorder saves a copy's source whether it has changed or not, so
// only this tells the host's stores from bytes that are stated again.

#include <map>
#include <memory>

#include "analysis/stored_bytes.h"

namespace hsarr::analysis {

class StatedMemory {
 public:
  explicit StatedMemory(TraceReader& trace) : trace_(trace) {}

  // The bytes lie at `address`, and only these parts of them count.
  void state(uint64_t address, StoredBytes stored, const std::vector<Range>& parts);
  void forget(Range range);

  // The parts of the blob at `address` that differ from what was stated, or from zero if nothing was.
  std::vector<Range> news_in(uint64_t address, schema::Blob::Reader blob);

 private:
  struct Piece {
    Range range;
    uint64_t address = 0;  // Of the first of `bytes`.
    std::shared_ptr<const StoredBytes> bytes;
  };

  TraceReader& trace_;
  std::map<uint64_t, Piece> pieces_;
};

}  // namespace hsarr::analysis
