#pragma once

#include <filesystem>
#include <unordered_set>

#include "format/chunk_writer.h"
#include "format/trace_reader.h"

namespace hsarr {

// Writes a trace made from another, or from nothing. It appears under its name only when finished.
class TraceWriter {
 public:
  explicit TraceWriter(const std::filesystem::path& path);

  // Adds the event that fill(schema::Event::Builder) makes.
  template <typename Fill>
  void add(Fill fill) {
    fill(builder_.start());
    add_built();
  }

  // Adds an event of `from` with its contents, after edit(schema::Event::Builder) has changed it.
  template <typename Edit>
  void copy(Event event, TraceReader& from, Edit edit) {
    auto edited = builder_.start(event);
    edit(edited);
    copy_contents(edited, from);
    add_built();
  }
  void copy(Event event, TraceReader& from) {
    copy(event, from, [](schema::Event::Builder) {});
  }

  // For use while making or editing an event.
  void store(schema::Blob::Builder blob, ByteView bytes);

  void finish();

 private:
  void add_built();
  void add_content(Hash hash, ByteView bytes);
  void copy_contents(Event event, TraceReader& from);

  PendingFile output_;
  ChunkWriter chunks_;
  EventBuilder builder_;
  std::unordered_set<Hash> stored_;
};

// The blobs that an event names.
std::vector<schema::Blob::Reader> blobs_of(Event event);

}  // namespace hsarr
