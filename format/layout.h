#pragma once

// The fixed parts of a trace file, little-endian. docs/format.md explains them.

#include <array>
#include <cstdint>

#include "base/bytes.h"

namespace hsarr::layout {

constexpr uint32_t kVersion = 1;
constexpr std::array<char, 8> kMagic = {'\x89', 'h', 's', 'a', 'r', 'r', '\r', '\n'};

constexpr uint64_t kMaxChunkSize = 16 * kMiB;
constexpr uint64_t kMaxJournalSize = 64 * kMiB;
constexpr uint32_t kShapes = 1024;

struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t journal_size = 0;  // If not 0, a journal follows, and then a header without one.
};

// Follows a FileHeader in the first page. The ring of `journal_size` bytes starts at the second.
struct JournalControl {
  alignas(64) uint64_t head;     // Bytes ever appended by the program.
  uint64_t alive_time;           // When it was last seen running.
  alignas(64) uint64_t tail;     // Bytes whose records are safe in chunks.
  uint32_t stopped;              // An errno: recording ended here, though the program went on.
  std::array<char, 1000> cause;  // Of that, in words, up to a NUL. May be empty.
};

struct JournalPage {
  FileHeader file;
  JournalControl control;
};

enum class RecordKind : uint32_t { event = 1, content = 2, padding = 3 };

// Then `size` bytes, padded to a multiple of this header's size. A content's bytes start with its hash.
struct RecordHeader {
  RecordKind kind;
  uint32_t size;
  uint64_t checksum;  // Of an event or of a content's hash, seeded with the record's position.
};

enum class ChunkKind : uint32_t { events = 1, contents = 2, end = 3 };

// Then `entries` of ContentEntry, then a zstd frame.
struct ChunkHeader {
  uint64_t checksum;  // Of the rest of this header and the entries, seeded with the chunk's number.
  ChunkKind kind;
  uint32_t entries;
  uint32_t stored_size;
  uint32_t raw_size;
  uint64_t frame_checksum;
  uint64_t journal_position;  // Records before this one are in chunks up to here.
};

struct ContentEntry {
  Hash hash;
  uint32_t offset;
  uint32_t size;
};

// In an events chunk, before each event's words. The last event of the same shape, if as long, was subtracted.
struct EventHeader {
  uint32_t words;
  uint32_t shape;
};

inline uint64_t checksum_of(const ChunkHeader& header, ByteView entries, uint64_t number) {
  return hsarr::checksum_of(entries, hsarr::checksum_of(bytes_of(header).subspan(sizeof header.checksum), number));
}

}  // namespace hsarr::layout
