#pragma once

// The amdkfd interface: the kernel's header, and what has been added since the oldest one that we build with.

#include <linux/kfd_ioctl.h>

#include <cerrno>
#include <cstdint>

namespace hsarr::emulator {

// Thrown to fail an ioctl or a libdrm call.
struct Refusal {
  int error = EINVAL;
};

inline void refuse_unless(bool condition, int error = EINVAL) {
  if (!condition) throw Refusal{error};
}

constexpr uint32_t kInterfaceMinorVersion = 16;

// The number of an ioctl. Its size is left out, because arguments have grown from one version to the next.
constexpr unsigned ioctl_number(unsigned long request) { return _IOC_NR(request); }

constexpr unsigned kAvailableMemoryIoctl = 0x23;
struct AvailableMemoryArgs {
  uint64_t available;
  uint32_t gpu_id;
};

constexpr unsigned kExportDmabufIoctl = 0x24;
struct ExportDmabufArgs {
  uint64_t handle;
  uint32_t flags;
  uint32_t dmabuf_fd;
};

constexpr unsigned kRuntimeEnableIoctl = 0x25;
struct RuntimeEnableArgs {
  uint64_t r_debug;
  uint32_t mode_mask;
  uint32_t capabilities_mask;
};

// The start of a queue's context save area.
struct ContextSaveHeader {
  uint32_t areas[6];
  uint64_t error_payload_address;
  uint32_t error_event_id;
};

// These two are in AMD's packaged driver only. The share handle means whatever the driver likes.
struct ShareHandle {
  uint32_t process;
  uint32_t descriptor;
  uint64_t inode;
};

constexpr unsigned kIpcImportIoctl = 0x80;
struct IpcImportArgs {
  uint64_t handle;
  uint64_t va_addr;
  uint64_t mmap_offset;
  ShareHandle share_handle;
  uint32_t gpu_id;
  uint32_t flags;
};

constexpr unsigned kIpcExportIoctl = 0x81;
struct IpcExportArgs {
  uint64_t handle;
  ShareHandle share_handle;
  uint32_t gpu_id;
  uint32_t flags;
};

// How the driver names the GPU with this index.
constexpr uint32_t kFirstGpuId = 0x4000;
constexpr unsigned kFirstRenderMinor = 128;

}  // namespace hsarr::emulator
