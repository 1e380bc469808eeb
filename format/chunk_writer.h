#pragma once

#include <memory>

#include "base/file.h"
#include "format/event_delta.h"

struct ZSTD_CCtx_s;

namespace hsarr {

// Writes a file header and then events and contents, as compressed chunks. Failures throw Error.
class ChunkWriter {
 public:
  ChunkWriter(const File& file, uint64_t offset);

  void add_event(ByteView encoded);
  void add_content(Hash hash, ByteView bytes);

  uint64_t pending_size() const { return events_.words().size_bytes() + contents_.size(); }
  // Batches start small and grow with what is written, so that damage costs only the last third of what precedes it.
  bool batch_is_full() const { return pending_size() >= std::clamp(written_ / 2, kFirstBatchSize, kBatchSize); }
  uint64_t end_offset() const { return offset_; }

  // Writes what is pending, contents before the events that name them.
  void flush(uint64_t journal_position = 0);

  // Also marks the file as whole.
  void finish(uint64_t journal_position = 0);

 private:
  static constexpr uint64_t kFirstBatchSize = 4 * kKiB;
  static constexpr uint64_t kBatchSize = 2 * kMiB;

  void write_chunk(layout::ChunkKind kind, ByteView entries, ByteView raw, uint64_t journal_position);

  const File& file_;
  uint64_t offset_;
  uint64_t chunks_ = 0;
  uint64_t written_ = 0;  // Before compression.
  EventDeltas events_;
  Bytes entries_;
  Bytes contents_;
  Bytes output_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
};

}  // namespace hsarr
