#include "format/trace_state.h"

#include <fmt/core.h>

#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr uint64_t kNearNull = 16 * kMiB;

void erase_overlapping(std::map<uint64_t, Buffer>& buffers, Range range) {
  buffers.erase(first_ending_after(buffers, range.begin), buffers.lower_bound(range.end));
}

}  // namespace

std::string Buffer::describe() const {
  constexpr const char* kKinds[] = {"pinned host", "device", "locked host", "managed", "shared", "mapped"};
  const auto index = static_cast<size_t>(kind);
  const std::string what =
      executable != 0 ? "code object" : fmt::format("{} buffer", index < std::size(kKinds) ? kKinds[index] : "unknown");
  return fmt::format("the {}-byte {} at {:#x}", range.size(), what, range.begin);
}

void TraceState::apply(Event event) {
  using E = schema::Event;
  switch (event.which()) {
    case E::ALLOCATE: {
      const auto allocation = event.getAllocate();
      add({Range::of(allocation.getAddress(), allocation.getSize()), allocation.getKind(), events_});
      break;
    }
    case E::FREE:
      release(event.getFree());
      break;
    case E::LOAD_CODE:
      load(event.getLoadCode());
      break;
    case E::DESTROY_EXECUTABLE:
      for (auto next = buffers_.begin(); next != buffers_.end();) {
        const Buffer& buffer = (next++)->second;
        if (buffer.executable == event.getDestroyExecutable()) release(buffer.range.begin);
      }
      break;
    case E::CREATE_SIGNAL:
      signals_.insert(event.getCreateSignal().getHandle());
      break;
    case E::DESTROY_SIGNAL:
      signals_.erase(event.getDestroySignal());
      break;
    case E::CREATE_QUEUE:
      queue_agents_[event.getCreateQueue().getHandle()] = event.getCreateQueue().getAgent();
      break;
    case E::DESTROY_QUEUE:
      queue_agents_.erase(event.getDestroyQueue());
      break;
    case E::STOP:
      while (!buffers_.empty()) release(buffers_.begin()->first);
      signals_.clear();
      queue_agents_.clear();
      break;
    default:
      if (is_dispatch(event)) ++dispatches_;
  }
  ++events_;
}

void TraceState::add(Buffer buffer) {
  if (buffer.range.empty()) return;
  erase_overlapping(buffers_, buffer.range);
  buffers_.emplace(buffer.range.begin, std::move(buffer));
}

void TraceState::release(uint64_t address) {
  auto node = buffers_.extract(address);
  if (!node) return;
  node.mapped().freed = events_;
  erase_overlapping(freed_, node.mapped().range);
  freed_.insert(std::move(node));
}

void TraceState::load(schema::Code::Reader code) {
  Buffer buffer{Range::of(code.getAddress(), code.getSize()), schema::Allocation::Kind::DEVICE, events_};
  buffer.executable = code.getExecutable();
  try {
    buffer.code = std::make_shared<CodeObject>(trace_.read(code.getFile()));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its kernels go by their addresses.
  }
  add(std::move(buffer));
}

bool TraceState::is_soft_queue(uint64_t handle) const {
  const auto found = queue_agents_.find(handle);
  return found != queue_agents_.end() && found->second == 0;
}

bool TraceState::is_dispatch(Event event) const {
  return event.isPacket() && Packet(view(event.getPacket().getBytes())).kind() == Packet::Kind::dispatch &&
         !is_soft_queue(event.getPacket().getQueue());
}

const Buffer* TraceState::freed_buffer_at(uint64_t address) const { return find_containing(freed_, address); }

std::string TraceState::describe(uint64_t address) const {
  if (const Buffer* buffer = buffer_at(address)) {
    return fmt::format("offset {} of {}", address - buffer->range.begin, buffer->describe());
  }
  if (const Buffer* buffer = freed_buffer_at(address)) {
    return fmt::format("offset {} of {}, which event {} freed", address - buffer->range.begin, buffer->describe(),
                       *buffer->freed);
  }
  if (address < kNearNull) return fmt::format("{} bytes past a null pointer", address);
  if (buffers_.empty()) return "in no buffer";
  const auto above = buffers_.upper_bound(address);
  const uint64_t to_above = above == buffers_.end() ? UINT64_MAX : above->first - address;
  const uint64_t to_below = above == buffers_.begin() ? UINT64_MAX : address - std::prev(above)->second.range.end;
  if (above != buffers_.end() && to_above <= to_below) {
    return fmt::format("{} bytes before {}", to_above, above->second.describe());
  }
  return fmt::format("{} bytes past the end of {}", to_below, std::prev(above)->second.describe());
}

const Kernel* TraceState::kernel_at(uint64_t kernel_object) const {
  const Buffer* buffer = buffer_at(kernel_object);
  return buffer && buffer->code ? buffer->code->kernel_at(kernel_object - buffer->range.begin) : nullptr;
}

std::string TraceState::kernel_name(uint64_t kernel_object) const {
  const Kernel* kernel = kernel_at(kernel_object);
  return kernel ? kernel->name() : fmt::format("{:#x}", kernel_object);
}

std::vector<const Buffer*> TraceState::buffers_named_in(ByteView bytes) const {
  std::vector<const Buffer*> named;
  if (buffers_.empty()) return named;
  const Range all{buffers_.begin()->first, buffers_.rbegin()->second.range.end};
  for_each_word(bytes, 4, [&](uint64_t word, size_t) {
    const Buffer* buffer = all.contains(word) ? buffer_at(word) : nullptr;
    if (buffer && std::ranges::find(named, buffer) == named.end()) named.push_back(buffer);
  });
  return named;
}

}  // namespace hsarr
