#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <ranges>
#include <span>

#include "emulator/driver/gpus.h"

namespace hsarr::emulator {

// Shared virtual memory: ordinary memory of the process, which GPUs see at the same address. Nothing ever migrates,
// so only access rights and the grain take effect. The other attributes are kept to be asked for.
class Svm {
 public:
  explicit Svm(Gpus& gpus) : gpus_(gpus) {}

  void set(uint64_t address, uint64_t size, std::span<const kfd_ioctl_svm_attribute> attributes);
  void get(uint64_t address, uint64_t size, std::span<kfd_ioctl_svm_attribute> attributes);
  // For a range that has been put to another use, so that the program must have unmapped it.
  void forget(uint64_t address, uint64_t size);

  // For munmap, on any thread and perhaps inside an allocator: it neither allocates nor waits for the GPU.
  void note_unmapped(uint64_t address, uint64_t size);
  void forget_unmapped();

  // With XNACK, a GPU has access wherever the program has not said otherwise.
  void set_xnack(bool enabled) { default_access_ = enabled ? KFD_IOCTL_SVM_ATTR_ACCESS : KFD_IOCTL_SVM_ATTR_NO_ACCESS; }
  bool has_xnack() const { return default_access_ == KFD_IOCTL_SVM_ATTR_ACCESS; }
  bool is_closed(uint64_t address, uint32_t gpu_id) const;

 private:
  struct Range {
    uint64_t size = 0;
    uint32_t preferred = KFD_IOCTL_SVM_LOCATION_UNDEFINED;
    uint32_t prefetched = KFD_IOCTL_SVM_LOCATION_UNDEFINED;
    uint32_t flags = KFD_IOCTL_SVM_FLAG_HOST_ACCESS | KFD_IOCTL_SVM_FLAG_COHERENT;
    uint32_t granularity = 9;
    std::map<uint32_t, uint32_t> access;  // The attribute type last set, by GPU id.
  };
  using Ranges = std::map<uint64_t, Range>;

  void split(uint64_t address);
  // Makes whole ranges cover exactly these bytes.
  std::ranges::subrange<Ranges::iterator> cover(uint64_t address, uint64_t size);
  void apply(Range& range, const kfd_ioctl_svm_attribute& attribute);
  uint32_t access_of(const Range& range, uint32_t gpu_id) const;
  kfd_ioctl_svm_attribute query(const Range& range, const kfd_ioctl_svm_attribute& question) const;

  Gpus& gpus_;
  Ranges ranges_;
  std::atomic<bool> is_in_use_ = false;
  uint32_t default_access_ = KFD_IOCTL_SVM_ATTR_NO_ACCESS;

  // A range that finds no room here is kept, and still faults for as long as the process has nothing else there.
  std::mutex unmapped_mutex_;
  std::array<isa::AddressRange, 1024> unmapped_;
  std::atomic<size_t> unmapped_count_ = 0;
};

}  // namespace hsarr::emulator
