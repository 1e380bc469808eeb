#include "format/chunk_writer.h"

#include <zstd.h>

#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr int kCompressionLevel = 1;  // Higher levels gain little on GPU data.

// Any number would be correct; a good one is the same for events that are alike. Parsing each event would cost more
// than compressing it, so this peeks where our builder puts the effect's kind, the call, and the call's function.
uint32_t shape_of(ByteView encoded) {
  constexpr size_t kEffect = 12, kCall = 32, kFunctionAndPhase = 48;
  uint64_t key = encoded.size() << 40 | uint64_t{value_at<uint8_t>(encoded, kEffect)} << 32;
  if (value_at<uint64_t>(encoded, kCall) != 0) key |= value_at<uint32_t>(encoded, kFunctionAndPhase);
  return (key * 0x9e3779b97f4a7c15 >> 54) % layout::kShapes;
}

}  // namespace

ChunkWriter::ChunkWriter(const File& file, uint64_t offset)
    : file_(file), offset_(offset + sizeof(layout::FileHeader)), compressor_(ZSTD_createCCtx(), &ZSTD_freeCCtx) {
  file_.write_at(offset, bytes_of(layout::FileHeader{}));
}

void ChunkWriter::add_event(ByteView encoded) {
  events_.add({reinterpret_cast<const uint64_t*>(encoded.data()), encoded.size() / sizeof(uint64_t)},
              shape_of(encoded));
}

void ChunkWriter::add_content(Hash hash, ByteView bytes) {
  const layout::ContentEntry entry{hash, static_cast<uint32_t>(contents_.size()), static_cast<uint32_t>(bytes.size())};
  append(entries_, bytes_of(entry));
  append(contents_, bytes);
}

void ChunkWriter::flush(uint64_t journal_position) {
  if (pending_size() == 0) return;
  if (!contents_.empty()) write_chunk(layout::ChunkKind::contents, entries_, contents_, 0);
  const ByteView events(reinterpret_cast<const uint8_t*>(events_.words().data()), events_.words().size_bytes());
  write_chunk(layout::ChunkKind::events, {}, events, journal_position);
  entries_.clear();
  contents_.clear();
  events_.clear();
}

void ChunkWriter::finish(uint64_t journal_position) {
  flush(journal_position);
  write_chunk(layout::ChunkKind::end, {}, {}, journal_position);
}

void ChunkWriter::write_chunk(layout::ChunkKind kind, ByteView entries, ByteView raw, uint64_t journal_position) {
  const size_t frame_offset = sizeof(layout::ChunkHeader) + entries.size();
  output_.resize(std::max(output_.size(), frame_offset + ZSTD_compressBound(raw.size())));
  const size_t stored = ZSTD_compressCCtx(compressor_.get(), &output_[frame_offset], output_.size() - frame_offset,
                                          raw.data(), raw.size(), kCompressionLevel);
  if (ZSTD_isError(stored)) throw Error(std::string("cannot compress: ") + ZSTD_getErrorName(stored));

  layout::ChunkHeader header{.kind = kind,
                             .entries = static_cast<uint32_t>(entries.size() / sizeof(layout::ContentEntry)),
                             .stored_size = static_cast<uint32_t>(stored),
                             .raw_size = static_cast<uint32_t>(raw.size()),
                             .frame_checksum = checksum_of(ByteView(output_).subspan(frame_offset, stored)),
                             .journal_position = journal_position};
  header.checksum = layout::checksum_of(header, entries, chunks_);
  copy_bytes(entries, copy_bytes(bytes_of(header), output_.data()));
  file_.write_at(offset_, ByteView(output_).first(frame_offset + stored));
  offset_ += frame_offset + stored;
  written_ += raw.size();
  ++chunks_;
}

}  // namespace hsarr
