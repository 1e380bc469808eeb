// Copies, fills and prefetches.

#include <hsa/hsa_ext_amd.h>

#include "capture/calls/descriptors.h"
#include "capture/calls/handlers.h"

namespace hsarr::capture {
namespace {

using CopyKind = schema::Copy::Kind;

void describe_rectangle_side(schema::Copy::Side::Builder side, const Call& call, const std::string& name) {
  const auto memory = call.pointee<hsa_pitched_ptr_t>(name);
  const auto offset = call.pointee<hsa_dim3_t>(name + "_offset");
  side.setAddress(first_byte_of(memory, offset));
  side.setAgent(call["copy_agent"]);
  side.setRowPitch(memory.pitch);
  side.setSlicePitch(memory.slice);
}

void describe_copy(schema::Copy::Builder copy, const Call& call) {
  auto destination = copy.initDestination();
  auto source = copy.initSource();
  switch (call.function().action) {
    case Action::fill:
      copy.setKind(CopyKind::FILL);
      destination.setAddress(call["ptr"]);
      copy.setSize(call["count"] * sizeof(uint32_t));
      copy.setPattern(call["value"]);
      break;
    case Action::svm_prefetch:
    case Action::svm_discard:
      copy.setKind(CopyKind::PREFETCH);
      break;
    case Action::copy_rect: {
      copy.setKind(CopyKind::RECTANGLE);
      describe_rectangle_side(destination, call, "dst");
      describe_rectangle_side(source, call, "src");
      const auto range = call.pointee<hsa_dim3_t>("range");
      copy.setSize(range.x);
      copy.setRows(range.y);
      copy.setSlices(range.z);
      copy.setEngine(call["dir"]);
      break;
    }
    default:
      copy.setKind(call.function().action == Action::copy ? CopyKind::BLOCKING : CopyKind::ASYNC);
      destination.setAddress(call["dst"]);
      destination.setAgent(call["dst_agent"]);
      source.setAddress(call["src"]);
      source.setAgent(call["src_agent"]);
      copy.setSize(call["size"]);
      copy.setEngine(call["engine_id"]);
  }
  copy.setCompletion(call["completion_signal"]);
  describe_dependencies(copy, call);
}

void add_discarded_ranges(WatchedOperation& operation, const Call& call) {
  const auto addresses = read_array<uint64_t>(call["ptrs"], call["count"]);
  const auto sizes = read_array<uint64_t>(call["sizes"], addresses.size());
  for (size_t i = 0; i < sizes.size(); ++i) operation.destinations.push_back({Range::of(addresses[i], sizes[i])});
  operation.discards = true;
}

uint64_t log_copy(Recording& recording, const Call& call) {
  snapshot_if_due(recording);
  recording.poll();
  if (call.function().action == Action::svm_prefetch) register_managed(recording, Range::of(call["ptr"], call["size"]));

  capnp::MallocMessageBuilder message(64);
  auto copy = message.initRoot<schema::Copy>();
  describe_copy(copy, call);
  WatchedOperation operation = prepare_copy(recording, copy);
  if (call.function().action == Action::svm_discard) add_discarded_ranges(operation, call);
  recording.log.add(call, Phase::ENTERED, [&](Builder event) { event.setCopy(copy); });
  recording.log.sync();
  recording.work.add(std::move(operation));
  return copy.getOperation();
}

}  // namespace

uint64_t first_byte_of(const hsa_pitched_ptr_t& memory, hsa_dim3_t offset) {
  return as_word(memory.base) + offset.x + offset.y * memory.pitch + offset.z * memory.slice;
}

void describe_dependencies(schema::Copy::Builder copy, const Call& call, uint64_t another) {
  const size_t count = call.data("dep_signals").size() / sizeof(uint64_t);
  auto dependencies = copy.initDependencies(count + (another != 0));
  for (size_t i = 0; i < count; ++i) dependencies.set(i, call.pointee("dep_signals", i));
  if (another != 0) dependencies.set(count, another);
}

WatchedOperation prepare_copy(Recording& recording, schema::Copy::Builder copy) {
  WatchedOperation operation{.number = recording.work.next_number()};
  copy.setOperation(operation.number);
  const auto& signals = recording.objects.signals;
  if (signals.contains(copy.getCompletion())) operation.completion = copy.getCompletion();
  for (const uint64_t signal : copy.getDependencies()) {
    if (signals.contains(signal)) operation.gate.dependencies.push_back({signal});
  }
  recording.memory.prepare_copy(operation, copy);
  recording.log.add_heard();
  return operation;
}

void on_copy(Recorder& recorder, Call& call) {
  uint64_t operation = 0;
  recorder.record([&](Recording& recording) { operation = log_copy(recording, call); });
  call.forward();
  recorder.record([&](Recording& recording) {
    const Action action = call.function().action;
    // ROCr accepts an asynchronous copy of nothing, and then never signals its completion.
    const auto range = call.pointee<hsa_dim3_t>("range");
    const bool ignored = (action == Action::async_copy && call["size"] == 0) ||
                         (action == Action::copy_rect && (range.x == 0 || range.y == 0 || range.z == 0));
    if (!call.succeeded() || ignored) {
      recording.work.cancel(operation);
      recording.log.add(call, Phase::RETURNED, [&](Builder event) { event.setCancel(operation); });
      return;
    }
    if (action == Action::copy || action == Action::fill) recording.report(recording.work.finish_copy(operation));
    recording.log.add(call, Phase::RETURNED);
  });
}

}  // namespace hsarr::capture
