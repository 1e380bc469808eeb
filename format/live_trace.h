#pragma once

#include <chrono>

#include "format/chunk_writer.h"
#include "format/event.h"
#include "format/journal.h"

namespace hsarr {

// A trace that a running program appends to through its journal. The file is a valid trace at every moment, and
// is locked with flock(), which tells other recorders that its name is in use.
class LiveTrace {
 public:
  // Both throw Error. The file replaces `path` only when it is published.
  LiveTrace(const std::filesystem::path& path, bool sync);
  void publish();

  const std::filesystem::path& path() const { return path_; }
  const File& file() const { return output_.file(); }

  // Moves the journal's records into chunks. If that fails, the journal is marked as stopped, and keeps them.
  void drain();
  std::function<void(const JournalRecord&)> on_record;  // Sees each record that is drained.

  // Adds a record from elsewhere, while the journal is drained and idle.
  void add(const JournalRecord& record);

  int stopped() const { return journal_.stopped(); }  // An errno.
  std::string stop_cause() const { return journal_.stop_cause(); }
  void stop(int error, std::string_view cause = {});

  // Call when the program has gone. Returns an errno if the recording had stopped early, else 0.
  int finish(schema::End::How how, uint32_t code, const std::vector<uint32_t>& peers = {});

 private:
  void gather(const JournalRecord& record);
  void take_records();
  void flush();
  void release_cache();
  void drop_journal();
  template <typename Step>
  void attempt(Step step);

  std::filesystem::path path_;
  bool sync_;
  PendingFile output_;
  MappedMemory mapping_;
  Journal journal_;
  ChunkWriter chunks_;
  uint64_t position_ = 0;
  uint64_t released_to_ = 0;
  bool failed_ = false;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace hsarr
