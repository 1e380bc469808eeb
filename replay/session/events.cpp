// What a session does for each event, and for each operation as it starts and ends.

#include "base/text.h"
#include "replay/schedule/from_events.h"
#include "replay/session/session.h"

namespace hsarr::replay {

void Session::replay(Event event) {
  using E = schema::Event;
  if (!event.isCheck() || !event.getCheck().getCheckpoint()) memory_.end_streaming();
  if (event.hasCall()) replay_call(event);
  switch (event.which()) {
    case E::START:
      return context_.machine.match(event.getStart(), context_.survey, context_.job, context_.handles);
    case E::STOP:
      return release_everything();
    case E::NOTE:
      if (event.getNote().getKind() != schema::Note::Kind::UNREPLAYABLE) return;
      scheduler_.run_all();
      throw unsupported(printable(view(event.getNote().getText())));

    case E::ALLOCATE:
      return allocate(event);
    case E::FREE:
      if (const Buffer* buffer = context_.state.buffer_at(event.getFree()); buffer && buffer->executable == 0) {
        const bool is_reshaped = buffer->kind == schema::Allocation::Kind::MANAGED && event.getThread() == 0;
        if (is_reshaped) {
          scheduler_.run_all();
          memory_.keep_contents(buffer->range);
        }
        if (hostcalls_.begin_release(event)) {
          scheduler_.run_all();
          hostcalls_.end_release();
        }
        free(*buffer);
      }
      return;
    case E::WRITE:
      if (!context_.leaves_out_event()) write(event.getWrite());
      return;
    case E::CHECK:
      if (shares_.is_decisive(event.getCheck()) && !turns_.postpones(event.getCheck())) check(event.getCheck());
      return;
    case E::SHARING:
      return shared_objects_.share();
    case E::HOSTCALL_BUFFER:
      return hostcalls_.add_buffer(event.getHostcallBuffer());

    case E::CREATE_SIGNAL:
      return signals_.create(event.getCreateSignal());
    case E::DESTROY_SIGNAL:
      scheduler_.catch_up();
      return signals_.destroy(event.getDestroySignal());
    case E::CHANGE_SIGNAL:
      return change_signal(event);
    case E::OBSERVE:
      if (const auto signal = signals_.find(event.getObserve().getSignal())) {
        scheduler_.recorded_observation(*signal, event.getObserve().getValue());
      }
      return;

    case E::CREATE_QUEUE:
      scheduler_.abandon(event.getCreateQueue().getHandle());
      return engines_.create_queue(event.getCreateQueue());
    case E::DESTROY_QUEUE:
      scheduler_.abandon(event.getDestroyQueue());
      return engines_.destroy_queue(event.getDestroyQueue());
    case E::PACKET:
      return submit_packet(event);
    case E::COPY:
      if (context_.survey.cancelled.contains(event.getCopy().getOperation())) return;
      return scheduler_.add(copy_operation(context_, signals_, event));
    case E::FINISHED:
      scheduler_.recorded_finish();
      return audit_.recorded_finish();

    case E::CREATE_EXECUTABLE:
      destroy_executable(event.getCreateExecutable().getHandle());
      return executables_.create(event.getCreateExecutable());
    case E::DEFINE_VARIABLE:
      return executables_.define(event.getDefineVariable());
    case E::LOAD_CODE:
      executables_.load(event.getLoadCode());
      return replacements_.loaded(event.getLoadCode());
    case E::FREEZE_EXECUTABLE:
      return freeze_executable(event.getFreezeExecutable());
    case E::DESTROY_EXECUTABLE:
      return destroy_executable(event.getDestroyExecutable());
    default:
      return;
  }
}

void Session::replay_call(Event event) {
  const Function* function = function_of(event);
  if (!function || !Calls::reissues(*function)) return;
  if (Calls::touches_memory(*function)) scheduler_.catch_up();
  if (auto failure = calls_.replay(*function, event)) checker_.diverged(std::move(*failure));
  if (Calls::touches_memory(*function)) context_.lookout.stir();
}

void Session::allocate(Event event) {
  const auto allocation = event.getAllocate();
  const Range range = Range::of(allocation.getAddress(), allocation.getSize());
  if (hostcalls_.lacks_listener()) scheduler_.run_all();
  const Share* shared = shares_.joined_allocation();
  const bool is_file = shared && shared->kind == Share::Kind::HOST_FILE;
  if (is_file) shared_pages_.map(*shared);
  shared && !is_file ? shared_objects_.attach(*shared, range) : memory_.allocate(allocation);
  if (!is_file) contested_.watch(range);
  hostcalls_.saw_allocation(event);
  watch_.allocated(range);
}

void Session::free(const Buffer& buffer) {
  const Range range = buffer.range;
  scheduler_.catch_up();
  reference_.before_release(buffer);
  shared_pages_.forget(range);
  contested_.forget(range);
  overwrites_.forget(range);
  hostcalls_.forget(range);
  checker_.forget(range.begin);
  memory_.free(range.begin);
  context_.lookout.stir();
  watch_.freed(range);
}

void Session::freeze_executable(uint64_t executable) {
  executables_.freeze(executable);
  for (const Range code : executables_.blocks_of(executable)) {
    replacements_.frozen(code);
    contested_.watch(code);
  }
}

void Session::destroy_executable(uint64_t executable) {
  const std::vector<Range> blocks = executables_.blocks_of(executable);
  if (!blocks.empty()) scheduler_.run_all();
  for (const Range code : blocks) {
    if (const Buffer* buffer = context_.state.buffer_at(code.begin)) reference_.before_release(*buffer);
    contested_.forget(code);
    replacements_.forget(code);
  }
  executables_.destroy(executable);
}

void Session::write(schema::Write::Reader write) {
  const Range range = Range::of(write.getAddress(), write.getData().getSize());
  if (write.getData().getWithheld() && !context_.trace.has(write.getData())) return;  // New VRAM is zero already.
  const Buffer* buffer = context_.state.buffer_at(range.begin);
  const bool is_peers = buffer && buffer->kind == schema::Allocation::Kind::SHARED && shares_.is_joined(range);
  if (is_peers && write.getWriter() == schema::Write::Writer::SNAPSHOT) return;  // The peer's replay has put it there.
  if (shared_pages_.hold(range)) {
    write_shared_pages(write);
  } else if (has_unknown_writer(write)) {
    turns_.supply(write);
    shared_objects_.host_wrote(range);
  } else {
    scheduler_.catch_up_or_give_way();
    contested_.look_at(range);
    memory_.write(range.begin, context_.trace.read(write.getData()), read_mask(context_.trace, write));
    if (write.getWriter() == schema::Write::Writer::SNAPSHOT) replacements_.restated(range);
    contested_.absorb(range);
    audit_.host_writes();
    scheduler_.note_host_step(context_.state.events());
    shared_objects_.host_wrote(range);
  }
  write.getWriter() == schema::Write::Writer::SNAPSHOT ? watch_.restated(range) : watch_.written(range);
}

void Session::write_shared_pages(schema::Write::Reader write) {
  for (const Range stored : shared_pages_.state(write).within()) {
    audit_.host_writes();
    scheduler_.note_host_step(context_.state.events());
    shared_objects_.host_wrote(stored);
  }
}

void Session::check(schema::Check::Reader check) {
  const Range range = Range::of(check.getAddress(), check.getExpected().getSize());
  scheduler_.catch_up();
  if (check.getEarly()) {
    if (const auto actual = contested_.read_for_early(check, scheduler_)) checker_.check(check, *actual, false);
    return;
  }
  contested_.look_at(range);
  const bool counts = !contested_.only_supplied(range) && !shared_pages_.has_supplied(range);
  replacements_.look_at_result(range, check.getCheckpoint() && is_still(), [&](ByteView actual) {
    reference_.saw_result(check, actual);
    checker_.check(check, actual, counts);
  });
}

void Session::change_signal(Event event) {
  const auto change = event.getChangeSignal();
  const std::shared_ptr<RuntimeSignal> signal = signals_.find(change.getSignal());
  if (!signal) return;
  if (!event.hasCall()) {
    scheduler_.run_all_or_give_way();
  } else {
    scheduler_.uses_signal(signal.get()) ? scheduler_.run_all() : scheduler_.keep_order();
  }
  signal->change(change);
  peers_.note_change();
  scheduler_.note_host_step(context_.state.events());
  scheduler_.signal_changed();
}

void Session::submit_packet(Event event) {
  const auto packet = event.getPacket();
  if (context_.state.is_soft_queue(packet.getQueue())) return;  // The program consumed it, as later events show.
  context_.handles.at("queue", packet.getQueue());
  context_.result.has_uncompared |= packet.hasUncompared();
  turns_.supply_late_finds(packet.getOperation());
  ScheduledOperation operation = packet_operation(context_, signals_, event);
  if (!operation.kernargs.empty()) {
    if (scheduler_.may_read_kernargs(operation.kernargs)) scheduler_.catch_up();
    memory_.write(operation.kernargs.begin, view(packet.getKernargs()));
    contested_.absorb(operation.kernargs);
  }
  replacements_.submitted(operation);
  audit_.submitted(operation);
  scheduler_.add(std::move(operation));
}

void Session::release_everything() {
  scheduler_.run_all();
  reference_.before_release_of_all();
  for (const uint64_t queue : engines_.queues()) {
    scheduler_.abandon(queue);
    engines_.destroy_queue(queue);
  }
  scheduler_.abandon(0);
  shared_pages_.forget({0, UINT64_MAX});
  contested_.forget({0, UINT64_MAX});
  overwrites_.forget({0, UINT64_MAX});
  hostcalls_.forget({0, UINT64_MAX});
  executables_.destroy_all();
  for (const auto& [address, buffer] : context_.state.buffers()) memory_.free(address);
  memory_.free_spare_blocks();
  signals_.destroy_all();
}

void Session::start(ScheduledOperation& operation) {
  memory_.end_streaming();
  peers_.note_change();
  if (operation.copy) return engines_.start_copy(operation);
  Packet packet = replacements_.packet_for(operation);
  if (operation.dispatch && wants_alone(operation))
    packet.release_to_system();  // We are about to look at what it wrote.
  overwrites_.starts(operation);
  audit_.starts(operation, packet);
  engines_.start_packet(operation, packet);
}

bool Session::wants_alone(const ScheduledOperation& operation) {
  return context_.request.takes_turns || watch_.is_on() || overwrites_.is_assumed() || audit_.wants_alone(operation) ||
         replacements_.replaces(operation) || (context_.request.locates && operation.dispatch) ||
         contested_.wants_alone(operation);
}

void Session::finished(ScheduledOperation& operation) {
  const bool is_compared = replacements_.replaces(operation) || (context_.request.locates && operation.dispatch);
  replacements_.finished(operation);
  checker_.finished(operation);
  if (is_compared && !scheduler_.oldest_running()) reference_.after_dispatch(operation);
  audit_.finished(operation);
  overwrites_.finished(operation);
  if (operation.copy && context_.request.check_copies) check_copy(operation);
  contested_.finished(operation);
  watch_.finished(operation);
  shared_objects_.finished(operation);
  peers_.note_change();
  if (operation.dispatch) count_dispatch(operation);
  if (operation.done) signals_.give_back(std::move(operation.done));
}

void Session::tell_headway() {
  constexpr std::chrono::milliseconds kInterval{250};
  const auto now = Clock::now();
  if (context_.result.dispatches == 1) first_finish_ = last_headway_ = now;
  if (now - last_headway_ < kInterval) return;
  last_headway_ = now;
  engine_.send(Headway{context_.result.dispatches, context_.survey.dispatches, Seconds(now - first_finish_).count()});
}

void Session::count_dispatch(const ScheduledOperation& operation) {
  ++context_.result.dispatches;
  last_kernel_ = operation.kernel;
  if (context_.request.tells_headway) tell_headway();
  if (!context_.request.time_kernels) return;
  KernelTime& time = kernel_times_[*operation.kernel];
  ++time.dispatches;
  time.seconds += engines_.seconds_taken(operation);
}

void Session::check_copy(const ScheduledOperation& operation) {
  const schema::Copy::Reader copy = operation.copy->getRoot<schema::Copy>();
  const bool overlaps = span_of(copy, copy.getSource()).overlaps(span_of(copy, copy.getDestination()));
  using enum schema::Copy::Kind;
  if (overlaps || is_indirect(copy) || copy.getKind() == FILL || copy.getKind() == PREFETCH || copy.getKind() == SWAP)
    return;
  const std::vector<Range> from = rows_of(copy, copy.getSource()), to = rows_of(copy, copy.getDestination());
  for (size_t row = 0; row < std::min(from.size(), to.size()); ++row) {
    for_each_piece(to[row], kMiB, 0, [&](Range piece) {
      const Range source = Range::of(from[row].begin + (piece.begin - to[row].begin), piece.size());
      checker_.check_copy(operation, piece.begin, memory_.read_live(source), memory_.read_live(piece));
    });
  }
}

}  // namespace hsarr::replay
