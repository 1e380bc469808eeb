#pragma once

#include <bitset>
#include <map>
#include <mutex>

#include "emulator/driver/gpus.h"
#include "emulator/driver/storage.h"

namespace hsarr::emulator {

// The memory that the thunk allocates, registers and imports, and which GPUs see it. The thunk chooses every address.
// Only is_userptr may be called without pausing the command processor.
class Buffers {
 public:
  // While these live, some buffers can be neither unmapped from one GPU nor freed.
  using Pins = std::vector<std::shared_ptr<void>>;

  Buffers(const Settings& settings, Gpus& gpus, StoragePool& pool) : settings_(settings), gpus_(gpus), pool_(pool) {}

  void allocate(kfd_ioctl_alloc_memory_of_gpu_args& args);
  void free(uint64_t handle);
  void map(kfd_ioctl_map_memory_to_gpu_args& args);
  void unmap(kfd_ioctl_unmap_memory_from_gpu_args& args);
  // Of the buffers that hold these addresses, if any do.
  Pins pin(const Gpu& gpu, std::initializer_list<uint64_t> addresses);

  void export_dmabuf(ExportDmabufArgs& args);
  void import_dmabuf(kfd_ioctl_import_dmabuf_args& args);
  static void describe_dmabuf(kfd_ioctl_get_dmabuf_info_args& args);
  void export_ipc(IpcExportArgs& args);
  void import_ipc(IpcImportArgs& args);

  // Throws Refusal for userptr memory, which has none.
  const std::shared_ptr<Storage>& storage(uint64_t handle);
  bool overlaps(uint64_t address, uint64_t size) const;
  bool is_userptr(uint64_t host_address, uint64_t size);

 private:
  struct Buffer {
    PageTable::Entry entry;
    std::shared_ptr<Storage> storage;
    uint32_t flags = 0;  // KFD_IOC_ALLOC_MEM_FLAGS_*.
    std::bitset<kMaxGpus> mapped_on;
    File ipc_dmabuf;
    bool needs_cpu_mapping = false;
    std::map<unsigned, std::weak_ptr<void>> pin_on;  // By GPU.

    isa::Grain grain_for(const Gpu& gpu) const;
    bool is_pinned_on(const Gpu& gpu) const { return pin_on.contains(gpu.index) && !pin_on.at(gpu.index).expired(); }
  };

  static Buffer with_storage(uint64_t address, std::shared_ptr<Storage> storage, bool writable = true);
  void end_exclusion();
  Buffer& buffer(uint64_t handle);
  uint64_t add(Buffer buffer);
  void unmap(Buffer& buffer, Gpu& gpu);

  const Settings& settings_;
  Gpus& gpus_;
  StoragePool& pool_;
  std::map<uint64_t, Buffer> buffers_;
  uint64_t next_handle_ = 1;

  std::mutex userptr_mutex_;
  std::map<uint64_t, isa::AddressRange> userptr_;  // Host addresses, by handle.
};

}  // namespace hsarr::emulator
