#include "engine/regression/corpus.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <set>

#include "hsarr/error.h"
#include "model/job.h"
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

uint64_t hash_of_file(const fs::path& path, uint64_t hash) {
  const File file = File::open(path, O_RDONLY);
  Bytes piece;
  for_each_piece({0, file.size()}, kMiB, 0, [&](Range range) {
    piece.resize(range.size());
    file.read_at(range.begin, piece);
    hash = checksum_of(piece, hash);
  });
  return hash;
}

// An entry that cannot be read is reported when its turn comes. One without a clock cannot be of a job.
Rank rank_in(const fs::path& path) try {
  if (!fs::is_regular_file(path)) return {};
  TraceReader trace(path);
  for (const Event event : trace.events()) {
    if (!event.isProcess() || event.getProcess().getClock() == 0) return {};
    break;
  }
  return Rank(trace);
} catch (const std::exception&) {
  return {};
}

bool form_a_job(const std::vector<Rank>& ranks) try {
  return ranks.size() > 1 && Job(ranks).joined_objects() != 0;
} catch (const Error&) {
  return false;  // Windows of them, for one.
}

std::vector<CorpusEntry> with_jobs_joined(const std::vector<CorpusEntry>& traces) {
  std::vector<Rank> ranks;
  ranks.reserve(traces.size());
  for (const CorpusEntry& trace : traces) ranks.push_back(traces.size() > 1 ? rank_in(trace.path) : Rank());
  std::vector<CorpusEntry> corpus;
  for (const std::vector<size_t>& run : runs_among(ranks)) {
    std::vector<Rank> own;
    own.reserve(run.size());
    for (const size_t member : run) own.push_back(ranks[member]);
    const bool is_job = form_a_job(own);
    for (const size_t member : run)
      is_job&& member != run.front() ? corpus.back().peers.push_back(traces[member].path)
                                     : corpus.push_back(traces[member]);
  }
  std::ranges::stable_sort(corpus, {}, &CorpusEntry::name);
  return corpus;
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
  return with_jobs_joined(corpus);
}

std::vector<fs::path> CorpusEntry::paths() const {
  std::vector<fs::path> all{path};
  all.insert(all.end(), peers.begin(), peers.end());
  return all;
}

std::vector<CorpusEntry> Shard::of(const std::vector<CorpusEntry>& corpus) const {
  std::vector<CorpusEntry> share;
  for (size_t i = (index == 0 ? count : index) - 1; i < corpus.size(); i += count) share.push_back(corpus[i]);
  return share;
}

TraceFile read_trace_file(const CorpusEntry& entry) {
  TraceFile file;
  uint64_t hash = 0;
  for (const fs::path& path : entry.paths()) {
    TraceReader trace(path);
    hash = hash_of_file(path, hash);
    for (const Event event : trace.events()) file.faulted |= event.isFailure();
    require_undamaged(trace);
  }
  file.id = fmt::format("{:016x}", hash);
  return file;
}

}  // namespace hsarr::engine
