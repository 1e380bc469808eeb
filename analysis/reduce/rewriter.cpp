#include "analysis/reduce/rewriter.h"

#include "format/finished.h"
#include "model/order/signal_model.h"

namespace hsarr::analysis {
namespace {

using EventDraft = schema::Event::Builder;

bool is_image_transfer(Event event) {
  const Function* function = function_of(event);
  return function && function->action == Action::image_transfer;
}

// The packet, with the barrier bit of one that is left out before it, and that one's fences where they are wider.
Packet inheriting(const Packet& packet, const Packet& earlier) {
  hsa_kernel_dispatch_packet_t fields = packet.dispatch();
  for (const unsigned bits : {1U << HSA_PACKET_HEADER_BARRIER, 3U << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE,
                              3U << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE}) {
    fields.header = (fields.header & ~bits) | std::max(fields.header & bits, earlier.header() & bits);
  }
  return Packet(bytes_of(fields));
}

Packet with_grid(const Packet& packet, Grid grid) {
  hsa_kernel_dispatch_packet_t fields = packet.dispatch();
  std::tie(fields.grid_size_x, fields.grid_size_y, fields.grid_size_z) = std::tuple_cat(grid);
  return Packet(bytes_of(fields));
}

bool remove_from(std::deque<uint64_t>& operations, uint64_t operation) {
  const auto found = std::ranges::lower_bound(operations, operation);
  if (found == operations.end() || *found != operation) return false;
  operations.erase(found);
  return true;
}

}  // namespace

Rewriter::Rewriter(TraceReader& from, const std::filesystem::path& path, Pruning pruning,
                   std::unordered_set<uint64_t> idle)
    : from_(from), writer_(path), pruning_(pruning), idle_sightings_(std::move(idle)) {}

template <typename Edit>
void Rewriter::write(Event event, Edit edit) {
  writer_.copy(event, from_, [&](EventDraft copy) {
    copy.setTime(time_ = std::max(time_, event.getTime()));
    // Half a call would look like one that never returned.
    const bool half = event.getCall().getPhase() != schema::Call::Phase::WHOLE;
    if (half && !event.isNone() && pruning_ == Pruning::on) copy.disownCall();
    edit(copy);
  });
}

void Rewriter::write(Event event) {
  write(event, [](EventDraft) {});
}

template <typename Fill>
void Rewriter::add(Fill fill) {
  writer_.add([&](EventDraft event) {
    event.setTime(time_);
    fill(event);
  });
}

void Rewriter::keep(Event event, const Footprint& footprint, std::optional<Grid> grid) {
  for (const Range range : footprint.reads) need_memory(range);
  for (const Range range : footprint.writes) need_memory(range);
  if (is_submission(event)) {
    submit(event, true, grid);
  } else {
    if (event.isWrite()) need_all_named_in(from_.read(event.getWrite().getData()), sizeof(uint64_t));
    if (is_image_transfer(event)) threads_in_call_.insert(event.getThread());
    write(event);
  }
  advance(event);
}

void Rewriter::offer(Event event, const Step* step) {
  if (follow_object(event, step)) {
    if (event.isSharing()) need_shared(event.getSharing());
  } else if (is_submission(event)) {
    submit(event, false);
  } else if (is_image_transfer(event)) {
    if (threads_in_call_.erase(event.getThread()) != 0) write(event);
  } else if (!step && pruning_ == Pruning::off) {
    write(event);
  } else {
    offer_ordering(event);
  }
  advance(event);
  if (pruning_ == Pruning::on && event.isFinished() && !is_continued(event.getFinished())) report_finished();
}

void Rewriter::skip(Event event, const Step* step) {
  follow_object(event, step);
  if (is_submission(event)) stale_signals_.insert(Submission(event).completion);
  if (event.isChangeSignal()) stale_signals_.insert(event.getChangeSignal().getSignal());
  advance(event);
}

void Rewriter::advance(Event event) {
  model_.apply(event);
  listeners_.apply(event);
  ++events_;
  if (event.isDestroySignal()) {
    order_.forget(event.getDestroySignal());
    stale_signals_.erase(event.getDestroySignal());
  }
  if (event.isCreateQueue()) queues_[event.getCreateQueue().getHandle()] = {};
}

bool Rewriter::follow_object(Event event, const Step* step) {
  ObjectHistories::Pointer object = objects_.apply(event);
  if (event.isStored() || (step && step->kind == Step::Kind::setup)) {
    const auto holders = objects_.holders_of(event.isStored() ? Range::of(event.getStored().getAddress(), 1)
                                                              : step->footprint.writes[0]);
    if (!holders.empty()) objects_.attach(*(object = holders[0]), event);
  }
  if (!object) return false;
  // A kernel may be asking the host for this memory.
  const std::optional<uint64_t> doorbell = listeners_.doorbell_of(event.getThread());
  const bool answers_kernel = event.isAllocate() && doorbell && order_.is_pinned(*doorbell);
  // Whether the process, the runtime and images are in use cannot be told from a trace.
  if (object->written || object->kind <= ObjectKind::image || answers_kernel || pruning_ == Pruning::off) need(object);
  return true;
}

void Rewriter::offer_ordering(Event event) {
  using E = schema::Event;
  switch (event.which()) {
    case E::CHANGE_SIGNAL:
      if (const uint64_t signal = event.getChangeSignal().getSignal(); !order_.matters(signal)) {
        stale_signals_.insert(signal);
        break;
      }
      return write(event);
    case E::WAIT:
      return wait(event);
    case E::OBSERVE: {
      if (idle_sightings_.contains(events_)) break;  // Alone, it would be taken to order work.
      open_waits_.erase(event.getThread());
      const bool ends_wait = threads_in_call_.erase(event.getThread()) != 0;
      if (!order_.admit(event.getObserve()) && !ends_wait) break;
      need_signal(event.getObserve().getSignal());
      return write(event);
    }
    case E::CANCEL:
      if (remove_from(queues_[0].unfinished, event.getCancel())) write(event);
      break;
    case E::UNRUNG:
      need(objects_.find(ObjectKind::queue, event.getUnrung().getQueue()));
      return write(event);
    case E::END:
      write_open_waits();
      [[fallthrough]];
    case E::FAILURE:
    case E::SNAPSHOT:
    case E::HEARD:
      return write(event);
    default:
      break;
  }
}

void Rewriter::submit(Event event, bool kept, std::optional<Grid> grid) {
  const Submission submission(event);
  Queue& queue = queues_[submission.queue];
  Packet packet(view(event.isPacket() ? event.getPacket().getBytes() : capnp::Data::Reader()));
  if (!order_.admit(submission, kept) && pruning_ == Pruning::on) {
    stale_signals_.insert(submission.completion);
    if (order_.is_busy(submission.queue)) queue.left_out = inheriting(queue.left_out, packet);
    return;
  }

  need(objects_.find(ObjectKind::queue, submission.queue));
  need_signal(submission.completion);
  for (const Dependency& dependency : submission.gate.dependencies) need_signal(dependency.signal);
  if (kept && event.isPacket()) {
    need_all_named_in(packet.bytes().first(offsetof(hsa_kernel_dispatch_packet_t, reserved2)), sizeof(uint64_t));
    need_all_named_in(view(event.getPacket().getKernargs()), sizeof(uint32_t));
  }
  queue.unfinished.push_back(submission.operation);
  queue_of_[submission.operation] = submission.queue;

  write(event, [&](EventDraft copy) {
    if (copy.isCopy()) {
      if (!kept) copy.getCopy().setSize(0);
      return;
    }
    if (!kept && !packet.is_barrier()) {
      packet = packet.hollowed();
      copy.getPacket().disownKernargs();
      copy.getPacket().disownStack();
    }
    if (grid) packet = with_grid(packet, *grid);
    packet = inheriting(packet, std::exchange(queue.left_out, {}));
    copy.getPacket().setBytes(as_data(packet.bytes()));
    copy.getPacket().setIndex(queue.next_index++);
  });
}

void Rewriter::wait(Event event) {
  const auto conditions = event.getWait();
  bool matters = false;
  for (const auto condition : conditions) matters |= order_.matters(condition.getSignal());
  if (!matters) return objects_.attach(open_waits_[event.getThread()] = {}, event);
  for (const auto condition : conditions) need_signal(condition.getSignal());
  threads_in_call_.insert(event.getThread());
  write(event);
}

void Rewriter::write_open_waits() {
  for (const auto& [thread, open] : std::exchange(open_waits_, {})) {
    EventReader reader(open.events.begin()->second);
    for (const auto condition : reader.event().getWait()) need_signal(condition.getSignal());
    write(reader.event());
  }
}

// Of the written operations, those that the latest report covers. One stands for all before it on its queue, if it can.
void Rewriter::report_finished() {
  std::map<uint64_t, uint64_t> last_by_queue;
  std::vector<uint64_t> through, only;
  for (const uint64_t operation : model_.progress().just_finished()) {
    const auto written = queue_of_.extract(operation);
    if (!written) continue;
    std::deque<uint64_t>& unfinished = queues_[written.mapped()].unfinished;
    const bool is_first_in_queue = written.mapped() != 0 && !unfinished.empty() && unfinished.front() == operation;
    if (!remove_from(unfinished, operation)) continue;
    if (is_first_in_queue) {
      last_by_queue[written.mapped()] = operation;
    } else {
      only.push_back(operation);
    }
  }
  through.reserve(last_by_queue.size());
  for (const auto& [queue, last] : last_by_queue) through.push_back(last);
  write_finished(through, only);
}

void Rewriter::write_finished(const std::vector<uint64_t>& through, const std::vector<uint64_t>& only) {
  if (!through.empty() || !only.empty()) add_finished(through, only, [&](auto fill) { add(fill); });
}

void Rewriter::add_snapshot() {
  add([](EventDraft event) { event.setSnapshot(); });
}

void Rewriter::add_write(uint64_t address, ByteView bytes, schema::Write::Writer writer, ByteView mask) {
  need_memory(Range::of(address, bytes.size()));
  need_all_named_in(bytes, sizeof(uint64_t));
  add([&](EventDraft event) {
    auto write = event.initWrite();
    write.setAddress(address);
    write.setWriter(writer);
    writer_.store(write.initData(), bytes);
    if (!mask.empty()) writer_.store(write.initMask(), mask);
  });
}

void Rewriter::add_checkpoint(uint64_t address, ByteView bytes, uint64_t operation) {
  std::vector<uint64_t> through, only;
  for (auto& [handle, queue] : queues_) {
    const std::deque<uint64_t> unfinished = std::exchange(queue.unfinished, {});
    if (handle == 0) only.assign(unfinished.begin(), unfinished.end());
    if (handle != 0 && !unfinished.empty()) through.push_back(unfinished.back());
  }
  write_finished(through, only);

  need_memory(Range::of(address, bytes.size()));
  add([&](EventDraft event) {
    auto check = event.initCheck();
    check.setAddress(address);
    check.setOperation(operation);
    check.setCheckpoint(true);
    writer_.store(check.initExpected(), bytes);
  });
}

void Rewriter::finish() {
  write_open_waits();  // If the trace has no end.
  writer_.finish();
}

void Rewriter::add_exit() {
  open_waits_.clear();
  add([](EventDraft event) { event.initEnd().setHow(schema::End::How::EXITED); });
}

void Rewriter::need(const ObjectHistories::Pointer& object) {
  if (!object) return;
  object->written = true;
  for (const auto& [number, encoded] : std::exchange(object->events, {})) {
    EventReader reader(encoded);
    const Event event = reader.event();
    if (event.isDefineVariable()) need_memory(Range::of(event.getDefineVariable().getAddress(), 1));
    if (event.isWrite()) need_all_named_in(from_.read(event.getWrite().getData()), sizeof(uint64_t));
    if (object->kind == ObjectKind::image) need_all_named_in(bytes_of(arguments_of(event.getCall())), sizeof(uint64_t));
    write(event);
  }
}

void Rewriter::need_memory(Range range) {
  for (const ObjectHistories::Pointer& holder : objects_.holders_of(range)) need(holder);
}

// A peer may use it, though no step here does.
void Rewriter::need_shared(schema::Sharing::Reader sharing) {
  if (sharing.getKind() != schema::Sharing::Kind::SIGNAL) return need_memory(Range::of(sharing.getLocal(), 1));
  need_signal(sharing.getLocal());
  order_.pin(sharing.getLocal());
}

void Rewriter::need_signal(uint64_t handle) {
  need(objects_.find(ObjectKind::signal, handle));
  const SignalModel* signal = model_.signal(handle);
  if (!signal || stale_signals_.erase(handle) == 0) return;
  add([&](EventDraft event) {
    auto change = event.initChangeSignal();
    change.setSignal(handle);
    change.setValue(signal->final_value());
  });
}

void Rewriter::need_all_named_in(ByteView bytes, size_t step) {
  for_each_word(bytes, step, [&](uint64_t word, size_t) {
    if (word < kBlockSize || word >> 48 != 0) return;  // No address or handle, as most data is not.
    need_memory(Range::of(word, 1));
    need(objects_.find(ObjectKind::queue, word));
    for (const uint64_t handle : {word, word - kSignalValueOffset}) {
      if (!model_.signal(handle)) continue;
      need_signal(handle);
      order_.pin(handle);
    }
  });
}

}  // namespace hsarr::analysis
