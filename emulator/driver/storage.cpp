#include "emulator/driver/storage.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "emulator/driver/kfd.h"
#include "emulator/isa/noise.h"

namespace hsarr::emulator {
namespace {

// Offsets are never used twice, so a stale mapping cannot come to show another buffer.
constexpr uint64_t kFileSize = uint64_t{1} << 62;
constexpr uint64_t kDmabufMagic = 0x6675'6261'6d64'7268;

// Older thunks take the low 32 bits of a doorbell's offset for its place in the page.
uint64_t doorbell_offset(unsigned gpu) { return uint64_t{gpu + 1} << 32; }

// Mappings go straight to the kernel: a program that interposes mmap would never see what the real driver maps.
std::byte* mapped(long result) {
  refuse_unless(result != -1, ENOMEM);
  return reinterpret_cast<std::byte*>(result);
}

// Asks first, because passing the limit raises SIGXFSZ.
bool grow(const File& file, uint64_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= size && ftruncate(file.get(), size) == 0;
}

}  // namespace

File::File(int descriptor) : descriptor_(descriptor) { refuse_unless(descriptor >= 0, errno); }

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::reopen(uint32_t process, int descriptor) {
  return File(open(fmt::format("/proc/{}/fd/{}", process, descriptor).c_str(), O_RDWR | O_CLOEXEC));
}

File File::duplicate(int descriptor) { return File(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); }

uint64_t File::inode() const {
  struct stat status{};
  fstat(descriptor_, &status);
  return status.st_ino;
}

Storage::Storage(const StorageInfo& info, File foreign_file, File dmabuf)
    : info_(info), foreign_file_(std::move(foreign_file)), dmabuf_(std::move(dmabuf)) {
  const int anonymous = info.file < 0 ? MAP_ANONYMOUS | MAP_NORESERVE : 0;
  bytes_ = mapped(syscall(SYS_mmap, nullptr, info.size, PROT_READ | PROT_WRITE, MAP_SHARED | anonymous, info.file,
                          anonymous ? 0 : info.offset));
  madvise(bytes_, info.size, MADV_DONTFORK);
  madvise(bytes_, info.size, MADV_DONTDUMP);  // A core dump would fill in every untouched page.
}

Storage::~Storage() {
  if (!foreign_file_) madvise(bytes_, info_.size, MADV_REMOVE);
  syscall(SYS_munmap, bytes_, info_.size);
}

bool Storage::is_untouched(std::span<const std::byte> part) const {
  const auto offset = static_cast<off_t>(info_.offset + (part.data() - bytes_));
  const off_t data = lseek(info_.file, offset, SEEK_DATA);
  return data < 0 ? errno == ENXIO : data >= offset + std::ssize(part);
}

uint64_t Storage::mmap_offset() const { return is_in_device_file() ? info_.offset : kFileSize; }

std::byte* Storage::map(void* address) const {
  return mapped(syscall(SYS_mremap, bytes_, 0L, info_.size, MREMAP_MAYMOVE | (address ? MREMAP_FIXED : 0), address));
}

StoragePool::StoragePool(const Settings& settings)
    : file_(memfd_create("hsarr-gpu", MFD_CLOEXEC)),
      file_has_room_(grow(file_, kFileSize)),
      next_offset_(doorbell_offset(settings.gpus)),
      free_vram_(settings.gpus, settings.vram_mib << 20),
      chaos_(settings.chaos) {
  for (unsigned gpu = 0; gpu < settings.gpus; ++gpu) {
    doorbells_.push_back(std::make_shared<Storage>(
        describe(doorbell_offset(gpu), kDoorbellBytes, gpu, KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL)));
  }
}

StorageInfo StoragePool::describe(uint64_t offset, uint64_t size, unsigned gpu, uint32_t flags) const {
  return {kDmabufMagic, static_cast<uint32_t>(getpid()), file_has_room_ ? file_.get() : -1, offset, size, gpu, flags};
}

uint64_t StoragePool::free_vram(unsigned gpu) {
  drop_closed_dmabufs();
  return free_vram_.at(gpu);
}

std::shared_ptr<Storage> StoragePool::allocate(unsigned gpu, uint64_t size, uint32_t flags) {
  const bool is_vram = flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM;
  const uint64_t room = is_vram ? free_vram(gpu) : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  refuse_unless(size <= room, ENOMEM);
  const uint64_t vram = is_vram ? size : 0;
  auto storage = std::make_unique<Storage>(describe(next_offset_, size, gpu, flags));
  if (is_vram && chaos_) {
    // Counted by size, so that what the runtime or a tool allocates in between does not change the program's bytes.
    isa::Noise(*chaos_, size, allocations_by_size_[size]++)
        .fill(std::span(storage->bytes(), std::min(size, kStaleVramBytes)));
  }
  next_offset_ += size;
  free_vram_[gpu] -= vram;
  return {storage.release(), [this, gpu, vram](Storage* freed) {
            free_vram_[gpu] += vram;
            delete freed;
          }};
}

// Whoever has a dmabuf open holds a shared lock on it, by which the exporter can tell when all have closed it.
File StoragePool::export_dmabuf(const std::shared_ptr<Storage>& storage, uint32_t ipc_flags) {
  if (storage->foreign_dmabuf()) return File::duplicate(storage->foreign_dmabuf().get());
  refuse_unless(storage->is_in_device_file(), EFBIG);
  drop_closed_dmabufs();
  StorageInfo info = storage->info();
  info.ipc_flags = ipc_flags;
  File watcher(memfd_create("hsarr-dmabuf", MFD_CLOEXEC));
  refuse_unless(grow(watcher, info.size) && pwrite(watcher.get(), &info, sizeof info, 0) == sizeof info, ENOMEM);
  File dmabuf = open_dmabuf(info.process, watcher.get());
  exports_.push_back({std::move(watcher), storage});
  return dmabuf;
}

File StoragePool::open_dmabuf(uint32_t process, int descriptor) {
  File dmabuf = File::reopen(process, descriptor);
  flock(dmabuf.get(), LOCK_SH);
  return dmabuf;
}

void StoragePool::drop_closed_dmabufs() {
  exports_.remove_if([](const Export& item) { return flock(item.watcher.get(), LOCK_EX | LOCK_NB) == 0; });
}

StorageInfo StoragePool::describe_dmabuf(int dmabuf) {
  StorageInfo info;
  refuse_unless(pread(dmabuf, &info, sizeof info, 0) == sizeof info && info.magic == kDmabufMagic);
  return info;
}

std::shared_ptr<Storage> StoragePool::import_dmabuf(int dmabuf) {
  StorageInfo info = describe_dmabuf(dmabuf);
  if (info.process == static_cast<uint32_t>(getpid())) {
    for (const Export& item : exports_) {
      if (item.storage->info().offset == info.offset) return item.storage;
    }
    throw Refusal{};
  }
  File file = File::reopen(info.process, info.file);
  info.file = file.get();
  return std::make_shared<Storage>(info, std::move(file), File::duplicate(dmabuf));
}

}  // namespace hsarr::emulator
