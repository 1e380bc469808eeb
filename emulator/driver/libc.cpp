// The C library functions, other than those for files, that the driver must hear of. All else is passed on.

#include <linux/userfaultfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>

#include "emulator/driver/interpose.h"

namespace hsarr::emulator {

#pragma GCC visibility push(default)
FILE* hooked_popen(const char* command, const char* mode) asm("popen");
int hooked_ioctl(int descriptor, unsigned long request, ...) asm("ioctl");
int hooked_mprotect(void* address, size_t size, int protection) asm("mprotect");
int hooked_munmap(void* address, size_t size) asm("munmap");
#pragma GCC visibility pop

namespace {

// Looked up at the start, since allocators call munmap, and dlsym is not safe inside them.
auto* const next_munmap = &next_definition<hooked_munmap>("munmap");

void note_protection_change(uint64_t address, uint64_t size) {
  if (Driver* driver = Driver::if_started()) error_of([&] { driver->protection_changed(address, size); });
}

}  // namespace

// Older versions of rocminfo look for the driver in this way.
FILE* hooked_popen(const char* command, const char* mode) {
  const bool seeks_driver = text_of(command).ends_with("lsmod | grep amdgpu");
  return next_definition<hooked_popen>("popen")(seeks_driver ? "echo amdgpu" : command, mode);
}

int hooked_ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* args = va_arg(rest, void*);
  va_end(rest);
  Driver* driver = Driver::if_started();
  if (driver && _IOC_TYPE(request) == AMDKFD_IOCTL_BASE && driver->is_device_file(descriptor)) {
    return result_or(-1, [&] {
      driver->ioctl(ioctl_number(request), args);
      return 0;
    });
  }
  const int result = next_definition<hooked_ioctl>("ioctl")(descriptor, request, args);
  if (result == 0 && static_cast<uint32_t>(request) == UFFDIO_WRITEPROTECT) {
    const uffdio_range& range = static_cast<uffdio_writeprotect*>(args)->range;
    note_protection_change(range.start, range.len);
  }
  return result;
}

// Signal handlers and allocators call this, and dlsym is safe in neither.
int hooked_mprotect(void* address, size_t size, int protection) {
  const int result = syscall(SYS_mprotect, address, size, protection);
  if (result == 0) note_protection_change(reinterpret_cast<uint64_t>(address), size);
  return result;
}

// The driver hears of it first, since another thread may at once be given the same addresses.
int hooked_munmap(void* address, size_t size) {
  if (Driver* driver = Driver::if_started()) driver->before_unmap(reinterpret_cast<uint64_t>(address), size);
  return next_munmap ? next_munmap(address, size) : static_cast<int>(syscall(SYS_munmap, address, size));
}

}  // namespace hsarr::emulator
