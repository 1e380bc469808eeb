// The C library functions through which the thunk reaches the driver. Whatever is not meant for it is passed on.
// Each hook has a name of its own and takes the library's by an assembler label, which keeps it clear of the
// declarations in the headers.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "emulator/driver/driver.h"
#include "emulator/driver/topology.h"

namespace hsarr::emulator {

#pragma GCC visibility push(default)
int hooked_open(const char* path, int flags, ...) asm("open");
FILE* hooked_fopen(const char* path, const char* mode) asm("fopen");
FILE* hooked_popen(const char* command, const char* mode) asm("popen");
DIR* hooked_opendir(const char* path) asm("opendir");
dirent* hooked_readdir(DIR* directory) asm("readdir");
int hooked_closedir(DIR* directory) asm("closedir");
int hooked_ioctl(int descriptor, unsigned long request, ...) asm("ioctl");
int hooked_mprotect(void* address, size_t size, int protection) asm("mprotect");

// On a 64-bit system these are the same functions.
[[gnu::alias("open")]] int hooked_open64(const char* path, int flags, ...) asm("open64");
[[gnu::alias("fopen")]] FILE* hooked_fopen64(const char* path, const char* mode) asm("fopen64");
[[gnu::alias("readdir")]] dirent* hooked_readdir64(DIR* directory) asm("readdir64");
#pragma GCC visibility pop

namespace {

constexpr std::string_view kRenderNodePrefix = "/dev/dri/renderD";

template <auto& Hook>
auto& next_definition(const char* name) {
  static const auto function = reinterpret_cast<decltype(&Hook)>(dlsym(RTLD_NEXT, name));
  return *function;
}

std::string_view text_of(const char* text) { return text ? text : ""; }

template <typename Result>
Result result_or(Result failure, auto action) {
  Result result = failure;
  if (const int error = error_of([&] { result = action(); })) errno = error;
  return result;
}

FILE* open_text(std::string_view text) {
  File file(memfd_create("hsarr-topology", MFD_CLOEXEC));
  refuse_unless(pwrite(file.get(), text.data(), text.size(), 0) == std::ssize(text), EIO);
  return fdopen(file.release(), "r");
}

// The thunk lists one folder, that of the nodes, and only to count them. A real stream serves as its handle.
struct NodeListing {
  DIR* handle;
  unsigned next, count;
  dirent entry;
};
thread_local NodeListing node_listing;

void note_protection_change(uint64_t address, uint64_t size) {
  if (Driver* driver = Driver::if_started()) error_of([&] { driver->protection_changed(address, size); });
}

}  // namespace

int hooked_open(const char* path, int flags, ...) {
  if (text_of(path) == "/dev/kfd") return result_or(-1, [] { return Driver::get().open_kfd().release(); });
  if (text_of(path).starts_with(kRenderNodePrefix)) {
    const unsigned minor = std::strtoul(path + kRenderNodePrefix.size(), nullptr, 10);
    return result_or(-1, [&] { return Driver::get().open_render_node(minor).release(); });
  }
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return next_definition<hooked_open>("open")(path, flags, mode);
}

FILE* hooked_fopen(const char* path, const char* mode) {
  if (text_of(path).starts_with(kTopologyRoot)) {
    return result_or<FILE*>(nullptr,
                            [&] { return open_text(Driver::get().topology_file(path + kTopologyRoot.size())); });
  }
  if (text_of(path) == "/sys/module/amdgpu/initstate")
    return result_or<FILE*>(nullptr, [] { return open_text("live\n"); });
  return next_definition<hooked_fopen>("fopen")(path, mode);
}

// Older versions of rocminfo look for the driver in this way.
FILE* hooked_popen(const char* command, const char* mode) {
  const bool seeks_driver = text_of(command).ends_with("lsmod | grep amdgpu");
  return next_definition<hooked_popen>("popen")(seeks_driver ? "echo amdgpu" : command, mode);
}

DIR* hooked_opendir(const char* path) {
  auto& real_opendir = next_definition<hooked_opendir>("opendir");
  if (!text_of(path).starts_with(kTopologyRoot) || text_of(path + kTopologyRoot.size()) != "nodes") {
    return real_opendir(path);
  }
  return result_or<DIR*>(nullptr, [&] {
    const unsigned nodes = Driver::get().settings().gpus + 1;
    node_listing = {.handle = real_opendir("/proc/self"), .count = nodes};
    return node_listing.handle;
  });
}

dirent* hooked_readdir(DIR* directory) {
  if (directory != node_listing.handle) return next_definition<hooked_readdir>("readdir")(directory);
  if (node_listing.next == node_listing.count) return nullptr;
  node_listing.entry.d_type = DT_DIR;
  std::snprintf(node_listing.entry.d_name, sizeof node_listing.entry.d_name, "%u", node_listing.next++);
  return &node_listing.entry;
}

int hooked_closedir(DIR* directory) {
  if (directory == node_listing.handle) node_listing.handle = nullptr;
  return next_definition<hooked_closedir>("closedir")(directory);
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

}  // namespace hsarr::emulator
