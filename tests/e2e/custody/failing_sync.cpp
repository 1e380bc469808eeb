// Preloaded, it plays a disk on which the call that FAILING_SYNC names fails.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace {

int result_of(const char* call) {
  const char* failing = std::getenv("FAILING_SYNC");
  if (!failing || std::strcmp(failing, call) != 0) return 0;
  errno = EIO;
  return -1;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" int fsync(int) { return result_of("fsync"); }
extern "C" int fdatasync(int) { return result_of("fdatasync"); }
// Others use it to ask whether memory is mapped.
extern "C" int msync(void* address, size_t size, int flags) {
  return flags == MS_SYNC ? result_of("msync") : syscall(SYS_msync, address, size, flags);
}
#pragma GCC visibility pop
