#pragma once

#include <filesystem>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/file.h"
#include "format/event.h"
#include "format/layout.h"

namespace hsarr {

constexpr uint64_t kMaxCodeObjectSize = 1024 * kMiB;

// A trace file, which may be cut, damaged or a stranger's. For one thread.
//
//   for (const Event event : trace.events()) ...
//
// Events stop at the first damage, which damage() then names. Every field of those before it can be read. Memory does
// not grow with their number.
class TraceReader {
 public:
  class Events;

  explicit TraceReader(const std::filesystem::path& path);  // Throws Error if it is no trace that we can read.

  const std::filesystem::path& path() const { return path_; }
  uint32_t format_version() const { return version_; }
  uint64_t file_size() const { return file_size_; }

  // Whether the recorder finished the file, and no damage has been met.
  bool complete() const { return finished_ && damage_.empty(); }

  // Whether it lacks part of what the program did: it is damaged as far as has been met, or the recording stopped
  // while the program went on. A trace whose recorder was merely killed holds all that happened.
  bool partial() const { return !damage_.empty() || !stop_cause_.empty(); }

  // Why an undamaged trace is not complete, or the damage met so far; else empty.
  std::string shortfall() const;
  const std::string& damage() const { return damage_; }

  // Looks for damage in the contents, which reading the events does not.
  void verify_contents();
  void verify_checksums();  // The same without decompressing them, which leaves a forged chunk to be found when read.

  Events events();

  bool has(schema::Blob::Reader blob) const;
  Bytes read(schema::Blob::Reader blob);  // Throws Error if it is missing or damaged.
  Bytes read(capnp::List<schema::Blob>::Reader blobs);

 private:
  using Words = std::vector<uint64_t>;

  struct Chunk {
    layout::ChunkHeader header;
    uint64_t frame_offset;
  };
  struct Location {
    uint32_t chunk;  // kInJournal, or an index of content_chunks_.
    uint32_t offset;
    uint32_t size;
  };
  static constexpr uint32_t kInJournal = UINT32_MAX;

  uint64_t read_header(uint64_t offset);
  uint64_t index_chunks(uint64_t offset);
  void recover_journal(uint64_t size, uint64_t position);
  bool read_frame(const Chunk& chunk);
  bool unpack(const Chunk& chunk, Words& into);
  ByteView content_chunk(uint32_t index);
  void note_damage(std::string_view what);
  void note_damage(std::string_view what, uint64_t offset);

  std::filesystem::path path_;
  File file_;
  uint64_t file_size_ = 0;
  uint32_t version_ = 0;
  bool finished_ = false;
  std::string stop_cause_;
  std::string damage_;
  uint64_t well_formed_events_ = 0;  // As far as any pass has checked.
  std::vector<Chunk> event_chunks_;
  std::vector<Chunk> content_chunks_;
  std::unordered_map<Hash, Location> contents_;
  std::list<std::pair<uint32_t, Words>> recent_chunks_;
  Bytes frame_;
  Words journal_events_;
  Bytes journal_contents_;
};

// A write's mask, or nothing if all its bytes count. Throws Error if it is too short.
Bytes read_mask(TraceReader& trace, schema::Write::Reader write);

// One pass over the events. An event is valid until the next is read.
class TraceReader::Events {
 public:
  struct Iterator {
    Events* events;
    Event operator*() const { return events->event_; }
    void operator++() { events->advance(); }
    bool operator!=(std::default_sentinel_t) const { return !events->ended_; }
  };

  explicit Events(TraceReader& trace) : trace_(trace) { advance(); }

  Iterator begin() { return {this}; }
  std::default_sentinel_t end() { return {}; }

 private:
  void advance();
  bool load_chunk();

  TraceReader& trace_;
  size_t next_chunk_ = 0;
  uint64_t count_ = 0;
  bool ended_ = false;
  Words words_;
  std::span<const uint64_t> rest_;
  std::optional<EventReader> reader_;
  Event event_;
};

}  // namespace hsarr
