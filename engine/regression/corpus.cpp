#include "engine/regression/corpus.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <set>

#include "hsarr/error.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;

// Follows links to folders, though never to one that it has been in. Hidden files are editors' and macOS's litter.
void add_folder(const fs::path& root, const fs::path& folder, std::set<fs::path>& visited,
                std::vector<CorpusEntry>& corpus) {
  if (!visited.insert(fs::canonical(folder)).second) return;
  std::error_code error;
  const std::set<fs::path> children(fs::directory_iterator(folder, error), {});
  if (error) throw Error(fmt::format("cannot list {}: {}; check its permissions", folder.string(), error.message()));
  for (const fs::path& child : children) {
    if (child.filename().native().starts_with('.')) continue;
    if (fs::is_directory(child, error)) {
      add_folder(root, child, visited, corpus);
    } else if (child.extension() == ".hsarr") {
      corpus.push_back({child, child.lexically_relative(root)});
    }
  }
}

std::string hash_of_file(const fs::path& path) {
  const File file = File::open(path, O_RDONLY);
  uint64_t hash = 0;
  Bytes piece;
  for_each_piece({0, file.size()}, kMiB, 0, [&](Range range) {
    piece.resize(range.size());
    file.read_at(range.begin, piece);
    hash = checksum_of(piece, hash);
  });
  return fmt::format("{:016x}", hash);
}

}  // namespace

std::vector<CorpusEntry> find_traces(const std::vector<std::string>& paths) {
  std::vector<CorpusEntry> corpus;
  std::set<fs::path> folders;
  for (const fs::path path : paths) {
    std::error_code error;
    if (fs::is_directory(path, error)) {
      add_folder(path, path, folders, corpus);
    } else if (fs::exists(fs::symlink_status(path, error))) {
      corpus.push_back({path, path.filename()});
    } else {
      throw Error(fmt::format("cannot open {}: {}; name a trace or a folder of them", path.string(), error.message()));
    }
  }
  std::set<fs::path> seen;
  std::erase_if(corpus, [&](auto& trace) { return !seen.insert(fs::absolute(trace.path).lexically_normal()).second; });
  std::ranges::stable_sort(corpus, {}, &CorpusEntry::name);
  return corpus;
}

std::vector<CorpusEntry> Shard::of(const std::vector<CorpusEntry>& corpus) const {
  std::vector<CorpusEntry> share;
  for (size_t i = (index == 0 ? count : index) - 1; i < corpus.size(); i += count) share.push_back(corpus[i]);
  return share;
}

TraceFile read_trace_file(const fs::path& path) {
  TraceReader trace(path);
  TraceFile file{.id = hash_of_file(path)};
  for (const Event event : trace.events()) file.faulted |= event.isFailure();
  require_undamaged(trace);
  return file;
}

}  // namespace hsarr::engine
