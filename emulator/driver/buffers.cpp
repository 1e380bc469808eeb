#include "emulator/driver/buffers.h"

#include <unistd.h>

#include <algorithm>

namespace hsarr::emulator {
namespace {

std::span<const uint32_t> device_ids(const auto& args) {
  return {reinterpret_cast<const uint32_t*>(args.device_ids_array_ptr), args.n_devices};
}

bool cpu_may_access(uint32_t flags) {
  return !(flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) || (flags & KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC);
}

bool is_fine_grained(uint32_t flags) {
  return flags & (KFD_IOC_ALLOC_MEM_FLAGS_COHERENT | KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED);
}

bool intersects(const auto& range, uint64_t address, uint64_t size) {
  return address < range.address + range.size && range.address < address + size;
}

}  // namespace

Buffers::Buffer Buffers::with_storage(uint64_t address, std::shared_ptr<Storage> storage, bool writable) {
  const StorageInfo& info = storage->info();
  return {.entry = {{address, info.size, storage->bytes(), writable},
                    storage,
                    false,
                    std::bind_front(&Storage::is_untouched, storage.get())},
          .storage = std::move(storage),
          .flags = info.flags};
}

isa::Grain Buffers::Buffer::grain_for(const Gpu& gpu) const {
  if (!is_fine_grained(flags)) return isa::Grain::coarse;
  const bool is_own_vram = (flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) && storage && storage->info().gpu == gpu.index;
  return is_own_vram ? isa::Grain::fine_local : isa::Grain::fine_remote;
}

Buffers::Buffer& Buffers::buffer(uint64_t handle) {
  const auto found = buffers_.find(handle);
  refuse_unless(found != buffers_.end());
  return found->second;
}

const std::shared_ptr<Storage>& Buffers::storage(uint64_t handle) {
  const Buffer& found = buffer(handle);
  refuse_unless(found.storage != nullptr, EPERM);
  return found.storage;
}

uint64_t Buffers::add(Buffer buffer) {
  buffers_.emplace(next_handle_, std::move(buffer));
  return next_handle_++;
}

void Buffers::allocate(kfd_ioctl_alloc_memory_of_gpu_args& args) {
  const unsigned gpu = gpu_with_id(gpus_, args.gpu_id).index;
  const uint64_t size = (args.size + kPageSize - 1) & ~(kPageSize - 1);
  const bool writable = args.flags & KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE;
  refuse_unless(size != 0 && args.va_addr % kPageSize == 0);

  if (args.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
    const uint64_t host = args.mmap_offset;
    refuse_unless(is_host_memory(host, size), EFAULT);
    // The thunk's own allocations have one address for both sides, and it frees them here before it unmaps them.
    args.handle = add({.entry = {.mapping = {args.va_addr, size, reinterpret_cast<std::byte*>(host), writable},
                                 .borrowed = host != args.va_addr},
                       .flags = args.flags});
    const std::lock_guard lock(userptr_mutex_);
    userptr_[args.handle] = {host, size};
    return;
  }

  constexpr uint32_t kVisibleVram = KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC;
  refuse_unless(!settings_.hides_vram() || (args.flags & kVisibleVram) != kVisibleVram);
  const std::shared_ptr<Storage> storage =
      args.flags & KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL ? pool_.doorbells(gpu) : pool_.allocate(gpu, size, args.flags);
  args.mmap_offset = storage->mmap_offset();
  Buffer allocated = with_storage(args.va_addr, storage, writable);
  allocated.needs_cpu_mapping = cpu_may_access(args.flags) && !storage->is_in_device_file();
  args.handle = add(std::move(allocated));
}

void Buffers::free(uint64_t handle) {
  Buffer& target = buffer(handle);
  refuse_unless(std::ranges::none_of(gpus_, [&](const Gpu& gpu) { return target.is_pinned_on(gpu); }), EBUSY);
  for (Gpu& gpu : gpus_) unmap(target, gpu);
  buffers_.erase(handle);
  pool_.drop_closed_dmabufs();
  const std::lock_guard lock(userptr_mutex_);
  userptr_.erase(handle);
}

void Buffers::map(kfd_ioctl_map_memory_to_gpu_args& args) {
  Buffer& target = buffer(args.handle);
  refuse_unless(target.entry.mapping.address != 0);
  for (const uint32_t gpu_id : device_ids(args)) {
    Gpu& gpu = gpu_with_id(gpus_, gpu_id);
    PageTable::Entry entry = target.entry;
    entry.mapping.grain = target.grain_for(gpu);
    entry.mapping.is_exclusive =
        entry.mapping.grain == isa::Grain::coarse && (target.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM);
    gpu.memory.map(entry);
    target.mapped_on.set(gpu.index);
  }
  // The thunk has by now mapped the device file there, and this storage lies elsewhere.
  if (std::exchange(target.needs_cpu_mapping, false)) {
    target.storage->map(reinterpret_cast<void*>(target.entry.mapping.address));
  }
  args.n_success = args.n_devices;
}

void Buffers::unmap(kfd_ioctl_unmap_memory_from_gpu_args& args) {
  for (const uint32_t gpu_id : device_ids(args)) unmap(buffer(args.handle), gpu_with_id(gpus_, gpu_id));
  args.n_success = args.n_devices;
}

void Buffers::unmap(Buffer& buffer, Gpu& gpu) {
  refuse_unless(!buffer.is_pinned_on(gpu), EBUSY);
  if (buffer.mapped_on[gpu.index]) gpu.memory.unmap(buffer.entry.mapping.address, buffer.entry.mapping.size);
  buffer.mapped_on.reset(gpu.index);
}

Buffers::Pins Buffers::pin(const Gpu& gpu, std::initializer_list<uint64_t> addresses) {
  Pins pins;
  for (auto& [handle, buffer] : buffers_) {
    const auto holds = [&mapping = buffer.entry.mapping](uint64_t address) { return intersects(mapping, address, 1); };
    if (!buffer.mapped_on[gpu.index] || std::ranges::none_of(addresses, holds)) continue;
    std::weak_ptr<void>& pin = buffer.pin_on[gpu.index];
    pin = pins.emplace_back(pin.expired() ? std::make_shared<bool>() : pin.lock());
  }
  return pins;
}

void Buffers::end_exclusion() {
  for (Gpu& gpu : gpus_) gpu.memory.end_exclusion();
}

void Buffers::export_dmabuf(ExportDmabufArgs& args) {
  end_exclusion();
  args.dmabuf_fd = pool_.export_dmabuf(storage(args.handle)).release();
}

void Buffers::import_dmabuf(kfd_ioctl_import_dmabuf_args& args) {
  end_exclusion();
  args.handle = add(with_storage(args.va_addr, pool_.import_dmabuf(args.dmabuf_fd)));
}

void Buffers::describe_dmabuf(kfd_ioctl_get_dmabuf_info_args& args) {
  const StorageInfo info = StoragePool::describe_dmabuf(args.dmabuf_fd);
  args.size = info.size;
  args.gpu_id = kFirstGpuId + info.gpu;
  args.flags =
      info.flags & (KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_GTT | KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC);
  args.metadata_size = 0;
}

void Buffers::export_ipc(IpcExportArgs& args) {
  end_exclusion();
  File& dmabuf = buffer(args.handle).ipc_dmabuf;
  if (!dmabuf) dmabuf = pool_.export_dmabuf(storage(args.handle), args.flags);
  args.share_handle = {static_cast<uint32_t>(getpid()), static_cast<uint32_t>(dmabuf.get()), dmabuf.inode()};
}

void Buffers::import_ipc(IpcImportArgs& args) {
  end_exclusion();
  const File dmabuf = StoragePool::open_dmabuf(args.share_handle.process, args.share_handle.descriptor);
  refuse_unless(dmabuf.inode() == args.share_handle.inode);
  const StorageInfo info = StoragePool::describe_dmabuf(dmabuf.get());
  Buffer imported = with_storage(args.va_addr, pool_.import_dmabuf(dmabuf.get()));
  imported.needs_cpu_mapping = cpu_may_access(info.flags) && !imported.storage->is_in_device_file();
  args.mmap_offset = cpu_may_access(info.flags) ? imported.storage->mmap_offset() : 0;
  args.flags = info.ipc_flags;
  args.handle = add(std::move(imported));
}

bool Buffers::overlaps(uint64_t address, uint64_t size) const {
  return std::ranges::any_of(buffers_,
                             [&](const auto& item) { return intersects(item.second.entry.mapping, address, size); });
}

bool Buffers::is_userptr(uint64_t host_address, uint64_t size) {
  const std::lock_guard lock(userptr_mutex_);
  return std::ranges::any_of(userptr_, [&](const auto& item) { return intersects(item.second, host_address, size); });
}

}  // namespace hsarr::emulator
