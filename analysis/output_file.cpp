#include "analysis/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/destination.h"
#include "hsarr/error.h"

namespace hsarr::analysis {

void OutputFile::write(ByteView bytes) {
  append(pending_, bytes);
  if (pending_.size() >= kMiB) flush();
}

void OutputFile::commit() {
  flush();
  file_.commit();
}

void OutputFile::flush() {
  file_.file().write_at(written_, pending_);
  written_ += pending_.size();
  pending_.clear();
}

StagedFile::StagedFile(const std::filesystem::path& output) {
  if (const auto file = output.empty() ? output : file_behind(output)) {
    path_ = *file;
    return;
  }
  std::string folder = folder_for_staging() / "hsarr-XXXXXX";
  if (!mkdtemp(folder.data())) throw_errno("set TMPDIR to a writable folder; cannot make a temporary one");
  stream_ = output;
  path_ = std::filesystem::path(folder) / "trace.hsarr";
}

StagedFile::~StagedFile() {
  if (!is_stream()) return;
  std::error_code ignored;
  if (kept_) {
    std::filesystem::remove(path_.parent_path(), ignored);  // Only if it is empty.
  } else {
    std::filesystem::remove_all(path_.parent_path(), ignored);
  }
}

void StagedFile::deliver() {
  if (!is_stream() || !std::filesystem::exists(path_)) return;
  send_to_stream(File::open(path_, O_RDONLY), stream_);
  std::filesystem::remove(path_);
}

void require_distinct(const std::filesystem::path& output, const std::filesystem::path& input,
                      std::string_view input_name) {
  if (std::error_code absent; std::filesystem::equivalent(input, output, absent)) {
    throw Error(fmt::format("{} is the {} itself; name another file to write", output.string(), input_name));
  }
}

void require_writable(const std::filesystem::path& output) { const PendingFile probe(output); }

std::filesystem::path made_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return path;
  throw Error(
      fmt::format("cannot create {}: {}; give -o a folder that you can write to", path.string(), error.message()));
}

}  // namespace hsarr::analysis
