#include "tests/fuzz/flat_trace.h"

#include <fcntl.h>

#include <set>

#include "format/journal.h"
#include "format/trace_writer.h"

namespace hsarr::fuzz {
namespace {

// A blob of more than `largest` bytes becomes zeros, which take no space.
void inline_blobs(schema::Event::Builder event, TraceReader& trace, uint64_t largest) {
  const auto take_in = [&](schema::Blob::Builder blob, uint64_t limit) {
    if (hash_of(blob.asReader()) == Hash{} || !trace.has(blob)) return;
    if (blob.getSize() <= limit) blob.setBytes(as_data(trace.read(blob)));
    blob.setHashLow(0);
    blob.setHashHigh(0);
  };
  if (event.isWrite()) take_in(event.getWrite().getData(), largest);
  if (event.isWrite() && event.getWrite().hasMask()) take_in(event.getWrite().getMask(), largest);
  if (event.isLoadCode()) {
    for (const auto blob : event.getLoadCode().getFile()) take_in(blob, std::max(largest, 32 * kKiB));
  }
}

template <typename Keep>
Bytes flatten_if(const std::filesystem::path& trace, uint64_t largest_blob, Keep keep) {
  TraceReader reader(trace);
  EventBuilder builder;
  std::vector<Bytes> events;
  for (const Event event : reader.events()) {
    if (!keep(event)) continue;
    inline_blobs(builder.start(event), reader, largest_blob);
    append(events.emplace_back(), builder.encode());
  }
  return join_events(events);
}

File create(const std::filesystem::path& path) { return File::open(path, O_WRONLY | O_CREAT | O_TRUNC); }

}  // namespace

std::vector<Bytes> split_events(ByteView flat) {
  std::vector<Bytes> events;
  while (flat.size() >= 2 * sizeof(uint64_t)) {
    const size_t words = std::clamp<size_t>(value_at<uint16_t>(flat), 1, flat.size() / sizeof(uint64_t) - 1);
    append(events.emplace_back(), flat.subspan(sizeof(uint64_t), words * sizeof(uint64_t)));
    flat = flat.subspan((1 + words) * sizeof(uint64_t));
  }
  return events;
}

Bytes join_events(const std::vector<Bytes>& events) {
  Bytes flat;
  for (const Bytes& event : events) {
    append(flat, bytes_of(event.size() / sizeof(uint64_t)));
    append(flat, event);
  }
  return flat;
}

Bytes flatten(const std::filesystem::path& trace) {
  return flatten_if(trace, kBlockSize, [](Event) { return true; });
}

Bytes abridge(const std::filesystem::path& trace) {
  std::set<uint16_t> called;
  return flatten_if(
      trace, 0, [&](Event event) { return called.insert(event.getCall().getFunction()).second || !event.isNone(); });
}

void write_in_chunks(ByteView flat, const std::filesystem::path& trace) {
  const File file = create(trace);
  ChunkWriter chunks(file, 0);
  for (const Bytes& event : split_events(flat)) chunks.add_event(event);
  chunks.finish();
}

void write_in_journal(ByteView flat, const std::filesystem::path& trace) {
  const auto ring_size = static_cast<uint32_t>(align_up(4 * flat.size() + 64, kPageSize));
  Bytes start(kPageSize + ring_size);
  std::ranges::copy(bytes_of(layout::FileHeader{.journal_size = ring_size}), start.begin());
  Journal journal(start);
  for (const Bytes& event : split_events(flat)) journal.try_append_event(event);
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
