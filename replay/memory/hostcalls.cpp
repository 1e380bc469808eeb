#include "replay/memory/hostcalls.h"

#include <bit>

#include "base/text.h"

namespace hsarr::replay {
namespace {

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
  has_listener_ |= std::ranges::any_of(
      listeners_.doorbells(), [&](uint64_t doorbell) { return context_.survey.awaited_signals.contains(doorbell); });
}

void Hostcalls::forget(Range allocation) {
  buffers_.erase(buffers_.lower_bound(allocation.begin), buffers_.lower_bound(allocation.end));
  std::erase_if(requests_, [&](const Request& request) { return allocation.contains(request.header); });
  heap_.forget(allocation);
}

void Hostcalls::advance_to(Event event) {
  heap_.advance_to(event);
  if (const auto refused = buffers_.empty() ? std::nullopt : refused_allocation(event)) {
    // When VRAM is full, HIP tries host memory next.
    const std::optional<Live> pool = context_.handles.find("pool", refused->pool);
    if (listeners_.is_listener(event.getThread()) && pool && context_.machine.is_host_pool(*pool))
      heap_.add(0, refused->size, *pool);
  }
}

void Hostcalls::saw_allocation(Event event) {
  const auto allocation = event.getAllocate();
  const auto kind = allocation.getKind();
  if (kind != schema::Allocation::Kind::DEVICE && kind != schema::Allocation::Kind::HOST) return;
  if (lacks_listener() ? !requests_.empty() : listeners_.is_listener(event.getThread())) {
    heap_.add(allocation.getAddress(), allocation.getSize(), context_.handles.at("pool", allocation.getPool()));
  }
}

bool Hostcalls::begin_release(Event free) {
  const bool is_answer = heap_.is_lent(free.getFree()) && listeners_.is_listener(free.getThread());
  releasing_ = is_answer ? free.getFree() : 0;
  return is_answer;
}

void Hostcalls::end_release() { out_of_step_ |= heap_.is_lent(std::exchange(releasing_, 0)); }

bool Hostcalls::serve() {
  for (const uint64_t buffer : buffers_) collect(buffer);
  if (std::erase_if(requests_, [&](Request& request) { return answer(request); }) != 0) context_.lookout.stir();
  return requests_.empty();
}

void Hostcalls::collect(uint64_t address) {
  auto* buffer = at<hostcall::Buffer>(address);
  for (uint64_t next = __atomic_exchange_n(&buffer->ready_stack, 0, __ATOMIC_ACQUIRE); next != 0;) {
    if (requests_.size() == kMaxRequests) throw unsupported("a kernel's hostcall buffer is corrupt");
    const uint64_t index = next & buffer->index_mask;
    const uint64_t header = buffer->headers + index * sizeof(hostcall::Header);
    requests_.push_back(
        {header, buffer->payloads + index * sizeof(hostcall::Payload), at<hostcall::Header>(header)->lanes});
    next = at<hostcall::Header>(header)->next;
  }
}

bool Hostcalls::answer(Request& request) {
  auto* header = at<hostcall::Header>(request.header);
  for (; request.lanes != 0; request.lanes &= request.lanes - 1) {
    hostcall::Slot& slot = (*at<hostcall::Payload>(request.payload))[std::countr_zero(request.lanes)];
    if (header->service == hostcall::kPrintf) {
      print(slot);
    } else if (header->service != hostcall::kDeviceMemory) {
      throw unsupported("a kernel calls a function of the program, which is not in the trace");
    } else if (!allocate(slot)) {
      return false;
    }
  }
  __atomic_fetch_and(&header->control, ~1U, __ATOMIC_RELEASE);
  return true;
}

void Hostcalls::print(hostcall::Slot& slot) {
  const std::optional<std::string> text = printf_.answer(slot);
  if (!text) return;
  // The last ones are kept, since a failed assertion comes last.
  std::vector<std::string>& output = context_.result.device_output;
  for (const std::string_view line : split(*text, "\n")) output.push_back(printable(line));
  if (output.size() > 2 * kMaxMessages) output.erase(output.begin(), output.end() - kMaxMessages);
}

// The words are an address to free, which the trace does by itself, or else a size.
bool Hostcalls::allocate(hostcall::Slot& slot) {
  if (slot[0] != 0) {
    heap_.take_back(slot[0]);
    return true;
  }
  const std::optional<uint64_t> address = heap_.lend(slot[1], heap_.is_lent(releasing_));
  slot[0] = address.value_or(0);
  return address.has_value();
}

}  // namespace hsarr::replay
