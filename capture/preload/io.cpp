// A system call on a protected page fails with EFAULT instead of faulting. So input and output that involve guarded
// memory go through a buffer of our own, and the copy takes the fault. Input also shows when another process has
// spoken.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <optional>
#include <span>

#include "base/microseconds.h"
#include "capture/preload/next.h"

namespace hsarr::preload {
namespace {

bool is_guarded(const void* buffer, size_t size) {
  const Guard* guard = installed_guard;
  return guard && size != 0 && guard->may_cover(reinterpret_cast<uint64_t>(buffer), size);
}

// Calls use(bounce), or use(null) if none is needed or to be had. With mmap, since this may run in a signal handler.
template <typename Use>
auto with_bounce(bool needed, size_t size, Use use) {
  void* bounce = needed ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (bounce == MAP_FAILED) return use(nullptr);
  const auto result = use(static_cast<char*>(bounce));
  syscall(SYS_munmap, bounce, size);
  return result;
}

// With O_DIRECT the disk stores the bytes, while the thread that asked is blocked.
std::optional<HiddenWriter> writer_behind(int file, iovec part) {
  constexpr size_t kSector = 512;
  const bool is_direct = installed_guard &&
                         (reinterpret_cast<uintptr_t>(part.iov_base) | part.iov_len) % kSector == 0 &&
                         (fcntl(file, F_GETFL) & O_DIRECT) != 0;
  return is_direct ? std::optional<HiddenWriter>(std::in_place) : std::nullopt;
}

std::atomic<bool> is_listening;
std::atomic<uint64_t> last_heard;

// The runtime and the recorder have sockets of their own.
void note_input(int file) {
  if (!is_listening || hsarr_thread.runtime_depth != 0 || hsarr_thread.holds_lock) return;
  const int error = errno;
  struct stat status{};
  if (fstat(file, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode)) hsarr_note_heard();
  errno = error;
}

// `transfer` returns a count of units.
template <typename Transfer>
auto input(int file, void* buffer, size_t size, size_t unit, Transfer transfer) {
  return with_bounce(is_guarded(buffer, size), size, [&](char* bounce) {
    const auto count = transfer(bounce ? bounce : buffer);
    if (bounce && count > 0) std::memcpy(buffer, bounce, std::min(size, count * unit));
    note_input(file);
    return count;
  });
}

template <typename Transfer>
ssize_t input_from(int file, void* buffer, size_t size, Transfer transfer) {
  const std::optional disk = writer_behind(file, {buffer, size});
  return input(file, buffer, size, 1, transfer);
}

template <typename Transfer>
auto output(const void* buffer, size_t size, Transfer transfer) {
  return with_bounce(is_guarded(buffer, size), size,
                     [&](char* bounce) { return transfer(bounce ? std::memcpy(bounce, buffer, size) : buffer); });
}

using Parts = std::span<const iovec>;

// A list that the kernel would refuse is left to it.
Parts parts_of(const iovec* parts, size_t count) { return parts && count <= IOV_MAX ? Parts(parts, count) : Parts(); }

// Calls use(bounce) with room for all the parts, or with a null base.
template <typename Use>
ssize_t with_bounce_for(Parts parts, Use use) {
  size_t size = 0;
  bool guarded = false;
  for (const iovec part : installed_guard ? parts : Parts()) {
    size += part.iov_len;
    guarded = guarded || is_guarded(part.iov_base, part.iov_len);
  }
  return with_bounce(guarded, size, [&](char* bounce) { return use(iovec{bounce, size}); });
}

// These two call transfer(parts, count).
template <typename Count, typename Transfer>
ssize_t scatter(int file, const iovec* list, Count count, Transfer transfer) {
  const Parts parts = parts_of(list, count);
  const std::optional disk = parts.empty() ? std::nullopt : writer_behind(file, parts.front());
  return with_bounce_for(parts, [&](iovec bounce) {
    const ssize_t received = bounce.iov_base ? transfer(&bounce, 1) : transfer(list, count);
    note_input(file);
    if (!bounce.iov_base) return received;
    std::span left(static_cast<const char*>(bounce.iov_base),
                   std::min<size_t>(std::max<ssize_t>(received, 0), bounce.iov_len));
    for (const iovec part : parts) {
      const size_t size = std::min(part.iov_len, left.size());
      std::copy_n(left.begin(), size, static_cast<char*>(part.iov_base));
      left = left.subspan(size);
    }
    return received;
  });
}

template <typename Count, typename Transfer>
ssize_t gather(const iovec* list, Count count, Transfer transfer) {
  const Parts parts = parts_of(list, count);
  return with_bounce_for(parts, [&](iovec bounce) {
    if (!bounce.iov_base) return transfer(list, count);
    char* end = static_cast<char*>(bounce.iov_base);
    for (const iovec part : parts) end = std::copy_n(static_cast<const char*>(part.iov_base), part.iov_len, end);
    return transfer(&bounce, 1);
  });
}

msghdr with_parts(msghdr message, const iovec* parts, size_t count) {
  message.msg_iov = const_cast<iovec*>(parts);
  message.msg_iovlen = count;
  return message;
}

}  // namespace
}  // namespace hsarr::preload

using namespace hsarr::preload;

HSARR_EXPORT void hsarr_start_listening() { is_listening = true; }
HSARR_EXPORT void hsarr_note_heard() { last_heard = hsarr::microseconds_on(CLOCK_MONOTONIC); }
HSARR_EXPORT uint64_t hsarr_last_heard() { return last_heard; }

HSARR_EXPORT ssize_t read(int file, void* buffer, size_t size) {
  return input_from(file, buffer, size, [&](void* to) { return HSARR_NEXT(read)(file, to, size); });
}

HSARR_EXPORT ssize_t pread(int file, void* buffer, size_t size, off_t offset) {
  return input_from(file, buffer, size, [&](void* to) { return HSARR_NEXT(pread)(file, to, size, offset); });
}

HSARR_EXPORT ssize_t pread64(int file, void* buffer, size_t size, off64_t offset) {
  return pread(file, buffer, size, offset);
}

HSARR_EXPORT ssize_t recv(int socket, void* buffer, size_t size, int flags) {
  return input(socket, buffer, size, 1, [&](void* to) { return HSARR_NEXT(recv)(socket, to, size, flags); });
}

HSARR_EXPORT ssize_t recvfrom(int socket, void* buffer, size_t size, int flags, sockaddr* sender, socklen_t* length) {
  return input(socket, buffer, size, 1,
               [&](void* to) { return HSARR_NEXT(recvfrom)(socket, to, size, flags, sender, length); });
}

HSARR_EXPORT ssize_t readv(int file, const iovec* parts, int count) {
  return scatter(file, parts, count, [&](const iovec* to, int length) { return HSARR_NEXT(readv)(file, to, length); });
}

HSARR_EXPORT ssize_t preadv(int file, const iovec* parts, int count, off_t offset) {
  return scatter(file, parts, count,
                 [&](const iovec* to, int length) { return HSARR_NEXT(preadv)(file, to, length, offset); });
}

HSARR_EXPORT ssize_t preadv64(int file, const iovec* parts, int count, off64_t offset) {
  return preadv(file, parts, count, offset);
}

HSARR_EXPORT ssize_t preadv2(int file, const iovec* parts, int count, off_t offset, int flags) {
  return scatter(file, parts, count,
                 [&](const iovec* to, int length) { return HSARR_NEXT(preadv2)(file, to, length, offset, flags); });
}

HSARR_EXPORT ssize_t preadv64v2(int file, const iovec* parts, int count, off64_t offset, int flags) {
  return preadv2(file, parts, count, offset, flags);
}

HSARR_EXPORT ssize_t recvmsg(int socket, msghdr* message, int flags) {
  if (!message) return HSARR_NEXT(recvmsg)(socket, message, flags);
  return scatter(socket, message->msg_iov, message->msg_iovlen, [&](const iovec* to, size_t length) {
    msghdr filled = with_parts(*message, to, length);
    const ssize_t received = HSARR_NEXT(recvmsg)(socket, &filled, flags);
    *message = with_parts(filled, message->msg_iov, message->msg_iovlen);
    return received;
  });
}

HSARR_EXPORT size_t fread(void* buffer, size_t unit, size_t count, FILE* file) {
  const int error = errno, descriptor = fileno(file);  // A stream in memory has none.
  errno = error;
  return input(descriptor, buffer, unit * count, unit,
               [&](void* to) { return HSARR_NEXT(fread)(to, unit, count, file); });
}

HSARR_EXPORT ssize_t write(int file, const void* buffer, size_t size) {
  return output(buffer, size, [&](const void* from) { return HSARR_NEXT(write)(file, from, size); });
}

HSARR_EXPORT ssize_t pwrite(int file, const void* buffer, size_t size, off_t offset) {
  return output(buffer, size, [&](const void* from) { return HSARR_NEXT(pwrite)(file, from, size, offset); });
}

HSARR_EXPORT ssize_t pwrite64(int file, const void* buffer, size_t size, off64_t offset) {
  return pwrite(file, buffer, size, offset);
}

HSARR_EXPORT ssize_t send(int socket, const void* buffer, size_t size, int flags) {
  return output(buffer, size, [&](const void* from) { return HSARR_NEXT(send)(socket, from, size, flags); });
}

HSARR_EXPORT size_t fwrite(const void* buffer, size_t unit, size_t count, FILE* file) {
  return output(buffer, unit * count, [&](const void* from) { return HSARR_NEXT(fwrite)(from, unit, count, file); });
}

HSARR_EXPORT ssize_t sendto(int socket, const void* buffer, size_t size, int flags, const sockaddr* receiver,
                            socklen_t length) {
  return output(buffer, size,
                [&](const void* from) { return HSARR_NEXT(sendto)(socket, from, size, flags, receiver, length); });
}

HSARR_EXPORT ssize_t writev(int file, const iovec* parts, int count) {
  return gather(parts, count, [&](const iovec* from, int length) { return HSARR_NEXT(writev)(file, from, length); });
}

HSARR_EXPORT ssize_t pwritev(int file, const iovec* parts, int count, off_t offset) {
  return gather(parts, count,
                [&](const iovec* from, int length) { return HSARR_NEXT(pwritev)(file, from, length, offset); });
}

HSARR_EXPORT ssize_t pwritev64(int file, const iovec* parts, int count, off64_t offset) {
  return pwritev(file, parts, count, offset);
}

HSARR_EXPORT ssize_t pwritev2(int file, const iovec* parts, int count, off_t offset, int flags) {
  return gather(parts, count,
                [&](const iovec* from, int length) { return HSARR_NEXT(pwritev2)(file, from, length, offset, flags); });
}

HSARR_EXPORT ssize_t pwritev64v2(int file, const iovec* parts, int count, off64_t offset, int flags) {
  return pwritev2(file, parts, count, offset, flags);
}

HSARR_EXPORT ssize_t sendmsg(int socket, const msghdr* message, int flags) {
  if (!message) return HSARR_NEXT(sendmsg)(socket, message, flags);
  return gather(message->msg_iov, message->msg_iovlen, [&](const iovec* from, size_t length) {
    const msghdr filled = with_parts(*message, from, length);
    return HSARR_NEXT(sendmsg)(socket, &filled, flags);
  });
}
