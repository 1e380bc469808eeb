#include "base/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/destination.h"
#include "hsarr/error.h"

namespace hsarr {

void throw_errno(std::string_view what) { throw Error(fmt::format("{}: {}", what, std::strerror(errno))); }

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open(const std::filesystem::path& path, int flags) {
  File file(::open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (!file) throw_errno(fmt::format("cannot open {}", path.string()));
  return file;
}

uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) throw_errno("cannot examine a file");
  return status.st_size;
}

bool File::read_at(uint64_t offset, std::span<uint8_t> into) const {
  while (!into.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_, into.data(), into.size(), offset));
    if (count < 0) throw_errno("cannot read");
    if (count == 0) return false;
    into = into.subspan(count);
    offset += count;
  }
  return true;
}

void File::write_at(uint64_t offset, ByteView bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pwrite(descriptor_, bytes.data(), bytes.size(), offset));
    if (count < 0) throw_errno("cannot write");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

Bytes read_file(const std::filesystem::path& path) {
  const File file = File::open(path, O_RDONLY);
  Bytes bytes;
  Bytes piece(kBlockSize);
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.descriptor(), piece.data(), piece.size()))) {
    if (count < 0) throw_errno(fmt::format("cannot read {}", path.string()));
    append(bytes, ByteView(piece).first(count));
  }
  return bytes;
}

void send_with_file(int socket, ByteView message, const File& file) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  iovec part{const_cast<uint8_t*>(message.data()), message.size()};
  msghdr whole{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  cmsghdr* header = CMSG_FIRSTHDR(&whole);
  *header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  std::ranges::copy(bytes_of(file.descriptor()), CMSG_DATA(header));
  TEMP_FAILURE_RETRY(sendmsg(socket, &whole, MSG_NOSIGNAL));
}

File receive_with_file(int socket, std::span<uint8_t> message) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  iovec part{message.data(), message.size()};
  msghdr whole{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &whole, MSG_CMSG_CLOEXEC)) != std::ssize(message) || !CMSG_FIRSTHDR(&whole))
    return {};
  return File(value_at<int>({CMSG_DATA(CMSG_FIRSTHDR(&whole)), sizeof(int)}));
}

PendingFile::PendingFile(const std::filesystem::path& target) {
  const std::optional<std::filesystem::path> file = file_behind(target);
  target_ = file.value_or(target);
  std::string name = (file ? file->parent_path() : folder_for_staging()) / ".hsarr-XXXXXX";
  file_ = File(mkostemp(name.data(), O_CLOEXEC));
  if (!file_) {
    throw Error(fmt::format("cannot write {}: {}; choose a folder that exists and that you can write to",
                            target.string(), std::strerror(errno)));
  }
  path_ = name;
}

PendingFile::~PendingFile() {
  if (path_ != target_) unlink(path_.c_str());
}

void PendingFile::commit() {
  if (!file_behind(target_)) return send_to_stream(file_, target_);
  if (rename(path_.c_str(), target_.c_str()) != 0) throw_errno(fmt::format("cannot write {}", target_.string()));
  path_ = target_;
}

File nameless_file_in(const std::filesystem::path& folder) {
  std::string path = folder / "hsarr-XXXXXX";
  File file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw_errno(fmt::format("cannot make a file in {}", folder.string()));
  unlink(path.c_str());
  return file;
}

MappedMemory::MappedMemory(uint64_t size) : MappedMemory(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0, size) {}

MappedMemory::MappedMemory(const File& file, uint64_t offset, uint64_t size)
    : MappedMemory(MAP_SHARED, file.descriptor(), offset, size) {}

MappedMemory::MappedMemory(int flags, int descriptor, uint64_t offset, uint64_t size) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, offset);
  if (address == MAP_FAILED) throw_errno(fmt::format("cannot map {} bytes", size));
  bytes_ = {static_cast<uint8_t*>(address), size};
}

void MappedMemory::move_to(uint64_t address) {
  void* moved = mremap(data(), size(), size(), MREMAP_MAYMOVE | MREMAP_FIXED, reinterpret_cast<void*>(address));
  if (moved == MAP_FAILED) throw_errno("cannot move a mapping");
  bytes_ = {static_cast<uint8_t*>(moved), size()};
}

MappedMemory::~MappedMemory() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace hsarr
