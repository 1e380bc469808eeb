#include "replay/hostcalls.h"

#include <bit>

#include "format/text.h"
#include "replay/device_printf.h"

namespace hsarr::replay {
namespace {

// The layout that ROCm's device library and HIP share.
struct HostcallBuffer {
  uint64_t headers, payloads, doorbell, free_stack, ready_stack, index_mask;
};
struct HostcallHeader {
  uint64_t next, lanes;
  uint32_t service, control;
};
using Slot = std::array<uint64_t, 8>;
using Payload = std::array<Slot, 64>;

constexpr uint32_t kPrintf = 2;
constexpr uint32_t kDeviceMemory = 3;

constexpr size_t kMaxRequests = 1 << 16;
constexpr size_t kMaxMessages = 1000;

}  // namespace

template <typename T>
T* Hostcalls::at(uint64_t address) {
  uint8_t* pointer = address % alignof(T) == 0 ? memory_.host_pointer(Range::of(address, sizeof(T))) : nullptr;
  if (!pointer) throw unsupported("a kernel's hostcall buffer is corrupt");
  return reinterpret_cast<T*>(pointer);
}

void Hostcalls::add_buffer(uint64_t address) {
  buffers_.insert(address);
  doorbells_.insert(value_at<HostcallBuffer>(memory_.read(Range::of(address, sizeof(HostcallBuffer)))).doorbell);
}

void Hostcalls::forget(Range allocation) {
  buffers_.erase(buffers_.lower_bound(allocation.begin), buffers_.lower_bound(allocation.end));
  std::erase_if(requests_, [&](const Request& request) { return allocation.contains(request.header); });
}

void Hostcalls::saw_wait(uint32_t thread, uint64_t signal) {
  last_awaited_[thread] = signal;
  has_listener_ |= is_doorbell(signal);
}

void Hostcalls::saw_allocation(uint32_t thread, Range range) {
  if (lacks_listener() ? !requests_.empty() : is_doorbell(last_awaited_[thread])) allocations_.push_back(range);
}

bool Hostcalls::serve() {
  for (const uint64_t buffer : buffers_) collect(buffer);
  std::erase_if(requests_, [&](Request& request) { return answer(request); });
  return requests_.empty();
}

void Hostcalls::collect(uint64_t address) {
  auto* buffer = at<HostcallBuffer>(address);
  for (uint64_t next = __atomic_exchange_n(&buffer->ready_stack, 0, __ATOMIC_ACQUIRE); next != 0;) {
    if (requests_.size() == kMaxRequests) throw unsupported("a kernel's hostcall buffer is corrupt");
    const uint64_t index = next & buffer->index_mask;
    const uint64_t header = buffer->headers + index * sizeof(HostcallHeader);
    requests_.push_back({header, buffer->payloads + index * sizeof(Payload), at<HostcallHeader>(header)->lanes});
    next = at<HostcallHeader>(header)->next;
  }
}

bool Hostcalls::answer(Request& request) {
  auto* header = at<HostcallHeader>(request.header);
  for (; request.lanes != 0; request.lanes &= request.lanes - 1) {
    uint64_t* slot = (*at<Payload>(request.payload))[std::countr_zero(request.lanes)].data();
    if (header->service == kPrintf) {
      print(slot);
    } else if (header->service != kDeviceMemory) {
      throw unsupported("a kernel calls a function of the program, which is not in the trace");
    } else if (!allocate(slot)) {
      return false;
    }
  }
  __atomic_fetch_and(&header->control, ~1U, __ATOMIC_RELEASE);
  return true;
}

// A message comes in pieces. The first word of each has flags for begin and end, a length in words, and the id that
// the host gave in answer to the first piece.
void Hostcalls::print(uint64_t* slot) {
  if ((slot[0] & 1) != 0) slot[0] = (slot[0] & 0xfe) | next_message_++ << 8;
  const uint64_t id = slot[0] >> 8;
  Bytes& message = messages_[id];
  if (message.size() < kBlockSize) append(message, {reinterpret_cast<uint8_t*>(slot + 1), (slot[0] >> 5 & 7) * 8});
  if ((slot[0] & 2) == 0) return;

  // The last ones are kept, since a failed assertion comes last.
  std::vector<std::string>& output = context_.result.device_output;
  const std::string text = format_device_message(message);
  for (const std::string_view line : split(text, "\n")) output.push_back(printable(line));
  if (output.size() > 2 * kMaxMessages) output.erase(output.begin(), output.end() - kMaxMessages);
  messages_.erase(id);
}

// The words are an address to free, which the trace does by itself, or else a size.
bool Hostcalls::allocate(uint64_t* slot) {
  if (slot[0] != 0) return true;
  const auto found = std::ranges::find_if(allocations_, [&](Range range) { return range.size() >= slot[1]; });
  if (found == allocations_.end()) return false;
  slot[0] = found->begin;
  allocations_.erase(found);
  return true;
}

}  // namespace hsarr::replay
