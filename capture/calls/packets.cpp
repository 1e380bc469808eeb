// Recording packets as they pass from the program's ring to the GPU's.

#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

constexpr uint64_t kMaxKernargs = 64 * kKiB;
constexpr uint64_t kUnknownKernargs = 1 * kKiB;
constexpr size_t kPollEvery = 1024;  // Operations; keeps Work small for a program that never waits.

uint64_t kernarg_size_of(Recording& recording, uint64_t kernel_object, const Kernel* kernel) {
  if (kernel && (kernel->kernarg_size != 0 || kernel->has_metadata)) {
    return std::min<uint64_t>(kernel->kernarg_size, kMaxKernargs);
  }
  // Code that the program placed by itself. If that is in host memory, its kernels read it like any other.
  if (Allocation* code = recording.memory.allocations().at(kernel_object)) recording.memory.host().expose(*code);
  return kUnknownKernargs;
}

// The host answers calls in this buffer while the kernel runs. Replaying those answers would corrupt its lock-free
// stacks, so it is saved once, and replay serves it.
void find_hostcall_buffer(Recording& recording, const Kernel& kernel, ByteView kernargs) {
  const auto argument = std::ranges::find(kernel.arguments, "hidden_hostcall_buffer", &KernelArgument::kind);
  if (argument == kernel.arguments.end()) return;
  const auto address = value_at<uint64_t>(kernargs, argument->offset);
  Allocation* buffer = recording.memory.allocations().at(address);
  if (!buffer || buffer->ignored || buffer->in_vram) return;
  recording.memory.host().forget(*buffer);
  recording.memory.host().save_input({buffer->range});
  buffer->ignored = true;
  recording.objects.hostcall_buffers.push_back(address);
  recording.log.add_hostcall_buffer(address);
}

void prepare(Recording& recording, const Packet& packet, WatchedOperation& operation, Bytes& kernargs) {
  MemoryRecorder& memory = recording.memory;
  if (memory.is_shared_with_kernels() || recording.work.size() % kPollEvery == kPollEvery - 1) recording.poll();
  recording.scan_pointed_signals();
  if (recording.work.waits_on(operation.completion)) memory.save_inputs_again();

  if (packet.kind() == Packet::Kind::dispatch) {
    operation.kernel_object = packet.dispatch().kernel_object;
    const Kernel* kernel = recording.objects.kernel_at(operation.kernel_object);
    memory.bar().close_all();
    if (packet.kernarg_address() != 0) {
      operation.kernargs =
          Range::of(packet.kernarg_address(), kernarg_size_of(recording, operation.kernel_object, kernel));
      if (!operation.kernargs.empty()) memory.read_kernargs(operation.kernargs, kernargs);
      if (kernel && kernel->calls_host) find_hostcall_buffer(recording, *kernel, kernargs);
    }
    const hsa_kernel_dispatch_packet_t& grid = packet.dispatch();
    memory.prepare_kernel(operation, kernel, kernargs,
                          uint64_t{grid.grid_size_x} * grid.grid_size_y * grid.grid_size_z);
    if (!is_runtime_kernel(kernel)) log_shared_host_memory(recording);
    if (kernel) note_plain_pointers(recording, *kernel, kernargs);
  } else if (packet.kind() == Packet::Kind::pm4) {
    memory.bar().close_all();
    const Range commands = packet.pm4_commands();
    if (memory.allocations().at(commands.begin)) memory.host().save_input({commands});
    memory.host().expose_escaped();
    memory.host().scan_within_budget();
  } else if (recording.work.has_kernels()) {
    memory.bar().close_all();
    memory.host().scan_within_budget();
  }
}

}  // namespace

uint64_t record_packet(Recording& recording, const ProxyQueue& queue, const Packet& packet, uint64_t completion) {
  const auto& signals = recording.objects.signals;
  const uint64_t number = recording.work.next_number();
  WatchedOperation operation{.number = number,
                             .queue = queue.handle(),
                             .index = queue.next_index(),
                             .barrier_bit = packet.has_barrier_bit(),
                             .is_kernel = !packet.is_barrier(),
                             .completion = completion,
                             .gate = packet.gate()};
  std::erase_if(operation.gate.dependencies, [&](const Dependency& other) { return !signals.contains(other.signal); });
  Bytes& kernargs = recording.fresh_kernargs();
  prepare(recording, packet, operation, kernargs);
  recording.log.add_heard();
  const bool with_stack = operation.is_kernel && recording.log.settings().backtraces;
  recording.log.add_packet(operation, packet, kernargs, with_stack ? recording.log.host_stack() : ByteView());
  recording.log.sync();
  recording.work.add(std::move(operation));
  if (recording.memory.host().has_exposed() || !recording.objects.pointed_signals.empty()) recording.expect_messages();
  return number;
}

uint64_t known_completion(const Recording& recording, const Packet& packet) {
  const uint64_t signal = packet.completion_signal();
  return signal != 0 && recording.objects.signals.contains(signal) ? signal : 0;
}

void pass_packets_on(Recording& recording, ProxyQueue& queue) {
  while (std::optional<Packet> packet = queue.next_packet()) {
    recording.attempt([&] {
      snapshot_if_due(recording);
      const Packet original = *packet;
      const uint64_t own_signal = completion_for_snapshot(recording, *packet);
      record_packet(recording, queue, original, own_signal != 0 ? own_signal : known_completion(recording, original));
    });
    queue.pass_on(*packet);
  }
  queue.ring_real();
}

void record_soft_packets(Recording& recording, SoftQueue& soft, int64_t rung_index) {
  soft.next = std::max<uint64_t>(soft.next, real(FunctionId::hsa_queue_load_read_index_relaxed, soft.queue));
  const uint64_t written = real(FunctionId::hsa_queue_load_write_index_relaxed, soft.queue);
  for (; static_cast<int64_t>(soft.next) <= rung_index && soft.next < written; ++soft.next) {
    const std::optional<Packet> packet = published_packet(*soft.queue, soft.next);
    if (!packet) return;
    const WatchedOperation operation{
        .number = recording.work.next_number(), .queue = as_word(soft.queue), .index = soft.next};
    recording.log.add_packet(operation, *packet, {}, {});
  }
}

}  // namespace hsarr::capture
