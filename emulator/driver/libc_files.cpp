// The C library functions through which programs find the driver's files in /dev and /sys. Other paths are passed on.

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "emulator/driver/interpose.h"
#include "emulator/driver/process.h"
#include "emulator/driver/topology.h"

namespace hsarr::emulator {

#pragma GCC visibility push(default)
int hooked_open(const char* path, int flags, ...) asm("open");
int hooked_openat(int folder, const char* path, int flags, ...) asm("openat");
FILE* hooked_fopen(const char* path, const char* mode) asm("fopen");
DIR* hooked_opendir(const char* path) asm("opendir");
dirent* hooked_readdir(DIR* directory) asm("readdir");
int hooked_closedir(DIR* directory) asm("closedir");
ssize_t hooked_readlink(const char* path, char* target, size_t size) asm("readlink");
int hooked_access(const char* path, int mode) asm("access");
int hooked_stat(const char* path, void* status) asm("stat");
int hooked_stat64(const char* path, void* status) asm("stat64");
int hooked_lstat(const char* path, void* status) asm("lstat");
int hooked_lstat64(const char* path, void* status) asm("lstat64");
int hooked_fstatat(int folder, const char* path, void* status, int flags) asm("fstatat");
int hooked_fstatat64(int folder, const char* path, void* status, int flags) asm("fstatat64");
int hooked_statx(int folder, const char* path, int flags, unsigned mask, void* status) asm("statx");

// What a program calls instead if it was built against a glibc before 2.33. Every version means the same structure.
int hooked_xstat(int version, const char* path, void* status) asm("__xstat");
int hooked_lxstat(int version, const char* path, void* status) asm("__lxstat");
int hooked_fxstatat(int version, int folder, const char* path, void* status, int flags) asm("__fxstatat");

// On a 64-bit system these are the same functions. Those above can have no alias, since the headers of an old glibc
// define them inline.
[[gnu::alias("open")]] decltype(hooked_open) hooked_open64 asm("open64");
[[gnu::alias("openat")]] decltype(hooked_openat) hooked_openat64 asm("openat64");
[[gnu::alias("fopen")]] decltype(hooked_fopen) hooked_fopen64 asm("fopen64");
[[gnu::alias("readdir")]] decltype(hooked_readdir) hooked_readdir64 asm("readdir64");
[[gnu::alias("__xstat")]] decltype(hooked_xstat) hooked_xstat64 asm("__xstat64");
[[gnu::alias("__lxstat")]] decltype(hooked_lxstat) hooked_lxstat64 asm("__lxstat64");
[[gnu::alias("__fxstatat")]] decltype(hooked_fxstatat) hooked_fxstatat64 asm("__fxstatat64");
#pragma GCC visibility pop

namespace {

using Kind = Sysfs::Entry::Kind;

constexpr std::string_view kKfdPath = "/dev/kfd";
constexpr std::string_view kRenderNodePrefix = "/dev/dri/renderD";

// A look at /sys does not start the driver, whose kind depends on a runtime that may not be loaded yet.
const Sysfs::Entry& sysfs_entry(const char* path, bool follows_last_link = true) {
  if (const Driver* driver = Driver::if_started()) return driver->sysfs().find(path, follows_last_link);
  static const auto* const early = new Sysfs(describe_machine(completed_for_process(Settings::of_this_process())));
  return early->find(path, follows_last_link);
}

bool is_device_path(const char* path) {
  return text_of(path) == kKfdPath || text_of(path).starts_with(kRenderNodePrefix);
}

bool is_driver_path(const char* path) { return is_device_path(path) || Sysfs::covers(path); }

unsigned render_minor(const char* path) { return std::strtoul(path + kRenderNodePrefix.size(), nullptr, 10); }

// Something real that is of the same kind as the driver's file, and so can answer questions about it.
const char* stand_in_for(const char* path, bool follows_last_link = true) {
  if (is_device_path(path)) {
    refuse_unless(path == kKfdPath || render_minor(path) - kFirstRenderMinor < Settings::of_this_process().gpus,
                  ENOENT);
    return "/dev/null";
  }
  const Kind kind = sysfs_entry(path, follows_last_link).kind;
  return kind == Kind::folder ? "/proc/sys" : kind == Kind::file ? "/proc/self/status" : "/proc/self";
}

int ask_about(const char* path, int flags, auto ask) {
  if (!is_driver_path(path)) return ask(path);
  return result_or(-1, [&] { return ask(stand_in_for(path, !(flags & AT_SYMLINK_NOFOLLOW))); });
}

File open_driver_file(const char* path, bool writes) {
  if (path == kKfdPath) return Driver::get().open_kfd();
  if (is_device_path(path)) return Driver::get().open_render_node(render_minor(path));
  const Sysfs::Entry& entry = sysfs_entry(path);
  refuse_unless(!writes, EACCES);
  if (entry.kind == Kind::folder) return File(open(stand_in_for(path), O_RDONLY | O_CLOEXEC));
  File file(memfd_create("hsarr-sysfs", MFD_CLOEXEC));
  refuse_unless(pwrite(file.get(), entry.text.data(), entry.text.size(), 0) == std::ssize(entry.text), EIO);
  return file;
}

int descriptor_of_driver_file(const char* path, int flags) {
  return result_or(-1, [&] { return open_driver_file(path, (flags & O_ACCMODE) != O_RDONLY).release(); });
}

bool takes_mode(int flags) { return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE; }

// The open streams on the driver's folders. A real stream serves as the handle of each.
class Listings {
 public:
  static Listings& get() {
    static auto* const listings = new Listings;
    return *listings;
  }

  void add(DIR* handle, const Sysfs::Entry& folder) {
    const std::lock_guard lock(mutex_);
    listings_[handle] = {{folder.children.begin(), folder.children.end()}};
    count_ = listings_.size();
  }

  void remove(DIR* handle) {
    if (count_ == 0) return;
    const std::lock_guard lock(mutex_);
    listings_.erase(handle);
    count_ = listings_.size();
  }

  // Nothing if the stream is not one of these, and null at its end.
  std::optional<dirent*> next(DIR* handle) {
    if (count_ == 0) return std::nullopt;
    const std::lock_guard lock(mutex_);
    const auto found = listings_.find(handle);
    if (found == listings_.end()) return std::nullopt;
    auto& [rest, current] = found->second;
    if (rest.empty()) return nullptr;
    const auto& [name, entry] = rest.front();
    rest.advance(1);
    ++current.d_ino;  // Zero would mean a deleted file.
    current.d_type = entry->kind == Kind::folder ? DT_DIR : entry->kind == Kind::file ? DT_REG : DT_LNK;
    std::snprintf(current.d_name, sizeof current.d_name, "%s", name.c_str());
    return &current;
  }

 private:
  struct Listing {
    std::ranges::subrange<decltype(Sysfs::Entry::children)::const_iterator> rest;
    dirent current{};
  };

  std::mutex mutex_;
  std::map<DIR*, Listing> listings_;
  std::atomic<size_t> count_ = 0;  // Keeps all other streams clear of the lock, which a fork could leave held.
};

}  // namespace

int hooked_open(const char* path, int flags, ...) {
  if (is_driver_path(path)) return descriptor_of_driver_file(path, flags);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return next_definition<hooked_open>("open")(path, flags, mode);
}

int hooked_openat(int folder, const char* path, int flags, ...) {
  if (is_driver_path(path)) return descriptor_of_driver_file(path, flags);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return next_definition<hooked_openat>("openat")(folder, path, flags, mode);
}

FILE* hooked_fopen(const char* path, const char* mode) {
  if (!Sysfs::covers(path)) return next_definition<hooked_fopen>("fopen")(path, mode);
  const bool writes = text_of(mode).find_first_of("wa+") != std::string_view::npos;
  return result_or<FILE*>(nullptr, [&] { return fdopen(open_driver_file(path, writes).release(), "r"); });
}

DIR* hooked_opendir(const char* path) {
  auto& real_opendir = next_definition<hooked_opendir>("opendir");
  if (!Sysfs::covers(path)) return real_opendir(path);
  return result_or<DIR*>(nullptr, [&] {
    DIR* handle = real_opendir(stand_in_for(path));
    if (handle) Listings::get().add(handle, sysfs_entry(path));
    return handle;
  });
}

dirent* hooked_readdir(DIR* directory) {
  if (const std::optional<dirent*> entry = Listings::get().next(directory)) return *entry;
  return next_definition<hooked_readdir>("readdir")(directory);
}

int hooked_closedir(DIR* directory) {
  Listings::get().remove(directory);
  return next_definition<hooked_closedir>("closedir")(directory);
}

// The rest go straight to the kernel. Allocators and sanitizers call them while they start, when dlsym is not safe; and
// no one version of glibc has a next definition for all of them.

ssize_t hooked_readlink(const char* path, char* target, size_t size) {
  if (!Sysfs::covers(path)) return syscall(SYS_readlinkat, AT_FDCWD, path, target, size);
  return result_or<ssize_t>(-1, [&] {
    const Sysfs::Entry& entry = sysfs_entry(path, false);
    refuse_unless(entry.kind == Kind::link);
    return entry.text.copy(target, size);
  });
}

int hooked_access(const char* path, int mode) {
  return ask_about(path, 0, [&](const char* real) { return syscall(SYS_faccessat, AT_FDCWD, real, mode); });
}

int hooked_fstatat(int folder, const char* path, void* status, int flags) {
  return ask_about(path, flags, [&](const char* real) { return syscall(SYS_newfstatat, folder, real, status, flags); });
}

int hooked_statx(int folder, const char* path, int flags, unsigned mask, void* status) {
  return ask_about(path, flags,
                   [&](const char* real) { return syscall(SYS_statx, folder, real, flags, mask, status); });
}

int hooked_stat(const char* path, void* status) { return hooked_fstatat(AT_FDCWD, path, status, 0); }
int hooked_lstat(const char* path, void* status) { return hooked_fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); }
int hooked_stat64(const char* path, void* status) { return hooked_stat(path, status); }
int hooked_lstat64(const char* path, void* status) { return hooked_lstat(path, status); }
int hooked_xstat(int /*version*/, const char* path, void* status) { return hooked_stat(path, status); }
int hooked_lxstat(int /*version*/, const char* path, void* status) { return hooked_lstat(path, status); }

int hooked_fstatat64(int folder, const char* path, void* status, int flags) {
  return hooked_fstatat(folder, path, status, flags);
}

int hooked_fxstatat(int /*version*/, int folder, const char* path, void* status, int flags) {
  return hooked_fstatat(folder, path, status, flags);
}

}  // namespace hsarr::emulator
