#pragma once

// The traces that `hsarr test` is pointed at.

#include <filesystem>
#include <string>
#include <vector>

namespace hsarr::engine {

struct CorpusEntry {
  std::filesystem::path path;
  std::string name;  // The path below the folder that was named, which stays the same when the corpus moves.
  std::vector<std::string> peers;  // The other traces of its job.

  std::vector<std::filesystem::path> paths() const;
};

// Each file named and each *.hsarr below each folder, once, in an order that is the same on every machine. The traces
// of a run whose processes shared something make one entry. Throws Error if a path does not exist or a folder cannot be
// listed.
std::vector<CorpusEntry> find_traces(const std::vector<std::string>& paths);

// Every count-th trace. Shard 0 is shard `count`, so that jobs may be numbered from 0 or from 1.
struct Shard {
  unsigned index = 1;
  unsigned count = 1;

  std::vector<CorpusEntry> of(const std::vector<CorpusEntry>& corpus) const;
};

// What a trace file says of itself.
struct TraceFile {
  std::string id;  // A hash of the file.
  bool faulted = false;
};

// Reads all of its files. Throws Error if any is damaged.
TraceFile read_trace_file(const CorpusEntry& entry);

}  // namespace hsarr::engine
