// A system call on a protected page fails with EFAULT instead of faulting. So input and output that involve guarded
// memory go through a buffer of our own, and the copy takes the fault.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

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

// `transfer` returns a count of units.
template <typename Transfer>
auto input(void* buffer, size_t size, size_t unit, Transfer transfer) {
  return with_bounce(is_guarded(buffer, size), size, [&](char* bounce) {
    const auto count = transfer(bounce ? bounce : buffer);
    if (bounce && count > 0) std::memcpy(buffer, bounce, std::min(size, count * unit));
    return count;
  });
}

// With O_DIRECT the disk stores the bytes, while the thread that asked is blocked.
template <typename Transfer>
ssize_t input_from(int file, void* buffer, size_t size, Transfer transfer) {
  constexpr size_t kSector = 512;
  const bool is_direct = installed_guard && (reinterpret_cast<uintptr_t>(buffer) | size) % kSector == 0 &&
                         (fcntl(file, F_GETFL) & O_DIRECT) != 0;
  if (!is_direct) return input(buffer, size, 1, transfer);
  const HiddenWriter disk;
  return input(buffer, size, 1, transfer);
}

template <typename Transfer>
auto output(const void* buffer, size_t size, Transfer transfer) {
  return with_bounce(is_guarded(buffer, size), size,
                     [&](char* bounce) { return transfer(bounce ? std::memcpy(bounce, buffer, size) : buffer); });
}

}  // namespace
}  // namespace hsarr::preload

using namespace hsarr::preload;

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
  return input(buffer, size, 1, [&](void* to) { return HSARR_NEXT(recv)(socket, to, size, flags); });
}

HSARR_EXPORT size_t fread(void* buffer, size_t unit, size_t count, FILE* file) {
  return input(buffer, unit * count, unit, [&](void* to) { return HSARR_NEXT(fread)(to, unit, count, file); });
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

// What std::ofstream uses for a large write.
HSARR_EXPORT ssize_t writev(int file, const iovec* parts, int count) {
  size_t size = 0;
  bool guarded = false;
  for (int i = 0; i < count; ++i) {
    size += parts[i].iov_len;
    guarded = guarded || is_guarded(parts[i].iov_base, parts[i].iov_len);
  }
  return with_bounce(guarded, size, [&](char* bounce) {
    if (!bounce) return HSARR_NEXT(writev)(file, parts, count);
    void* end = bounce;
    for (int i = 0; i < count; ++i) end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
    return HSARR_NEXT(write)(file, bounce, size);
  });
}
