#include "replay/schedule/engines.h"

#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>

#include <ranges>

#include "base/debug_log.h"
#include "replay/runtime/malformed.h"

namespace hsarr::replay {
namespace {

using CopyKind = schema::Copy::Kind;

constexpr size_t kMaxInFlight = 256;
constexpr uint32_t kMaxSoftQueueSize = 1 << 17;

}  // namespace

void Engines::create_queue(schema::Queue::Reader recorded) {
  destroy_queue(recorded.getHandle());
  Queue queue{};
  if (recorded.getAgent() == 0) {
    runtime_.require(hsa_soft_queue_create, context_.machine.system_pool(),
                     std::min(recorded.getSize(), kMaxSoftQueueSize), recorded.getType(),
                     HSA_QUEUE_FEATURE_AGENT_DISPATCH, context_.handles.at("signal", recorded.getDoorbell()),
                     &queue.queue);
  } else {
    queue.agent = context_.handles.at("agent", recorded.getAgent());
    uint32_t largest = 0;
    runtime_.require(hsa_agent_get_info, queue.agent, HSA_AGENT_INFO_QUEUE_MAX_SIZE, &largest);
    runtime_.require(hsa_queue_create, queue.agent, std::min(recorded.getSize(), largest), recorded.getType(),
                     &Runtime::on_queue_error, &runtime_, recorded.getPrivateSegmentSize(),
                     recorded.getGroupSegmentSize(), &queue.queue);
    if (context_.request.time_kernels) runtime_.require(hsa_amd_profiling_set_profiler_enabled, queue.queue, 1);
    tune_queue(queue.queue, recorded);
  }
  debug_log("replay: queue {:#x} is {:#x} here, with {} packets", recorded.getHandle(), as_word(queue.queue),
            queue.queue->size);
  queues_[recorded.getHandle()] = queue;
  context_.handles.bind("queue", recorded.getHandle(), Live{as_word(queue.queue)});
}

// Results do not depend on these, so this GPU may reject them.
void Engines::tune_queue(hsa_queue_t* queue, schema::Queue::Reader recorded) {
  if (const uint32_t priority = recorded.getPriority(); priority != HSA_AMD_QUEUE_PRIORITY_NORMAL) {
    const uint32_t status = runtime_.status_of(hsa_amd_queue_set_priority, queue, priority);
    debug_log("replay: giving a queue the priority {} gives {}", priority, status_name(status));
  }
  if (const ByteView mask = view(recorded.getComputeUnits()); !mask.empty()) {
    const uint32_t status = runtime_.status_of(hsa_amd_queue_cu_set_mask, queue, 8 * mask.size(), mask.data());
    debug_log("replay: giving a queue a mask of {} compute units gives {}", 8 * mask.size(), status_name(status));
  }
}

void Engines::destroy_queue(uint64_t recorded) {
  const auto node = queues_.extract(recorded);
  if (!node) return;
  context_.handles.unbind("queue", recorded);
  runtime_.require(hsa_queue_destroy, node.mapped().queue);
}

std::vector<uint64_t> Engines::queues() const {
  const auto handles = std::views::keys(queues_);
  return {handles.begin(), handles.end()};
}

const Engines::Queue& Engines::queue_of(uint64_t recorded) const { return queues_.at(recorded); }

size_t Engines::capacity(uint64_t queue) const {
  return std::min<size_t>(queue_of(queue).queue->size / 2, kMaxInFlight);
}

void Engines::start_packet(ScheduledOperation& operation, Packet packet) {
  if (packet.kind() == Packet::Kind::unknown_vendor) {
    throw Stop{
        Outcome::unsupported,
        operation.failure(FindingKind::unsupported, fmt::format("event {} is a vendor packet of format {}, which hsarr "
                                                                "cannot replay; `hsarr dump` shows its bytes",
                                                                operation.event, packet.bytes()[2]))};
  }
  if (packet.kind() == Packet::Kind::pm4 && !memory_.holds(packet.pm4_commands())) {
    context_.note("A PM4 packet was left out, since its commands are not in the trace.");
    packet = packet.hollowed();
  }
  packet.translate_dependencies([&](uint64_t recorded) {
    const Signal* signal = operation.awaited_signal(recorded);
    return signal ? as_word(signal->handle()) : 0;
  });
  operation.done = signals_.borrow();
  packet.set_completion_signal(as_word(operation.done->handle()));
  if (operation.dispatch) packet.set_correlation(operation.number);

  hsa_queue_t* queue = queue_of(operation.queue).queue;
  const uint64_t index = runtime_.call(hsa_queue_add_write_index_relaxed, queue, 1);
  packet.publish(static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address) + index % queue->size);
  runtime_.call(hsa_signal_store_screlease, queue->doorbell_signal.handle, index);
}

// Destination, then source.
std::array<Live, 2> Engines::ends_of(ScheduledOperation& operation, schema::Copy::Reader copy) {
  const Range to = span_of(copy, copy.getDestination());
  const Range from = span_of(copy, copy.getSource());
  // A GPU's engine gets the recorded addresses even if they are wild, and faults as it did. The CPU must not.
  const bool by_gpu =
      copy.getKind() != CopyKind::BLOCKING && (agent_for(copy.getDestination()) != context_.machine.cpu() ||
                                               agent_for(copy.getSource()) != context_.machine.cpu());
  if (by_gpu) return {Live{to.begin}, Live{from.begin}};
  if (copy.getKind() != CopyKind::BLOCKING && (memory_.is_vram(to.begin) || memory_.is_vram(from.begin))) {
    throw unsupported(
        "the trace gives the CPU an asynchronous copy to or from VRAM, which only a GPU can be sure to reach");
  }
  return {memory_.pointer_for(to, operation.views[0]), memory_.pointer_for(from, operation.views[1])};
}

Live Engines::agent_for(schema::Copy::Side::Reader side) {
  const Live agent = context_.handles.at("agent", side.getAgent());
  return context_.machine.isa_of(agent).empty() ? context_.machine.cpu() : agent;
}

void Engines::fill(schema::Copy::Reader copy) {
  const Range range = Range::of(copy.getDestination().getAddress(), copy.getSize());
  if (memory_.holds(range))
    return runtime_.require(hsa_amd_memory_fill, range.begin, copy.getPattern(), range.size() / 4);
  // The host's own address of locked memory.
  if (!memory_.is_locked_host_range(range)) throw malformed("fills memory that does not exist");
  MappedMemory view;
  std::fill_n(reinterpret_cast<uint32_t*>(memory_.pointer_for(range, view)), range.size() / 4, copy.getPattern());
}

// Makes an indirect copy a plain one. A pointer that is in no buffer stays the address, so that the engine faults
// there.
void Engines::resolve_pointers(ScheduledOperation& operation) {
  schema::Copy::Builder copy = operation.copy->getRoot<schema::Copy>();
  for (schema::Copy::Side::Builder side : {copy.getDestination(), copy.getSource()}) {
    const Range pointer = Range::of(side.getAddress(), sizeof(uint64_t));
    if (side.getIndirect() && memory_.holds(pointer)) side.setAddress(value_at<uint64_t>(memory_.read(pointer)));
    side.setIndirect(false);
  }
  operation.named = {span_of(copy, copy.getDestination())};
}

// Only the newest runtimes and GPUs can do this by themselves.
void Engines::exchange(Range first, Range second) {
  for_each_piece(first, kMiB, first.begin, [&](Range piece) {
    const Range other = Range::of(second.begin + (piece.begin - first.begin), piece.size());
    const Bytes kept = memory_.read(piece);
    memory_.write(piece.begin, memory_.read(other));
    memory_.write(other.begin, kept);
  });
}

void Engines::start_copy(ScheduledOperation& operation) {
  if (is_indirect(operation.copy->getRoot<schema::Copy>())) resolve_pointers(operation);
  const schema::Copy::Reader copy = operation.copy->getRoot<schema::Copy>();
  if (span_of(copy, copy.getDestination()).empty() || copy.getKind() == CopyKind::PREFETCH) return;
  if (copy.getKind() == CopyKind::FILL) return fill(copy);
  // A swap that leaves its buffers goes to the engine as a copy, and faults there.
  if (const Range first = span_of(copy, copy.getDestination()), second = span_of(copy, copy.getSource());
      copy.getKind() == CopyKind::SWAP && memory_.holds(first) && memory_.holds(second)) {
    return exchange(first, second);
  }
  if (copy.getKind() != CopyKind::BLOCKING) return start_async(operation, copy);
  const auto [to, from] = ends_of(operation, copy);
  runtime_.require(hsa_memory_copy, to, from, copy.getSize());
}

void Engines::start_async(ScheduledOperation& operation, schema::Copy::Reader copy) {
  const auto [to, from] = ends_of(operation, copy);
  const Live to_agent = agent_for(copy.getDestination());
  const Live from_agent = agent_for(copy.getSource());
  std::vector<Live> dependencies;
  dependencies.reserve(operation.awaited.size());
  for (const auto& [recorded, signal] : operation.awaited) dependencies.push_back(signal->handle());
  const Live* first = dependencies.empty() ? nullptr : dependencies.data();
  std::unique_ptr<Signal> done = signals_.borrow();

  if (copy.getKind() == CopyKind::RECTANGLE) {
    // ROCr wants an aligned base, so what is left over becomes the offset.
    const auto pitched = [](Live address, schema::Copy::Side::Reader side) {
      void* base = reinterpret_cast<void*>(align_down(as_word(address), 4));
      return std::pair(hsa_pitched_ptr_t{base, side.getRowPitch(), side.getSlicePitch()},
                       hsa_dim3_t{static_cast<uint32_t>(as_word(address) % 4), 0, 0});
    };
    const auto destination = pitched(to, copy.getDestination());
    const auto source = pitched(from, copy.getSource());
    const hsa_dim3_t range{static_cast<uint32_t>(copy.getSize()), copy.getRows(), copy.getSlices()};
    runtime_.require(hsa_amd_memory_async_copy_rect, &destination.first, &destination.second, &source.first,
                     &source.second, &range, to_agent, copy.getEngine(), dependencies.size(), first, done->handle());
  } else if (copy.getEngine() == 0 || !runtime_.has(hsa_amd_memory_async_copy_on_engine) ||
             runtime_.status_of(hsa_amd_memory_async_copy_on_engine, to, to_agent, from, from_agent, copy.getSize(),
                                dependencies.size(), first, done->handle(), copy.getEngine(), false) != 0) {
    runtime_.require(hsa_amd_memory_async_copy, to, to_agent, from, from_agent, copy.getSize(), dependencies.size(),
                     first, done->handle());
  }
  operation.done = std::move(done);
}

double Engines::seconds_taken(const ScheduledOperation& dispatch) {
  hsa_amd_profiling_dispatch_time_t time{};
  uint64_t frequency = 1;
  runtime_.call(hsa_amd_profiling_get_dispatch_time, agent_of(dispatch.queue), dispatch.done->handle(), &time);
  runtime_.call(hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency);
  return time.end > time.start ? static_cast<double>(time.end - time.start) / static_cast<double>(frequency) : 0;
}

}  // namespace hsarr::replay
