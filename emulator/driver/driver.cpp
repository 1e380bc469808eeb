#include "emulator/driver/driver.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/debug_log.h"
#include "emulator/driver/process.h"
#include "emulator/driver/topology.h"
#include "emulator/queues/aql_queue.h"
#include "emulator/queues/sdma_queue.h"

namespace hsarr::emulator {
namespace {

constexpr uint32_t kQueuesPerGpu = StoragePool::kDoorbellBytes / sizeof(uint64_t);
constexpr uint64_t kAddressLimit = uint64_t{1} << 47;
constexpr uint64_t kApertureSize = uint64_t{1} << 32;

std::atomic<Driver*> started_driver;
std::mutex starting_driver;

// Lets each handler's parameter say which structure its ioctl takes.
struct IoctlArgs {
  void* pointer;
  template <typename T>
  operator T&() const {
    return *static_cast<T*>(pointer);
  }
};

template <typename T>
T& as(void* args) {
  return *static_cast<T*>(args);
}

}  // namespace

Driver::Driver(const Settings& settings, bool takes_svm_calls)
    : settings_(settings),
      takes_svm_calls_(takes_svm_calls),
      reporter_(settings.connection),
      sysfs_(describe_machine(settings)),
      pool_(settings),
      buffers_(settings_, gpus_, pool_),
      svm_(gpus_),
      device_inode_(pool_.file().inode()) {
  for (unsigned index = 0; index < settings.gpus; ++index)
    gpus_.push_back({index, settings.target(), settings_, events_, reporter_, checker_, deck_});
  std::string variables;
  for (const auto& [name, value] : settings.environment()) variables += fmt::format(" {}={}", name, value);
  debug_log("emulator: starts with{}", variables);
  if (settings.monitor >= 0) processor_.listen(settings.monitor);
}

Driver& Driver::get() {
  if (Driver* driver = started_driver) return *driver;
  [[maybe_unused]] static const int fork_handlers =
      pthread_atfork([] { starting_driver.lock(); }, [] { starting_driver.unlock(); },
                     [] {
                       // The child has none of its parent's GPU mappings, and no thread to run its queues.
                       if (const Driver* parent = started_driver.exchange(nullptr)) close(parent->pool_.file().get());
                       starting_driver.unlock();
                     });
  const Settings asked = Settings::of_this_process(), settings = completed_for_process(asked);
  const std::lock_guard lock(starting_driver);
  if (!started_driver) started_driver = new Driver(settings, asked.current_driver.value_or(true));
  return *started_driver;
}

Driver* Driver::if_started() { return started_driver; }

File Driver::open_kfd() const { return File::duplicate(pool_.file().get()); }

File Driver::open_render_node(unsigned minor) {
  refuse_unless(minor - kFirstRenderMinor < gpus_.size(), ENOENT);
  File file = open_kfd();
  const auto paused = processor_.pause();
  render_nodes_[file.get()] = minor - kFirstRenderMinor;
  return file;
}

unsigned Driver::gpu_of_render_node(int descriptor) {
  const auto paused = processor_.pause();
  refuse_unless(is_device_file(descriptor) && render_nodes_.contains(descriptor), EBADF);
  return render_nodes_[descriptor];
}

bool Driver::is_device_file(int descriptor) const {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && status.st_ino == device_inode_;
}

void Driver::protection_changed(uint64_t address, uint64_t size) {
  if (buffers_.is_userptr(address, size)) reporter_.report(ProtectionRecord{address, size});
}

void Driver::before_unmap(uint64_t address, uint64_t size) {
  const bool is_valid = address % kPageSize == 0 && address < kAddressLimit && size <= kAddressLimit - address;
  if (is_valid) svm_.note_unmapped(address, (size + kPageSize - 1) & ~(kPageSize - 1));
}

void Driver::ioctl(unsigned number, void* args) {
  const int error = error_of([&] { dispatch_ioctl(number, args); });
  if (error == 0) return;
  debug_log("emulator: refused ioctl {:#x}: {}", number, std::strerror(error));
  throw Refusal{error};
}

void Driver::dispatch_ioctl(unsigned number, void* args) {
  if (event_ioctl(number, args) || system_ioctl(number, args)) return;
  const auto paused = processor_.pause();
  svm_.forget_unmapped();
  if (memory_ioctl(number, args) || queue_ioctl(number, args)) return;
  debug_log("emulator: ioctl {:#x} is unknown", number);
  throw Refusal{};
}

bool Driver::event_ioctl(unsigned number, void* args) {
  switch (number) {
    case ioctl_number(AMDKFD_IOC_CREATE_EVENT):
      if (const uint64_t page = as<kfd_ioctl_create_event_args>(args).event_page_offset) {
        const auto paused = processor_.pause();
        events_.set_mailboxes(buffers_.storage(page));
      }
      events_.create(IoctlArgs{args});
      return true;
    case ioctl_number(AMDKFD_IOC_DESTROY_EVENT):
      events_.destroy(as<kfd_ioctl_destroy_event_args>(args).event_id);
      return true;
    case ioctl_number(AMDKFD_IOC_SET_EVENT):
      events_.set(as<kfd_ioctl_set_event_args>(args).event_id);
      processor_.wake();  // A signal has changed, and a barrier may be waiting for it.
      return true;
    case ioctl_number(AMDKFD_IOC_RESET_EVENT):
      events_.reset(as<kfd_ioctl_reset_event_args>(args).event_id);
      return true;
    case ioctl_number(AMDKFD_IOC_WAIT_EVENTS):
      processor_.wake();  // The caller has probably just rung a doorbell.
      events_.wait(IoctlArgs{args});
      return true;
    default:
      return false;
  }
}

bool Driver::system_ioctl(unsigned number, void* args) {
  switch (number) {
    case ioctl_number(AMDKFD_IOC_GET_VERSION):
      as<kfd_ioctl_get_version_args>(args) = {KFD_IOCTL_MAJOR_VERSION, kInterfaceMinorVersion};
      return true;
    case ioctl_number(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
      describe_apertures(IoctlArgs{args});
      return true;
    case ioctl_number(AMDKFD_IOC_GET_CLOCK_COUNTERS): {
      auto& clocks = as<kfd_ioctl_get_clock_counters_args>(args);
      clocks.gpu_clock_counter = clocks.cpu_clock_counter = clocks.system_clock_counter = timestamp();
      clocks.system_clock_freq = 1'000'000'000;
      return true;
    }
    case ioctl_number(AMDKFD_IOC_GET_TILE_CONFIG): {  // The tile tables ended with gfx8.
      auto& tiles = as<kfd_ioctl_get_tile_config_args>(args);
      tiles.num_tile_configs = tiles.num_macro_tile_configs = 0;
      tiles.gb_addr_config = settings_.target().address_config;
      return true;
    }
    // These set up caches, private memory and trap handling, none of which the emulated waves take from registers.
    case ioctl_number(AMDKFD_IOC_ACQUIRE_VM):
    case ioctl_number(AMDKFD_IOC_SET_MEMORY_POLICY):
    case ioctl_number(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case ioctl_number(AMDKFD_IOC_SET_TRAP_HANDLER):
      return true;
    default:
      return false;
  }
}

bool Driver::memory_ioctl(unsigned number, void* args) {
  switch (number) {
    case ioctl_number(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): {
      auto& request = as<kfd_ioctl_alloc_memory_of_gpu_args>(args);
      buffers_.allocate(request);
      if (request.va_addr != 0) svm_.forget(request.va_addr, (request.size + kPageSize - 1) & ~(kPageSize - 1));
      return true;
    }
    case ioctl_number(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
      buffers_.free(as<kfd_ioctl_free_memory_of_gpu_args>(args).handle);
      return true;
    case ioctl_number(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
      buffers_.map(IoctlArgs{args});
      return true;
    case ioctl_number(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
      buffers_.unmap(IoctlArgs{args});
      return true;
    case kAvailableMemoryIoctl: {
      auto& query = as<AvailableMemoryArgs>(args);
      query.available = pool_.free_vram(gpu_with_id(gpus_, query.gpu_id).index);
      return true;
    }
    case kExportDmabufIoctl:
      buffers_.export_dmabuf(IoctlArgs{args});
      return true;
    case ioctl_number(AMDKFD_IOC_GET_DMABUF_INFO):
      Buffers::describe_dmabuf(IoctlArgs{args});
      return true;
    case ioctl_number(AMDKFD_IOC_IMPORT_DMABUF):
      buffers_.import_dmabuf(IoctlArgs{args});
      return true;
    case kIpcExportIoctl:
      buffers_.export_ipc(IoctlArgs{args});
      return true;
    case kIpcImportIoctl:
      buffers_.import_ipc(IoctlArgs{args});
      return true;
    case ioctl_number(AMDKFD_IOC_SVM):
      use_svm(IoctlArgs{args});
      return true;
    case ioctl_number(AMDKFD_IOC_SET_XNACK_MODE):
      set_xnack_mode(IoctlArgs{args});
      return true;
    default:
      return false;
  }
}

bool Driver::queue_ioctl(unsigned number, void* args) {
  switch (number) {
    case ioctl_number(AMDKFD_IOC_CREATE_QUEUE):
      create_queue(IoctlArgs{args});
      return true;
    case ioctl_number(AMDKFD_IOC_DESTROY_QUEUE):
      destroy_queue(as<kfd_ioctl_destroy_queue_args>(args).queue_id);
      return true;
    case ioctl_number(AMDKFD_IOC_UPDATE_QUEUE): {  // Every queue gets its turn, whatever its priority.
      const auto& update = as<kfd_ioctl_update_queue_args>(args);
      refuse_unless(update.queue_priority <= KFD_MAX_QUEUE_PRIORITY);
      queue(update.queue_id).suspend(update.queue_percentage == 0);
      return true;
    }
    case ioctl_number(AMDKFD_IOC_SET_CU_MASK): {  // Which compute units run a kernel does not change its results.
      const auto& mask = as<kfd_ioctl_set_cu_mask_args>(args);
      refuse_unless(processor_.find(mask.queue_id) && mask.num_cu_mask != 0 && mask.num_cu_mask % 32 == 0);
      return true;
    }
    case ioctl_number(AMDKFD_IOC_ALLOC_QUEUE_GWS): {
      auto& request = as<kfd_ioctl_alloc_queue_gws_args>(args);
      refuse_unless(processor_.find(request.queue_id) && request.num_gws <= kGwsResources);
      request.first_gws = 0;
      return true;
    }
    case kRuntimeEnableIoctl:
      refuse_unless(settings_.current_driver == true);
      exception_events_ = as<RuntimeEnableArgs>(args).mode_mask & 1;
      return true;
    default:
      return false;
  }
}

void Driver::describe_apertures(kfd_ioctl_get_process_apertures_new_args& args) const {
  auto* apertures = reinterpret_cast<kfd_process_device_apertures*>(args.kfd_process_device_apertures_ptr);
  for (uint32_t index = 0; index < std::min(args.num_of_nodes, settings_.gpus); ++index) {
    apertures[index] = {.lds_base = isa::kLdsAperture,
                        .lds_limit = isa::kLdsAperture + kApertureSize - 1,
                        .scratch_base = isa::kScratchAperture,
                        .scratch_limit = isa::kScratchAperture + kApertureSize - 1,
                        .gpuvm_base = 0x10000,
                        .gpuvm_limit = kAddressLimit - 1,
                        .gpu_id = kFirstGpuId + index};
  }
  args.num_of_nodes = args.num_of_nodes == 0 ? settings_.gpus : std::min(args.num_of_nodes, settings_.gpus);
}

void Driver::use_svm(kfd_ioctl_svm_args& args) {
  refuse_unless(takes_svm_calls_, EPERM);
  refuse_unless(args.size != 0 && (args.start_addr | args.size) % kPageSize == 0);
  refuse_unless(is_host_memory(args.start_addr, args.size), EFAULT);
  refuse_unless(!buffers_.overlaps(args.start_addr, args.size), EADDRINUSE);
  const std::span<kfd_ioctl_svm_attribute> attributes(args.attrs, args.nattr);
  if (args.op == KFD_IOCTL_SVM_OP_SET_ATTR) {
    svm_.set(args.start_addr, args.size, attributes);
  } else {
    svm_.get(args.start_addr, args.size, attributes);
  }
}

void Driver::set_xnack_mode(kfd_ioctl_set_xnack_mode_args& args) {
  if (args.xnack_enabled < 0) {  // It only asks.
    args.xnack_enabled = svm_.has_xnack();
    return;
  }
  const bool enable = args.xnack_enabled > 0;
  refuse_unless(queue_buffers_.empty(), EBUSY);
  // RDNA cannot preempt a wave that waits for a page, so the driver never lets it retry.
  refuse_unless(!enable || (settings_.current_driver == true && !settings_.target().is_rdna()), EPERM);
  svm_.set_xnack(enable);
  debug_log("emulator: XNACK is {}", enable ? "on" : "off");
  for (Gpu& gpu : gpus_) {
    const auto is_pageable = [this, id = kFirstGpuId + gpu.index](uint64_t page) {
      return !buffers_.overlaps(page, kPageSize) && !svm_.is_closed(page, id);
    };
    gpu.memory.retry_faults(enable && !settings_.only_mapped_memory ? PageTable::IsPageable(is_pageable) : nullptr);
  }
}

void Driver::create_queue(kfd_ioctl_create_queue_args& args) {
  Gpu& gpu = gpu_with_id(gpus_, args.gpu_id);
  refuse_unless(std::has_single_bit(args.ring_size) && args.queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE);
  const uint32_t first_id = gpu.index * kQueuesPerGpu;
  uint32_t slot = 0;
  while (slot < kQueuesPerGpu && processor_.find(first_id + slot)) ++slot;
  refuse_unless(slot < kQueuesPerGpu, ENOMEM);

  const Storage& doorbells = *pool_.doorbells(gpu.index);
  const Ring ring{args.ring_base_address, args.ring_size, args.read_pointer_address,
                  reinterpret_cast<uint64_t*>(doorbells.bytes()) + slot, slot};
  args.queue_id = first_id + slot;
  args.doorbell_offset = doorbells.mmap_offset() + slot * sizeof(uint64_t);
  if (args.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) {
    std::optional<ExceptionChannel> exceptions;
    if (exception_events_) {
      const auto header = gpu.memory.read<ContextSaveHeader>(args.ctx_save_restore_address);
      exceptions = {header.error_payload_address, header.error_event_id};
    }
    processor_.add(args.queue_id, std::make_unique<AqlQueue>(gpu, ring, exceptions));
  } else {
    processor_.add(args.queue_id, std::make_unique<SdmaQueue>(gpu, ring));
  }
  queue_buffers_[args.queue_id] =
      buffers_.pin(gpu, {args.ring_base_address, args.read_pointer_address, args.write_pointer_address,
                         args.eop_buffer_address, args.ctx_save_restore_address});
}

void Driver::destroy_queue(uint32_t id) {
  refuse_unless(processor_.remove(id));
  queue_buffers_.erase(id);
}

Queue& Driver::queue(uint32_t id) const {
  Queue* found = processor_.find(id);
  refuse_unless(found != nullptr);
  return *found;
}

}  // namespace hsarr::emulator
