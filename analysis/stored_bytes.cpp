#include "analysis/stored_bytes.h"

namespace hsarr::analysis {

StoredBytes::StoredBytes(schema::Blob::Reader blob)
    : size(blob.getSize()), hash(content_hash(blob)), held(blob.getBytes().begin(), blob.getBytes().end()) {}

std::optional<Bytes> StoredBytes::read(TraceReader& trace) const {
  if (held.size() == size) return held;
  capnp::MallocMessageBuilder message(16);
  auto blob = message.initRoot<schema::Blob>();
  blob.setSize(size);
  blob.setHashLow(hash.low);
  blob.setHashHigh(hash.high);
  return trace.has(blob) ? std::optional(trace.read(blob)) : std::nullopt;
}

}  // namespace hsarr::analysis
