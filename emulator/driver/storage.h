#pragma once

// The bytes of VRAM and of the driver's own system memory.
//
// They all lie in one sparse memory file, which also stands in for the device files. So the thunk's mmap of a buffer
// needs no hook. The GPU uses a second mapping, and is not affected by what the program does to the first.
//
// Under `ulimit -f` the file cannot be had. Storage is then anonymous memory, which cannot be exported.

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "emulator/settings.h"

namespace hsarr::emulator {

class File {
 public:
  File() = default;
  // Throws Refusal, with errno, if the call that gave the descriptor failed.
  explicit File(int descriptor);
  File(File&& other) noexcept : descriptor_(other.release()) {}
  File& operator=(File other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  // A description of its own, with its own locks, of a file that some process has open.
  static File reopen(uint32_t process, int descriptor);
  static File duplicate(int descriptor);

  explicit operator bool() const { return descriptor_ >= 0; }
  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  uint64_t inode() const;

 private:
  int descriptor_ = -1;
};

// Where some storage lies and what it is. This is also the contents of a dmabuf.
struct StorageInfo {
  uint64_t magic = 0;
  uint32_t process = 0;
  int32_t file = -1;  // -1 for anonymous memory.
  uint64_t offset = 0;
  uint64_t size = 0;
  uint32_t gpu = 0;
  uint32_t flags = 0;      // KFD_IOC_ALLOC_MEM_FLAGS_*.
  uint32_t ipc_flags = 0;  // The exporting thunk's, for the importing one.
};

class Storage {
 public:
  // For another process's storage, `info` names our own descriptor of its file, and the dmabuf keeps it alive there.
  explicit Storage(const StorageInfo& info, File foreign_file = {}, File dmabuf = {});
  // Gives the pages back to the system.
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  const StorageInfo& info() const { return info_; }
  std::byte* bytes() const { return bytes_; }
  bool is_untouched(std::span<const std::byte> part) const;
  const File& foreign_dmabuf() const { return dmabuf_; }

  bool is_in_device_file() const { return info_.file >= 0 && !foreign_file_; }
  // What to pass to mmap with a device file. For storage that lies elsewhere, every access at that offset fails.
  uint64_t mmap_offset() const;
  // Maps it once more, at `address` or anywhere if that is null.
  std::byte* map(void* address) const;

 private:
  StorageInfo info_;
  File foreign_file_, dmabuf_;
  std::byte* bytes_;
};

class StoragePool {
 public:
  static constexpr uint64_t kDoorbellBytes = 8192;

  explicit StoragePool(const Settings& settings);

  const File& file() const { return file_; }
  const std::shared_ptr<Storage>& doorbells(unsigned gpu) const { return doorbells_.at(gpu); }
  uint64_t free_vram(unsigned gpu);

  // Fresh storage is zero, except for VRAM under chaos.
  std::shared_ptr<Storage> allocate(unsigned gpu, uint64_t size, uint32_t flags);

  // A dmabuf is a small file that describes the storage, and keeps it alive until its last copy is closed.
  File export_dmabuf(const std::shared_ptr<Storage>& storage, uint32_t ipc_flags = 0);
  std::shared_ptr<Storage> import_dmabuf(int dmabuf);
  static StorageInfo describe_dmabuf(int dmabuf);
  static File open_dmabuf(uint32_t process, int descriptor);
  void drop_closed_dmabufs();

 private:
  struct Export {
    File watcher;
    std::shared_ptr<Storage> storage;
  };

  StorageInfo describe(uint64_t offset, uint64_t size, unsigned gpu, uint32_t flags) const;

  File file_;
  bool file_has_room_;
  uint64_t next_offset_;
  std::vector<uint64_t> free_vram_;
  std::vector<std::shared_ptr<Storage>> doorbells_;
  std::list<Export> exports_;
  std::optional<uint64_t> chaos_;
  std::map<uint64_t, uint64_t> allocations_by_size_;
};

}  // namespace hsarr::emulator
