// hsa_amd_memory_async_batch_copy, which is logged as one copy for each entry of each of its operations.
//
// An operation decrements its completion signal once, however many entries it has. So in the trace its entries count
// down a signal of the recorder's own, and a copy of no bytes waits for that and completes the program's.

#include "capture/calls/descriptors.h"
#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"

namespace hsarr::capture {
namespace {

using BatchType = CopyDescriptor::Type;

struct BatchEntry {
  struct Side {
    uint64_t address = 0, agent = 0, row_pitch = 0, slice_pitch = 0;
  };

  BatchType type = BatchType::linear;
  Side destination, source;
  uint64_t size = 0;
  uint32_t rows = 1, slices = 1;
  uint32_t direction = 0;  // Of a rectangle.
  uint64_t completion = 0;
  uint64_t counter = 0;  // The signal that the copy after an operation's entries waits for.
  uint32_t parts = 0;    // How many those are.
};

// Why the trace cannot hold the operation, or null.
const char* obstacle_in(const CopyDescriptor& operation) {
  if (operation.version != kDescriptorVersion || operation.type > BatchType::rectangle) return "is newer than hsarr";
  if (operation.wait_function != 0 || operation.signal_operation != 0) return "waits for or signals a word of memory";
  const bool uneven =
      operation.type == BatchType::swap && operation.entries == 0 && operation.size != operation.second_size;
  return uneven ? "swaps ranges of different sizes" : nullptr;
}

std::vector<BatchEntry> rectangles_of(const CopyDescriptor& operation, const Machine& machine) {
  const auto sources = read_array<CopyDescriptor::Corner>(operation.source, operation.entries);
  const auto destinations = read_array<CopyDescriptor::Corner>(operation.destination, operation.entries);
  const auto agents = read_array<uint64_t>(operation.destination_agent, operation.entries);
  const auto sizes = read_array<hsa_dim3_t>(operation.size, operation.entries);
  std::vector<BatchEntry> entries;
  for (size_t i = 0; i < std::min({sources.size(), destinations.size(), agents.size(), sizes.size()}); ++i) {
    const bool from_gpu = machine.is_gpu(operation.source_agent);
    const auto side = [&](const CopyDescriptor::Corner& corner) -> BatchEntry::Side {
      return {first_byte_of(corner.memory, corner.offset), from_gpu ? operation.source_agent : agents[i],
              corner.memory.pitch, corner.memory.slice};
    };
    const auto direction = !from_gpu                   ? hsaHostToDevice
                           : machine.is_gpu(agents[i]) ? hsaDeviceToDevice
                                                       : hsaDeviceToHost;
    entries.push_back(
        {operation.type, side(destinations[i]), side(sources[i]), sizes[i].x, sizes[i].y, sizes[i].z, direction});
  }
  return entries;
}

// None for an operation of no bytes, which ROCr accepts and never completes.
std::vector<BatchEntry> entries_of(const CopyDescriptor& operation, const Machine& machine) {
  if (operation.type == BatchType::rectangle) return rectangles_of(operation, machine);
  if (operation.entries == 0 && operation.size == 0) return {};
  const auto list = [&](uint64_t field, bool is_one_for_all = false) {
    return operation.entries == 0 || is_one_for_all ? std::vector(std::max<size_t>(operation.entries, 1), field)
                                                    : read_array<uint64_t>(field, operation.entries);
  };
  const bool broadcasts = operation.type == BatchType::broadcast;
  const auto sources = list(operation.source, broadcasts), sizes = list(operation.size, broadcasts);
  const auto destinations = list(operation.destination), agents = list(operation.destination_agent);
  std::vector<BatchEntry> entries;
  for (size_t i = 0; i < std::min({sources.size(), destinations.size(), agents.size(), sizes.size()}); ++i) {
    entries.push_back({operation.type, {destinations[i], agents[i]}, {sources[i], operation.source_agent}, sizes[i]});
  }
  return entries;
}

void describe_entry(schema::Copy::Builder copy, const BatchEntry& entry, const Call& call) {
  using Kind = schema::Copy::Kind;
  const auto describe_side = [&](schema::Copy::Side::Builder side, const BatchEntry::Side& from, BatchType indirect) {
    side.setAddress(from.address);
    side.setAgent(from.agent);
    side.setRowPitch(from.row_pitch);
    side.setSlicePitch(from.slice_pitch);
    side.setIndirect(entry.type == indirect || entry.type == BatchType::indirect);
  };
  copy.setKind(entry.type == BatchType::rectangle ? Kind::RECTANGLE
               : entry.type == BatchType::swap    ? Kind::SWAP
                                                  : Kind::ASYNC);
  describe_side(copy.initDestination(), entry.destination, BatchType::indirect_destination);
  describe_side(copy.initSource(), entry.source, BatchType::indirect_source);
  copy.setSize(entry.size);
  copy.setRows(entry.rows);
  copy.setSlices(entry.slices);
  copy.setEngine(entry.direction);
  copy.setCompletion(entry.completion);
  describe_dependencies(copy, call, entry.counter);
}

// Logs that a signal of the recorder's own holds `count`. It is used again once the operation `last` has finished.
uint64_t start_counter(Recording& recording, uint32_t count, uint64_t last) {
  auto& counters = recording.objects.batch_counters;
  uint64_t signal = 0;
  const bool is_free = !counters.empty() && counters.front().last <= recording.work.last_number() &&
                       !recording.work.is_unfinished(0, counters.front().last);
  if (is_free) {
    signal = counters.front().signal;
    counters.pop_front();
  } else {
    // Only its handle is used, which nothing else can then have.
    require_real(FunctionId::hsa_amd_signal_create, 0, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal);
    recording.log.add_by_thread([&](Builder event) { event.initCreateSignal().setHandle(signal); });
  }
  counters.push_back({signal, last});
  recording.log.add_by_thread([&](Builder event) {
    event.initChangeSignal().setSignal(signal);
    event.getChangeSignal().setValue(count);
  });
  return signal;
}

struct Batch {
  std::vector<BatchEntry> entries;
  uint64_t first_number = 0;
  const char* obstacle = nullptr;
};

Batch read_batch(Recording& recording, const Call& call) {
  Batch batch{.first_number = recording.work.last_number() + 1};
  const auto operations = read_descriptors<CopyDescriptor>(call["copy_ops"], call["num_copy_ops"]);
  if (operations.empty()) batch.obstacle = "is newer than hsarr";
  for (const CopyDescriptor& operation : operations) {
    if (const char* obstacle = obstacle_in(operation)) {
      batch.obstacle = obstacle;
      continue;
    }
    std::vector<BatchEntry> entries = entries_of(operation, recording.machine);
    if (const auto count = static_cast<uint32_t>(entries.size()); count > 1) {
      const uint64_t counter = start_counter(recording, count, batch.first_number + batch.entries.size() + count);
      for (BatchEntry& entry : entries) entry.completion = counter;
      entries.push_back({.counter = counter, .parts = count});
    }
    if (!entries.empty()) entries.back().completion = operation.completion;
    batch.entries.insert(batch.entries.end(), entries.begin(), entries.end());
  }
  return batch;
}

// All inputs come first, since a replay starts each copy as it meets it.
void log_batch(Recording& recording, const Call& call, const Batch& batch) {
  std::vector<WatchedOperation> operations;
  for (const BatchEntry& entry : batch.entries) {
    capnp::MallocMessageBuilder message(64);
    describe_entry(message.initRoot<schema::Copy>(), entry, call);
    operations.push_back(prepare_copy(recording, message.getRoot<schema::Copy>()));
    operations.back().parts = entry.parts;
  }
  recording.log.add(call, Phase::ENTERED);
  for (size_t i = 0; i < operations.size(); ++i) {
    recording.log.add_by_thread([&](Builder event) {
      describe_entry(event.initCopy(), batch.entries[i], call);
      event.getCopy().setOperation(operations[i].number);
    });
    recording.work.add(std::move(operations[i]));
  }
  recording.log.sync();
}

void cancel_batch(Recording& recording, const Call& call, const Batch& batch) {
  for (uint64_t number = batch.first_number + batch.entries.size(); number-- > batch.first_number;) {
    recording.work.cancel(number);
    recording.log.add_by_thread([&](Builder event) { event.setCancel(number); });
  }
  if (batch.entries.size() < 2) return;
  recording.log.note(schema::Note::Kind::UNSEEN,
                     fmt::format("A batch of copies failed with {}, and some of them may have run all the same.",
                                 status_name(call.result())));
}

}  // namespace

void on_copy_batch(Recorder& recorder, Call& call) {
  Batch batch;
  recorder.record([&](Recording& recording) {
    snapshot_if_due(recording);
    recording.poll();
    batch = read_batch(recording, call);
    log_batch(recording, call, batch);
  });
  call.forward();
  recorder.record([&](Recording& recording) {
    if (!call.succeeded()) cancel_batch(recording, call, batch);
    recording.log.add(call, Phase::RETURNED);
    if (!call.succeeded() || !batch.obstacle) return;
    recording.log.note(schema::Note::Kind::UNREPLAYABLE,
                       fmt::format("A batch of copies has an operation that {}, and is not recorded.", batch.obstacle));
  });
}

}  // namespace hsarr::capture
