#pragma once

#include <chrono>

#include "format/chunk_writer.h"
#include "format/event.h"
#include "format/journal.h"

namespace hsarr {

// A trace that a running program appends to through its journal. The file is a valid trace at every moment.
class LiveTrace {
 public:
  // Replaces `path` only once the new file is ready. Throws Error.
  LiveTrace(const std::filesystem::path& path, bool sync);

  const std::filesystem::path& path() const { return path_; }
  const File& file() const { return output_.file(); }

  // Moves the journal's records into chunks. If that fails, the journal is marked as stopped, and keeps them.
  void drain();

  // Call when the program has gone. Returns an errno if the recording had stopped early, else 0.
  int finish(schema::End::How how, uint32_t code);

 private:
  void take_records();
  void flush();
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
  bool failed_ = false;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace hsarr
