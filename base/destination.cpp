#include "base/destination.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "hsarr/error.h"

namespace hsarr {
namespace {

namespace fs = std::filesystem;

bool is_in_proc(const fs::path& link) {
  struct statfs system{};
  return statfs(fs::absolute(link).parent_path().c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// Stops at a link in /proc, which stands for an open descriptor and whose text need not be a path.
fs::path without_links(fs::path path) {
  while (fs::is_symlink(path) && !is_in_proc(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

// One of our own descriptors is shared: opening it anew would lose its position, and fails for a socket.
File open_stream(const fs::path& stream) {
  const fs::path end = without_links(stream);
  if (std::error_code absent; fs::equivalent(end.parent_path(), "/proc/self/fd", absent)) {
    return File(fcntl(std::stoi(end.filename()), F_DUPFD_CLOEXEC, 0));
  }
  return File::open(end, O_WRONLY | O_NOCTTY | (fs::is_regular_file(end) ? O_APPEND : 0));
}

}  // namespace

std::optional<fs::path> file_behind(const fs::path& output) {
  // The kernel follows the links first, since it knows which of another user's may not be followed.
  struct stat status{.st_mode = S_IFREG};
  if (stat(output.c_str(), &status) != 0 && errno != ENOENT) {
    throw Error(fmt::format("cannot write {}: {}; choose a folder that exists and that you can write to",
                            output.string(), std::strerror(errno)));
  }
  if (S_ISDIR(status.st_mode)) {
    throw Error(fmt::format("cannot write {}: it is a folder; name a file to create", output.string()));
  }
  if (fs::path end = without_links(output); S_ISREG(status.st_mode) && !fs::is_symlink(end)) return end;
  return std::nullopt;
}

fs::path folder_for_staging() {
  std::error_code unusable;
  const fs::path folder = fs::temp_directory_path(unusable);
  return unusable ? "/tmp" : folder;
}

void send_to_stream(const File& contents, const fs::path& stream) {
  const File output = open_stream(stream);
  Bytes buffer(kMiB);
  for (uint64_t sent = 0, size = contents.size(); sent < size;) {
    const std::span piece = std::span(buffer).first(std::min(size - sent, buffer.size()));
    contents.read_at(sent, piece);
    const ssize_t count = TEMP_FAILURE_RETRY(write(output.descriptor(), piece.data(), piece.size()));
    if (count < 0 && errno == EPIPE) throw std::system_error(errno, std::generic_category());
    if (count < 0) throw_errno(fmt::format("cannot write {}", stream.string()));
    sent += count;
  }
}

}  // namespace hsarr
