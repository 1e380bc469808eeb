#include "tests/fuzz/flat_trace.h"

#include <fcntl.h>

#include "format/journal.h"
#include "format/trace_writer.h"

namespace hsarr::fuzz {
namespace {

void inline_blobs(schema::Event::Builder event, TraceReader& trace) {
  const auto take_in = [&](schema::Blob::Builder blob) {
    if (hash_of(blob.asReader()) != Hash{} && trace.has(blob)) blob.setBytes(as_data(trace.read(blob)));
  };
  if (event.isWrite()) take_in(event.getWrite().getData());
  if (event.isWrite() && event.getWrite().hasMask()) take_in(event.getWrite().getMask());
  if (event.isLoadCode()) {
    for (const auto blob : event.getLoadCode().getFile()) take_in(blob);
  }
}

template <typename Visit>
void for_each_flat_event(ByteView flat, Visit visit) {
  while (flat.size() >= 2 * sizeof(uint64_t)) {
    const size_t words = std::clamp<size_t>(value_at<uint16_t>(flat), 1, flat.size() / sizeof(uint64_t) - 1);
    const ByteView event = flat.subspan(sizeof(uint64_t), words * sizeof(uint64_t));
    visit(Bytes(event.begin(), event.end()));
    flat = flat.subspan(sizeof(uint64_t) + event.size());
  }
}

File create(const std::filesystem::path& path) { return File::open(path, O_WRONLY | O_CREAT | O_TRUNC); }

}  // namespace

Bytes flatten(const std::filesystem::path& trace) {
  TraceReader reader(trace);
  EventBuilder builder;
  Bytes flat;
  for (const Event event : reader.events()) {
    inline_blobs(builder.start(event), reader);
    const ByteView encoded = builder.encode();
    append(flat, bytes_of(encoded.size() / sizeof(uint64_t)));
    append(flat, encoded);
  }
  return flat;
}

void write_in_chunks(ByteView flat, const std::filesystem::path& trace) {
  const File file = create(trace);
  ChunkWriter chunks(file, 0);
  for_each_flat_event(flat, [&](ByteView event) { chunks.add_event(event); });
  chunks.finish();
}

void write_in_journal(ByteView flat, const std::filesystem::path& trace) {
  const auto ring_size = static_cast<uint32_t>(align_up(4 * flat.size() + 64, kPageSize));
  Bytes start(kPageSize + ring_size);
  std::ranges::copy(bytes_of(layout::FileHeader{.journal_size = ring_size}), start.begin());
  Journal journal(start);
  for_each_flat_event(flat, [&](ByteView event) { journal.try_append_event(event); });
  append(start, bytes_of(layout::FileHeader{}));
  write_bytes(start, trace);
}

void reseal(Bytes& file) {
  for (uint64_t offset = sizeof(layout::FileHeader), number = 0;; ++number) {
    auto header = value_at<layout::ChunkHeader>(file, offset);
    const uint64_t entries = offset + sizeof header;
    const uint64_t frame = entries + header.entries * sizeof(layout::ContentEntry);
    if (frame + header.stored_size > file.size()) return;
    header.frame_checksum = checksum_of(ByteView(file).subspan(frame, header.stored_size));
    header.checksum = layout::checksum_of(header, ByteView(file).subspan(entries, frame - entries), number);
    std::ranges::copy(bytes_of(header), &file[offset]);
    offset = frame + header.stored_size;
  }
}

void write_bytes(ByteView bytes, const std::filesystem::path& path) { create(path).write_at(0, bytes); }

}  // namespace hsarr::fuzz
