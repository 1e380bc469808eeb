#include "model/trace_state.h"

#include <fmt/core.h>

#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr uint64_t kNearNull = 16 * kMiB;

}  // namespace

std::string Buffer::describe() const {
  constexpr const char* kKinds[] = {"pinned host", "device", "locked host", "managed", "shared", "mapped"};
  const auto index = static_cast<size_t>(kind);
  const std::string what =
      executable != 0 ? "code object" : fmt::format("{} buffer", index < std::size(kKinds) ? kKinds[index] : "unknown");
  return fmt::format("the {}-byte {} at {:#x}", range.size(), what, range.begin);
}

void TraceState::apply(Event event) {
  if (const std::optional<LifeEvent> life = life_event_of(event)) {
    if (life->stage == LifeEvent::Stage::begins) begin(event, *life);
    if (life->stage == LifeEvent::Stage::ends) end(*life);
    if (event.isLoadCode()) load(event.getLoadCode());
  } else if (is_dispatch(event)) {
    ++dispatches_;
  }
  ++events_;
}

void TraceState::begin(Event event, LifeEvent life) {
  if (life.kind == ObjectKind::buffer) {
    return add({Range::of(life.handle, event.getAllocate().getSize()), event.getAllocate().getKind(), events_});
  }
  Object& object = objects(life.kind)[life.handle] = {};
  // A soft queue's doorbell is a signal of the program's own.
  if (life.kind != ObjectKind::queue || event.getCreateQueue().getAgent() == 0) return;
  object = {.agent = event.getCreateQueue().getAgent(), .doorbell = event.getCreateQueue().getDoorbell()};
  objects(ObjectKind::signal)[object.doorbell] = {.agent = object.agent};
}

void TraceState::end(LifeEvent life) {
  if (life.kind == ObjectKind::buffer) return release(life.handle);
  if (life.kind == ObjectKind::runtime) {
    while (!buffers_.empty()) release(buffers_.begin()->first);
    objects_ = {};
    return;
  }
  for (auto next = buffers_.begin(); life.kind == ObjectKind::executable && next != buffers_.end();) {
    const Buffer& buffer = (next++)->second;
    if (buffer.executable == life.handle) release(buffer.range.begin);
  }
  Object& object = objects(life.kind)[life.handle];
  if (object.destroyed) return;
  object.destroyed = events_;
  if (object.doorbell != 0) objects(ObjectKind::signal)[object.doorbell].destroyed = events_;
}

void TraceState::count(const Buffer& buffer, int64_t change) {
  using Kind = schema::Allocation::Kind;
  if (buffer.executable != 0) return;
  const bool on_device = buffer.kind == Kind::DEVICE || buffer.kind == Kind::MAPPED;
  memory_use_.buffers += change;
  (on_device ? memory_use_.device_bytes : memory_use_.host_bytes) += change * buffer.range.size();
}

void TraceState::add(Buffer buffer) {
  if (buffer.range.empty()) return;
  const auto first = first_ending_after(buffers_, buffer.range.begin), last = buffers_.lower_bound(buffer.range.end);
  for (auto stale = first; stale != last; ++stale) count(stale->second, -1);
  buffers_.erase(first, last);
  count(buffer, 1);
  buffers_.emplace(buffer.range.begin, std::move(buffer));
}

void TraceState::release(uint64_t address) {
  auto node = buffers_.extract(address);
  if (!node) return;
  node.mapped().freed = events_;
  count(node.mapped(), -1);
  freed_.erase(first_ending_after(freed_, address), freed_.lower_bound(node.mapped().range.end));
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

const TraceState::Object* TraceState::find_alive(ObjectKind kind, uint64_t handle) const {
  const auto& of_kind = objects_[static_cast<size_t>(kind)];
  const auto found = of_kind.find(handle);
  return found == of_kind.end() || found->second.destroyed ? nullptr : &found->second;
}

bool TraceState::is_alive(ObjectKind kind, uint64_t handle) const { return find_alive(kind, handle) != nullptr; }

std::optional<uint64_t> TraceState::destroying_event(ObjectKind kind, uint64_t handle) const {
  const auto& of_kind = objects_[static_cast<size_t>(kind)];
  const auto found = of_kind.find(handle);
  return found == of_kind.end() ? std::nullopt : found->second.destroyed;
}

bool TraceState::is_doorbell(uint64_t handle) const {
  const Object* signal = find_alive(ObjectKind::signal, handle);
  return signal && signal->agent != 0;
}

uint64_t TraceState::agent_of(uint64_t queue) const {
  const Object* object = find_alive(ObjectKind::queue, queue);
  return object ? object->agent : 0;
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
