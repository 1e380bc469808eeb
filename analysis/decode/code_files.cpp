#include "analysis/decode/code_files.h"

namespace hsarr::analysis {

Bytes CodeFile::read(TraceReader& trace) const {
  return trace.read(EventReader(load_event).event().getLoadCode().getFile());
}

void CodeFiles::apply(Event event) {
  if (event.isLoadCode()) load(event);
  if (event.isStart()) {
    for (const auto agent : event.getStart().getAgents()) agent_isas_[agent.getHandle()] = view(agent.getIsa());
  }
}

void CodeFiles::load(Event event) {
  const auto code = event.getLoadCode();
  Bytes hashes;
  uint64_t size = 0;
  for (const auto blob : code.getFile()) {
    append(hashes, bytes_of(content_hash(blob)));
    size += blob.getSize();
  }
  const Hash hash = hash_of(hashes);
  const CodeFile*& file = by_hash_[hash];
  if (!file) {
    EventBuilder builder;
    builder.start(event);
    const ByteView encoded = builder.encode();
    file = &files_.emplace_back(
        CodeFile{files_.size(), hash, size, agent_isas_[code.getAgent()], Bytes(encoded.begin(), encoded.end())});
  }
  if (!Range::of(code.getAddress(), code.getSize()).empty()) by_address_[code.getAddress()] = file;
}

const CodeFile* CodeFiles::loaded_at(uint64_t address) const {
  const auto found = by_address_.find(address);
  return found == by_address_.end() ? nullptr : found->second;
}

}  // namespace hsarr::analysis
