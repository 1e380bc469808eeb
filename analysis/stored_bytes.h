#pragma once

#include <optional>

#include "format/trace_reader.h"

namespace hsarr::analysis {

// A blob that outlives its event, and takes no room unless the event itself held the bytes.
struct StoredBytes {
  StoredBytes() = default;
  explicit StoredBytes(schema::Blob::Reader blob);
  explicit StoredBytes(ByteView bytes) : size(bytes.size()), held(bytes.begin(), bytes.end()) {}

  std::optional<Bytes> read(TraceReader& trace) const;  // If they were stored.

  uint32_t size = 0;
  Hash hash;
  Bytes held;
};

}  // namespace hsarr::analysis
