// The part of libdrm that the thunk and ROCr use: to name a GPU, and to map shared buffers without going through KFD.

#include <sys/syscall.h>
#include <unistd.h>

#include "emulator/driver/driver.h"
#include "emulator/driver/topology.h"
#include "emulator/isa/clock.h"

#pragma GCC visibility push(default)
#include <libdrm/amdgpu.h>
#include <libdrm/amdgpu_drm.h>
#include <xf86drm.h>
#pragma GCC visibility pop

using hsarr::emulator::Driver;
using hsarr::emulator::error_of;
using hsarr::emulator::File;
using hsarr::emulator::Gpus;
using hsarr::emulator::refuse_unless;
using hsarr::emulator::Storage;
using hsarr::emulator::StoragePool;
using hsarr::emulator::Svm;

struct amdgpu_device {
  unsigned gpu = 0;
  File descriptor;  // Its own: the thunk closes the one that it passed.
};

struct amdgpu_bo {
  unsigned gpu = 0;
  std::shared_ptr<Storage> storage;
  std::byte* cpu_mapping = nullptr;
};

namespace {

// ROCr asks for a buffer's GEM handle only to pass it straight back for the mmap offset.
thread_local uint64_t named_buffer_offset;
constexpr uint32_t kGemHandle = 1;

}  // namespace

int drmOpenRender(int minor) {
  int descriptor = -1;
  const int error = error_of([&] { descriptor = Driver::get().open_render_node(minor).release(); });
  return error != 0 ? -error : descriptor;
}

int drmClose(int fd) { return close(fd); }

int drmCommandWriteRead(int /*fd*/, unsigned long command, void* data, unsigned long /*size*/) {
  auto* request = static_cast<drm_amdgpu_gem_mmap*>(data);
  if (command != DRM_AMDGPU_GEM_MMAP || request->in.handle != kGemHandle) return -EINVAL;
  request->out.addr_ptr = named_buffer_offset;
  return 0;
}

int amdgpu_device_initialize(int fd, uint32_t* major_version, uint32_t* minor_version, amdgpu_device_handle* device) {
  *major_version = 3;
  *minor_version = 54;
  return -error_of([&] { *device = new amdgpu_device{Driver::get().gpu_of_render_node(fd), File::duplicate(fd)}; });
}

int amdgpu_device_deinitialize(amdgpu_device_handle device) {
  delete device;
  return 0;
}

int amdgpu_device_get_fd(amdgpu_device_handle device) { return device->descriptor.get(); }

const char* amdgpu_get_marketing_name(amdgpu_device_handle /*device*/) {
  static const std::string name = product_name(Driver::get().settings());
  return name.c_str();
}

int amdgpu_query_gpu_info(amdgpu_device_handle /*device*/, amdgpu_gpu_info* info) {
  const hsarr::Target& target = Driver::get().settings().target();
  const hsarr::Target::Card& model = target.card;
  *info = {};
  info->ids_flags = target.has(hsarr::Target::kApu) ? AMDGPU_IDS_FLAGS_FUSION : 0;
  info->asic_id = model.device_id;
  info->family_id = model.driver_family;
  info->gpu_counter_freq = hsarr::isa::kTicksPerSecond / 1000;  // In kHz.
  return 0;
}

int amdgpu_bo_import(amdgpu_device_handle device, amdgpu_bo_handle_type type, uint32_t handle,
                     amdgpu_bo_import_result* result) {
  return -error_of([&] {
    refuse_unless(type == amdgpu_bo_handle_type_dma_buf_fd);
    Driver::get().with_memory([&](Gpus&, StoragePool& pool, Svm&) {
      result->buf_handle = new amdgpu_bo{device->gpu, pool.import_dmabuf(handle)};
    });
    result->alloc_size = result->buf_handle->storage->info().size;
  });
}

int amdgpu_bo_export(amdgpu_bo_handle buffer, amdgpu_bo_handle_type type, uint32_t* handle) {
  if (type != amdgpu_bo_handle_type_kms) return -EINVAL;
  named_buffer_offset = buffer->storage->mmap_offset();
  *handle = kGemHandle;
  return 0;
}

int amdgpu_bo_free(amdgpu_bo_handle buffer) {
  if (buffer && buffer->cpu_mapping) syscall(SYS_munmap, buffer->cpu_mapping, buffer->storage->info().size);
  return -error_of([&] { Driver::get().with_memory([&](Gpus&, StoragePool&, Svm&) { delete buffer; }); });
}

int amdgpu_bo_cpu_map(amdgpu_bo_handle buffer, void** address) {
  return -error_of([&] {
    if (!buffer->cpu_mapping) buffer->cpu_mapping = buffer->storage->map(nullptr);
    *address = buffer->cpu_mapping;
  });
}

// libdrm ignores the flags, and maps for reading and writing.
int amdgpu_bo_va_op(amdgpu_bo_handle buffer, uint64_t offset, uint64_t size, uint64_t address, uint64_t /*flags*/,
                    uint32_t operation) {
  using hsarr::emulator::kPageSize;
  size = (size + kPageSize - 1) & ~(kPageSize - 1);
  return -error_of([&] {
    const std::shared_ptr<Storage>& storage = buffer->storage;
    refuse_unless(size != 0 && (address | offset) % kPageSize == 0);
    refuse_unless(size <= storage->info().size && offset <= storage->info().size - size);
    refuse_unless(operation == AMDGPU_VA_OP_MAP || operation == AMDGPU_VA_OP_UNMAP);
    Driver::get().with_memory([&](Gpus& gpus, StoragePool&, Svm& svm) {
      svm.forget(address, size);
      hsarr::emulator::PageTable& memory = gpus.at(buffer->gpu).memory;
      if (operation == AMDGPU_VA_OP_UNMAP) return memory.unmap(address, size);
      memory.map({{address, size, storage->bytes() + offset}, storage});
    });
  });
}
