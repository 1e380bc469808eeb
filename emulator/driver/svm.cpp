#include "emulator/driver/svm.h"

#include <algorithm>

namespace hsarr::emulator {
namespace {

// What holds for two ranges together.
kfd_ioctl_svm_attribute combine(kfd_ioctl_svm_attribute a, const kfd_ioctl_svm_attribute& b) {
  if (a.type != b.type) return {KFD_IOCTL_SVM_ATTR_NO_ACCESS, a.value};
  if (a.value == b.value) return a;
  if (a.type == KFD_IOCTL_SVM_ATTR_GRANULARITY) return {a.type, std::min(a.value, b.value)};
  const bool is_flags = a.type == KFD_IOCTL_SVM_ATTR_SET_FLAGS || a.type == KFD_IOCTL_SVM_ATTR_CLR_FLAGS;
  return {a.type, is_flags ? a.value & b.value : KFD_IOCTL_SVM_LOCATION_UNDEFINED};
}

}  // namespace

void Svm::set(uint64_t address, uint64_t size, std::span<const kfd_ioctl_svm_attribute> attributes) {
  is_in_use_ = true;
  for (auto& [start, range] : cover(address, size)) {
    for (const kfd_ioctl_svm_attribute& attribute : attributes) apply(range, attribute);
    const bool writable = !(range.flags & KFD_IOCTL_SVM_FLAG_GPU_RO);
    const isa::Grain grain = range.flags & KFD_IOCTL_SVM_FLAG_COHERENT ? isa::Grain::fine_remote : isa::Grain::coarse;
    for (Gpu& gpu : gpus_) {
      if (access_of(range, kFirstGpuId + gpu.index) == KFD_IOCTL_SVM_ATTR_NO_ACCESS) {
        gpu.memory.unmap(start, range.size);
      } else {
        gpu.memory.map(
            {.mapping = {start, range.size, reinterpret_cast<std::byte*>(start), writable, grain}, .borrowed = true});
      }
    }
  }
}

void Svm::get(uint64_t address, uint64_t size, std::span<kfd_ioctl_svm_attribute> attributes) {
  const auto ranges = cover(address, size);
  for (kfd_ioctl_svm_attribute& attribute : attributes) {
    kfd_ioctl_svm_attribute answer = query(ranges.front().second, attribute);
    for (const auto& [start, range] : ranges) answer = combine(answer, query(range, attribute));
    attribute = answer;
  }
}

void Svm::forget(uint64_t address, uint64_t size) {
  split(address);
  split(address + size);
  for (auto range = ranges_.lower_bound(address); range != ranges_.end() && range->first < address + size;) {
    for (Gpu& gpu : gpus_) gpu.memory.unmap(range->first, range->second.size);
    range = ranges_.erase(range);
  }
}

void Svm::note_unmapped(uint64_t address, uint64_t size) {
  if (!is_in_use_) return;
  const std::lock_guard lock(unmapped_mutex_);
  if (unmapped_count_ < unmapped_.size()) unmapped_[unmapped_count_++] = {address, size};
}

void Svm::forget_unmapped() {
  while (unmapped_count_ != 0) {
    std::unique_lock lock(unmapped_mutex_);
    const isa::AddressRange range = unmapped_[--unmapped_count_];
    lock.unlock();
    forget(range.address, range.size);
  }
}

bool Svm::is_closed(uint64_t address, uint32_t gpu_id) const {
  const auto after = ranges_.upper_bound(address);
  if (after == ranges_.begin()) return false;
  const auto& [start, range] = *std::prev(after);
  return address - start < range.size && access_of(range, gpu_id) == KFD_IOCTL_SVM_ATTR_NO_ACCESS;
}

void Svm::split(uint64_t address) {
  const auto after = ranges_.lower_bound(address);
  if (after == ranges_.begin()) return;
  auto& [start, head] = *std::prev(after);
  if (address - start >= head.size) return;
  Range tail = head;
  head.size = address - start;
  tail.size -= head.size;
  ranges_.emplace(address, tail);
}

std::ranges::subrange<Svm::Ranges::iterator> Svm::cover(uint64_t address, uint64_t size) {
  const uint64_t end = address + size;
  split(address);
  split(end);
  for (uint64_t at = address; at < end;) {
    const auto next = ranges_.lower_bound(at);
    const uint64_t gap = (next == ranges_.end() ? end : std::min(next->first, end)) - at;
    at += ranges_.try_emplace(at, Range{.size = gap}).first->second.size;
  }
  return {ranges_.lower_bound(address), ranges_.lower_bound(end)};
}

void Svm::apply(Range& range, const kfd_ioctl_svm_attribute& attribute) {
  switch (attribute.type) {
    case KFD_IOCTL_SVM_ATTR_PREFERRED_LOC:
      range.preferred = attribute.value;
      return;
    case KFD_IOCTL_SVM_ATTR_PREFETCH_LOC:
      range.prefetched = attribute.value;
      return;
    case KFD_IOCTL_SVM_ATTR_ACCESS:
    case KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE:
    case KFD_IOCTL_SVM_ATTR_NO_ACCESS:
      range.access[kFirstGpuId + gpu_with_id(gpus_, attribute.value).index] = attribute.type;
      return;
    case KFD_IOCTL_SVM_ATTR_SET_FLAGS:
      range.flags |= attribute.value;
      return;
    case KFD_IOCTL_SVM_ATTR_CLR_FLAGS:
      range.flags &= ~attribute.value;
      return;
    case KFD_IOCTL_SVM_ATTR_GRANULARITY:
      range.granularity = attribute.value;
      return;
    default:
      throw Refusal{};
  }
}

uint32_t Svm::access_of(const Range& range, uint32_t gpu_id) const {
  const auto found = range.access.find(gpu_id);
  return found == range.access.end() ? default_access_ : found->second;
}

kfd_ioctl_svm_attribute Svm::query(const Range& range, const kfd_ioctl_svm_attribute& question) const {
  switch (question.type) {
    case KFD_IOCTL_SVM_ATTR_PREFERRED_LOC:
      return {question.type, range.preferred};
    case KFD_IOCTL_SVM_ATTR_PREFETCH_LOC:
      return {question.type, range.prefetched};
    case KFD_IOCTL_SVM_ATTR_ACCESS:
      return {access_of(range, question.value), question.value};
    case KFD_IOCTL_SVM_ATTR_SET_FLAGS:
      return {question.type, range.flags};
    case KFD_IOCTL_SVM_ATTR_CLR_FLAGS:
      return {question.type, ~range.flags};
    case KFD_IOCTL_SVM_ATTR_GRANULARITY:
      return {question.type, range.granularity};
    default:
      throw Refusal{};
  }
}

}  // namespace hsarr::emulator
