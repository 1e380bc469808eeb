#include "replay/schedule/from_events.h"

namespace hsarr::replay {
namespace {

// The program's loads from any other memory are not in the trace.
bool is_on_device(const Buffer* buffer) { return buffer && buffer->kind == schema::Allocation::Kind::DEVICE; }

void resolve_signals(ScheduledOperation& operation, Context& context, const Signals& signals) {
  const auto find = [&](uint64_t recorded) {
    std::shared_ptr<Signal> signal = signals.find(recorded);
    if (!signal && recorded != 0)
      context.note("Some work names a signal that does not exist; `hsarr check` says which.");
    return signal;
  };
  operation.completion = find(operation.recorded_completion);
  const size_t missing = std::erase_if(operation.gate.dependencies, [&](const Dependency& dependency) {
    std::shared_ptr<Signal> signal = find(dependency.signal);
    if (signal) operation.awaited.emplace_back(dependency.signal, signal);
    return !signal;
  });
  if (missing != 0 && operation.gate.dependencies.empty()) operation.packet = operation.packet.hollowed();
}

}  // namespace

ScheduledOperation packet_operation(Context& context, const Signals& signals, Event event) {
  const auto recorded = event.getPacket();
  ScheduledOperation operation{recorded.getOperation(), context.state.events(), event.getTime(), recorded.getQueue(),
                               Packet(view(recorded.getBytes()))};
  if (context.leaves_out_event()) operation.packet = operation.packet.hollowed();
  operation.gate = operation.packet.gate();
  operation.recorded_completion = operation.packet.completion_signal();
  resolve_signals(operation, context, signals);
  if (operation.packet.kind() != Packet::Kind::dispatch) return operation;

  operation.dispatch = context.state.dispatches();
  const uint64_t kernel_object = operation.packet.dispatch().kernel_object;
  auto& name = context.kernel_names[kernel_object];
  if (!name) name = std::make_shared<std::string>(context.state.kernel_name(kernel_object));
  operation.kernel = name;
  operation.kernargs = Range::of(operation.packet.kernarg_address(), recorded.getKernargs().size());
  for (const Buffer* buffer : context.state.buffers_named_in(view(recorded.getKernargs()))) {
    operation.named.push_back(buffer->range);
    operation.shows_its_end |= !is_on_device(buffer);
  }
  return operation;
}

ScheduledOperation copy_operation(Context& context, const Signals& signals, Event event) {
  const auto recorded = event.getCopy();
  ScheduledOperation operation{recorded.getOperation(), context.state.events(), event.getTime()};
  operation.copy = std::make_unique<capnp::MallocMessageBuilder>(recorded.totalSize().wordCount + 1);
  operation.copy->setRoot(recorded);
  if (context.leaves_out_event()) operation.copy->getRoot<schema::Copy>().setSize(0);
  operation.named = {span_of(recorded, recorded.getDestination())};
  const bool blocks =
      recorded.getKind() == schema::Copy::Kind::BLOCKING || recorded.getKind() == schema::Copy::Kind::FILL;
  if (recorded.getKind() == schema::Copy::Kind::SWAP)
    operation.named.push_back(span_of(recorded, recorded.getSource()));
  const auto is_seen = [&](Range range) { return !is_on_device(context.state.buffer_at(range.begin)); };
  operation.shows_its_end = blocks || is_indirect(recorded) || std::ranges::any_of(operation.named, is_seen);
  for (const uint64_t signal : recorded.getDependencies()) operation.gate.dependencies.push_back({signal});
  operation.recorded_completion = recorded.getCompletion();
  resolve_signals(operation, context, signals);
  return operation;
}

}  // namespace hsarr::replay
