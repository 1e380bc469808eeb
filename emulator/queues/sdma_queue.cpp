#include "emulator/queues/sdma_queue.h"

#include <algorithm>
#include <atomic>

namespace hsarr::emulator {
namespace {

// The operation in the low byte, and its variant in the next.
enum SdmaCommand {
  kSdmaNop = 0,
  kSdmaCopyLinear = 1,
  kSdmaCopyRectangle = 1 | 4 << 8,
  kSdmaFence = 5,
  kSdmaTrap = 6,
  kSdmaPoll = 8,
  kSdmaAtomic = 10,
  kSdmaFill = 11,
  kSdmaTimestamp = 13 | 2 << 8,
  kSdmaCacheControl = 17 | 1 << 8,
};

constexpr uint32_t kAtomicAdd64 = 47;
constexpr uint32_t kFillWithWords = 2;

}  // namespace

uint32_t SdmaQueue::word(unsigned index) const {
  return gpu_.memory.at<const uint32_t>(ring_.address + ((read_index_ + index * sizeof(uint32_t)) & (ring_.size - 1)));
}

uint32_t SdmaQueue::field(unsigned index, unsigned shift, unsigned width) const {
  return word(index) >> shift & ((uint64_t{1} << width) - 1);
}

Queue::Step SdmaQueue::advance() {
  if (read_index_ >= std::atomic_ref(*ring_.doorbell).load(std::memory_order_acquire)) return Step::idle;
  const unsigned length = execute();
  if (length == 0) return Step::idle;
  has_moved_ = true;
  gpu_.deck.note_change();
  read_index_ += length * sizeof(uint32_t);
  std::atomic_ref(gpu_.memory.at<uint64_t>(ring_.read_index_address)).store(read_index_, std::memory_order_release);
  return Step::advanced;
}

unsigned SdmaQueue::execute() {
  switch (field(0, 0, 16)) {
    case kSdmaNop:
      return 1 + field(0, 16, 14);
    case kSdmaCopyLinear:
      return copy_linear();
    case kSdmaCopyRectangle:
      return copy_rectangle();
    case kSdmaFill:
      return fill();
    case kSdmaPoll:
      return poll();
    case kSdmaFence:
      std::atomic_ref(gpu_.memory.at<uint32_t>(quad(1))).store(word(3));
      return 4;
    case kSdmaTrap:
      gpu_.interrupts.check_mailboxes(field(1, 0, 28));
      return 2;
    case kSdmaAtomic:
      if (field(0, 25, 7) != kAtomicAdd64) break;
      std::atomic_ref(gpu_.memory.at<uint64_t>(quad(1))).fetch_add(quad(3));
      return 8;
    case kSdmaTimestamp:
      gpu_.memory.at<uint64_t>(quad(1)) = timestamp();
      return 3;
    case kSdmaCacheControl:
      return 5;
    default:
      break;
  }
  throw MalformedPacket{QueueError::packet_format, "SDMA header", word(0)};
}

unsigned SdmaQueue::copy_linear() {
  gpu_.memory.copy(quad(5), quad(3), field(1, 0, 30) + 1);
  return 7;
}

unsigned SdmaQueue::copy_rectangle() {
  const uint64_t element = uint64_t{1} << field(0, 29, 3);
  const bool is_gfx12 = gpu_.target.family == Family::gfx12;
  const unsigned xy_bits = is_gfx12 ? 16 : 14, z_bits = is_gfx12 ? 14 : 11, pitch_bits = is_gfx12 ? 16 : 19,
                 slice_bits = is_gfx12 ? 32 : 28;
  struct Surface {
    uint64_t origin, pitch, slice;
    uint64_t row(uint64_t y, uint64_t z) const { return origin + y * pitch + z * slice; }
  };
  const auto surface = [&](unsigned first) {
    Surface whole{quad(first), (field(first + 3, 32 - pitch_bits, pitch_bits) + 1) * element,
                  (uint64_t{field(first + 4, 0, slice_bits)} + 1) * element};
    whole.origin =
        whole.row(field(first + 2, 16, xy_bits), field(first + 3, 0, z_bits)) + field(first + 2, 0, xy_bits) * element;
    return whole;
  };
  const Surface source = surface(1), target = surface(6);
  const uint64_t width = (field(11, 0, xy_bits) + 1) * element, height = field(11, 16, xy_bits) + 1,
                 depth = field(12, 0, z_bits) + 1;
  for (uint64_t z = 0; z < depth; ++z) {
    for (uint64_t y = 0; y < height; ++y) gpu_.memory.copy(target.row(y, z), source.row(y, z), width);
  }
  return 13;
}

unsigned SdmaQueue::fill() {
  if (field(0, 30, 2) != kFillWithWords) throw MalformedPacket{QueueError::packet_format, "SDMA header", word(0)};
  const uint64_t target = quad(1) & ~uint64_t{3}, size = (field(4, 0, 30) | 3) + 1;
  for (uint64_t done = 0; done < size;) {
    const std::span piece = gpu_.memory.reach(target + done, size - done, Access::write);
    std::fill_n(reinterpret_cast<uint32_t*>(piece.data()), piece.size() / sizeof(uint32_t), word(3));
    done += piece.size();
  }
  return 5;
}

unsigned SdmaQueue::poll() {
  constexpr unsigned kLength = 6;
  if (field(0, 31, 1) == 0) return kLength;  // The register form flushes the host data path, and here there is none.
  const uint32_t value = __atomic_load_n(&gpu_.memory.at<const uint32_t>(quad(1)), __ATOMIC_ACQUIRE) & word(4);
  const uint32_t wanted = word(3);
  const std::array by_function{
      true, (value < wanted), value <= wanted, value == wanted, value != wanted, value >= wanted, (value > wanted),
      false};
  return by_function[field(0, 28, 3)] ? kLength : 0;
}

}  // namespace hsarr::emulator
