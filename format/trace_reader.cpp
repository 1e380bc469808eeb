#include "format/trace_reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <zstd.h>

#include <bit>

#include "format/event_delta.h"
#include "format/journal.h"
#include "format/well_formed.h"
#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr size_t kRecentChunks = 8;

template <typename T>
std::span<uint8_t> writable_bytes(T* first, size_t count = 1) {
  return {reinterpret_cast<uint8_t*>(first), count * sizeof(T)};
}

void append_event(std::vector<uint64_t>& words, ByteView encoded) {
  const auto count = static_cast<uint32_t>(encoded.size() / sizeof(uint64_t));
  words.push_back(std::bit_cast<uint64_t>(layout::EventHeader{count, 0}));
  for (size_t i = 0; i < count; ++i) words.push_back(value_at<uint64_t>(encoded, i * sizeof(uint64_t)));
}

}  // namespace

TraceReader::TraceReader(const std::filesystem::path& path) : path_(path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (error) throw Error(fmt::format("cannot open {}: {}; check the path", path.string(), error.message()));
  if (!std::filesystem::is_regular_file(status)) {
    throw Error(fmt::format("{} is not a regular file; name a trace from `hsarr record`", path.string()));
  }
  file_ = File::open(path, O_RDONLY);
  file_size_ = file_.size();
  if (file_size_ == 0) throw Error(fmt::format("{} is empty; copy or record the trace again", path.string()));

  const uint64_t journal_size = read_header(0);
  const uint64_t start = journal_size == 0 ? 0 : kPageSize + journal_size;
  if (start != 0 && read_header(start) != 0) note_damage("a second journal", start);
  const uint64_t position = index_chunks(start + sizeof(layout::FileHeader));
  if (finished_) return;
  if (journal_size == 0) {
    note_damage("the file is cut short", file_size_);
  } else {
    recover_journal(journal_size, position);
  }
}

uint64_t TraceReader::read_header(uint64_t offset) {
  layout::FileHeader header{.magic = {}};
  const bool whole = file_.read_at(offset, writable_bytes(&header));
  if (offset == 0 && header.magic != layout::kMagic) {
    throw Error(fmt::format("{} is not an hsarr trace; make one with `hsarr record`", path_.string()));
  }
  if (offset == 0 && whole && header.version > layout::kVersion) {
    throw Error(fmt::format("{} has format version {}, newer than the version {} that this hsarr reads; upgrade hsarr",
                            path_.string(), header.version, layout::kVersion));
  }
  if (!whole || header.magic != layout::kMagic || header.version == 0 || header.journal_size % kPageSize != 0 ||
      header.journal_size > layout::kMaxJournalSize) {
    throw Error(fmt::format("{} is damaged or cut short in its header; copy or record it again", path_.string()));
  }
  version_ = header.version;
  return header.journal_size;
}

// Returns how far into the journal the chunks reach.
uint64_t TraceReader::index_chunks(uint64_t offset) {
  uint64_t position = 0;
  std::vector<layout::ContentEntry> entries;
  for (uint64_t number = 0; !finished_; ++number) {
    layout::ChunkHeader header{};
    if (!file_.read_at(offset, writable_bytes(&header))) return position;
    const bool within_limits = header.raw_size <= layout::kMaxChunkSize && header.entries <= header.raw_size / 64 &&
                               header.stored_size <= ZSTD_compressBound(header.raw_size);
    entries.resize(within_limits ? header.entries : 0);
    const auto entry_bytes = writable_bytes(entries.data(), entries.size());
    if (!file_.read_at(offset + sizeof header, entry_bytes)) return position;
    if (!within_limits || header.checksum != layout::checksum_of(header, entry_bytes, number)) {
      note_damage("a chunk's header is damaged", offset);
      return position;
    }
    const Chunk chunk{header, offset + sizeof header + entry_bytes.size()};
    offset = chunk.frame_offset + header.stored_size;
    if (offset > file_size_) return position;

    position = std::max(position, header.journal_position);
    if (header.kind == layout::ChunkKind::events) event_chunks_.push_back(chunk);
    if (header.kind == layout::ChunkKind::contents) {
      const auto index = static_cast<uint32_t>(content_chunks_.size());
      for (const auto& entry : entries) contents_.emplace(entry.hash, Location{index, entry.offset, entry.size});
      content_chunks_.push_back(chunk);
    }
    if (header.kind == layout::ChunkKind::end) {
      Words nothing;
      finished_ = true;
      unpack(chunk, nothing);
    }
  }
  if (offset != file_size_) note_damage("bytes follow the end of the trace", offset);
  return position;
}

void TraceReader::recover_journal(uint64_t size, uint64_t position) {
  const MappedMemory memory(kPageSize + size);
  file_.read_at(0, {memory.data(), memory.size()});
  const Journal journal({memory.data(), memory.size()});
  stop_cause_ = journal.stop_cause();
  if (position < journal.tail() || journal.head() - position > size) {
    note_damage("chunks are missing", file_size_);
    return;
  }
  // The journal still holds whatever a torn last chunk was to take over.
  damage_.clear();

  for (uint64_t read = 0; position + read < journal.head();) {
    const auto record = journal.read(position + read);
    if (!record || record->next > journal.head() ||
        (record->kind == layout::RecordKind::content && hash_of(record->bytes) != record->hash)) {
      note_damage("a record in the journal is damaged", kPageSize + (position + read) % size);
      break;
    }
    if (record->kind == layout::RecordKind::event) append_event(journal_events_, record->bytes);
    if (record->kind == layout::RecordKind::content) {
      contents_.emplace(record->hash, Location{kInJournal, static_cast<uint32_t>(journal_contents_.size()),
                                               static_cast<uint32_t>(record->bytes.size())});
      append(journal_contents_, record->bytes);
    }
    read = record->next - position;
  }
  EventBuilder builder;
  auto end = builder.start();
  end.setTime(journal.alive_time());
  end.initEnd().setHow(schema::End::How::LOST);
  append_event(journal_events_, builder.encode());
}

void TraceReader::note_damage(std::string_view what) {
  if (damage_.empty()) damage_ = what;
}

void TraceReader::note_damage(std::string_view what, uint64_t offset) {
  note_damage(fmt::format("{} at byte {}", what, offset));
}

std::string TraceReader::shortfall() const {
  if (!damage_.empty()) return "damaged: " + damage_;
  if (!stop_cause_.empty()) return "recording stopped early while the program went on: " + stop_cause_;
  return finished_ ? "" : "the recorder was killed, or is still running; the trace holds all that happened until then";
}

bool TraceReader::read_frame(const Chunk& chunk) {
  frame_.resize(chunk.header.stored_size);
  return file_.read_at(chunk.frame_offset, frame_) && checksum_of(frame_) == chunk.header.frame_checksum;
}

bool TraceReader::unpack(const Chunk& chunk, Words& into) {
  const layout::ChunkHeader& header = chunk.header;
  into.resize(align_up(header.raw_size, sizeof(uint64_t)) / sizeof(uint64_t));
  const bool sound = read_frame(chunk) &&
                     ZSTD_decompress(into.data(), header.raw_size, frame_.data(), frame_.size()) == header.raw_size;
  if (!sound) note_damage("a chunk is damaged", chunk.frame_offset);
  return sound;
}

void TraceReader::verify_contents() {
  Words words;
  for (const Chunk& chunk : content_chunks_) unpack(chunk, words);
}

void TraceReader::verify_checksums() {
  for (const Chunk& chunk : content_chunks_) {
    if (!read_frame(chunk)) note_damage("a chunk is damaged", chunk.frame_offset);
  }
}

ByteView TraceReader::content_chunk(uint32_t index) {
  if (index == kInJournal) return journal_contents_;
  auto found = std::ranges::find(recent_chunks_, index, &std::pair<uint32_t, Words>::first);
  if (found == recent_chunks_.end()) {
    if (recent_chunks_.size() < kRecentChunks) recent_chunks_.emplace_back();
    found = std::prev(recent_chunks_.end());
    found->first = kInJournal;
    if (!unpack(content_chunks_[index], found->second)) return {};
    found->first = index;
  }
  recent_chunks_.splice(recent_chunks_.begin(), recent_chunks_, found);
  return writable_bytes(found->second.data(), found->second.size());
}

bool TraceReader::has(schema::Blob::Reader blob) const {
  return hash_of(blob) == Hash{} || contents_.contains(hash_of(blob));
}

Bytes TraceReader::read(schema::Blob::Reader blob) {
  const uint64_t size = blob.getSize();
  if (size <= kBlockSize) {
    if (blob.getBytes().size() == size) return {blob.getBytes().begin(), blob.getBytes().end()};
    if (hash_of(blob) == Hash{} || (blob.getWithheld() && !has(blob))) return Bytes(size);
    if (const auto found = contents_.find(hash_of(blob)); found != contents_.end() && found->second.size == size) {
      const ByteView chunk = content_chunk(found->second.chunk);
      const uint64_t offset = found->second.offset;
      if (offset + size <= chunk.size()) return {chunk.begin() + offset, chunk.begin() + offset + size};
    }
  }
  note_damage("an event names contents that the file lacks");
  throw Error(fmt::format("{} is damaged: {}; copy or record it again", path_.string(), damage_));
}

Bytes TraceReader::read(capnp::List<schema::Blob>::Reader blobs) {
  if (blobs.size() > kMaxCodeObjectSize / kBlockSize) throw Error("a code object is larger than the limit of 1 GiB");
  Bytes bytes;
  for (const auto blob : blobs) append(bytes, read(blob));
  return bytes;
}

Bytes read_mask(TraceReader& trace, schema::Write::Reader write) {
  Bytes mask = trace.read(write.getMask());
  if (!mask.empty() && mask.size() * 8 < write.getData().getSize())
    throw Error("a write in the trace has a short mask");
  return mask;
}

TraceReader::Events TraceReader::events() { return Events(*this); }

bool TraceReader::Events::load_chunk() {
  const size_t index = next_chunk_++;
  if (index >= trace_.event_chunks_.size()) {
    rest_ = trace_.journal_events_;
    return index == trace_.event_chunks_.size();
  }
  const Chunk& chunk = trace_.event_chunks_[index];
  if (!trace_.unpack(chunk, words_)) return false;
  rest_ = words_;
  if (add_previous_events(words_)) return true;
  trace_.note_damage("a chunk's events are malformed", chunk.frame_offset);
  return false;
}

void TraceReader::Events::advance() {
  ended_ = true;
  while (rest_.empty()) {
    if (!load_chunk()) return;
  }
  const uint32_t words = std::bit_cast<layout::EventHeader>(rest_[0]).words;
  const std::span event = rest_.subspan(1, words);
  rest_ = rest_.subspan(1 + words);
  if (is_plain_call(event)) {
    event_ = capnp::readMessageUnchecked<schema::Event>(reinterpret_cast<const capnp::word*>(event.data()));
  } else {
    const ByteView encoded(reinterpret_cast<const uint8_t*>(event.data()), event.size_bytes());
    if (count_ >= trace_.well_formed_events_ && !is_well_formed_event(encoded)) {
      return trace_.note_damage(fmt::format("event {} is malformed", count_));
    }
    event_ = reader_.emplace(encoded).event();
  }
  trace_.well_formed_events_ = std::max(trace_.well_formed_events_, ++count_);
  ended_ = false;
}

}  // namespace hsarr
