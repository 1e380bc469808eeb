#pragma once

// The code objects that a trace loads, each once, to be read after the events that loaded them have gone by.

#include <deque>
#include <map>
#include <string>
#include <unordered_map>

#include "format/trace_reader.h"

namespace hsarr::analysis {

struct CodeFile {
  size_t number = 0;  // From 0, in order of first load.
  Hash hash;
  uint64_t size = 0;
  std::string isa;  // Of the agent that first loaded it; empty for a program code object.
  Bytes load_event;

  Bytes read(TraceReader& trace) const;  // Throws Error if the trace is damaged there.
};

class CodeFiles {
 public:
  void apply(Event event);

  const std::deque<CodeFile>& all() const { return files_; }

  // The file last loaded as the block that starts here, which is the `range.begin` of its Buffer; or null.
  const CodeFile* loaded_at(uint64_t address) const;

 private:
  void load(Event event);

  std::deque<CodeFile> files_;
  std::unordered_map<Hash, const CodeFile*> by_hash_;
  std::unordered_map<uint64_t, const CodeFile*> by_address_;
  std::map<uint64_t, std::string> agent_isas_;
};

}  // namespace hsarr::analysis
