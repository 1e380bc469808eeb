#include "replay/replayer.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "format/text.h"
#include "replay/verdict.h"

namespace hsarr::replay {
namespace {

constexpr size_t kMaxWatchFindings = 10'000;
constexpr size_t kWatchedBytesShown = 16;

}  // namespace

Result Replayer::run() {
  const RuntimeInfo runtime = survey_runtime(context_.runtime.caller());
  context_.result.runtime = runtime.path;
  context_.result.runtime_version = runtime.version;
  try {
    replay_events();
    scheduler_.check_for_error();
    if (!context_.request.stop_before_event) replacements_.require_use();
    return conclude(std::nullopt);
  } catch (Stop& stop) {
    // A fault makes later calls fail too, and is the real cause.
    const GpuError* error = context_.runtime.error();
    if (error && stop.outcome != Outcome::fault) return conclude(scheduler_.stop_for(*error));
    if (const std::string wait =
            stop.outcome == Outcome::hang && stop.failure.operation ? waits_.describe_first(signals_) : "";
        !wait.empty()) {
      stop.failure.message += "; " + wait;
    }
    return conclude(stop);
  }
}

void Replayer::replay_events() {
  for (const Event event : context_.trace.events()) {
    hostcalls_.advance_to(event);
    turns_.advance_to(event);
    for (const auto& postponed : turns_.take_checks(event)) check(postponed->getRoot<schema::Check>());
    if (stops_here()) break;
    context_.time = event.getTime();
    waits_.take(event, context_.state.events());
    reference_.take(event);
    overwrites_.before(event);
    replay(event);
    overwrites_.after(event);
    context_.state.apply(event);
  }
  turns_.end_look();
  scheduler_.finish();
  for (const auto& postponed : turns_.take_checks()) check(postponed->getRoot<schema::Check>());
  if (context_.request.stop_before_event) return save_ranges();
  if (auto hang = waits_.find_hang(context_.survey, signals_, scheduler_)) throw Stop{Outcome::hang, *hang};
  reference_.before_release_of_all();
}

bool Replayer::stops_here() {
  const Request& request = context_.request;
  if (!request.stop_before_event || context_.state.events() < *request.stop_before_event) return false;
  if (!request.passes_waits) return true;
  scheduler_.run_all_or_give_way();
  return !scheduler_.oldest_running();
}

void Replayer::replay(Event event) {
  using E = schema::Event;
  if (event.hasCall()) replay_call(event);
  switch (event.which()) {
    case E::START:
      return context_.machine.match(event.getStart(), context_.survey, context_.handles);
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
      return write(event.getWrite());
    case E::CHECK:
      if (!turns_.postpones(event.getCheck())) check(event.getCheck());
      return;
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
      return scheduler_.recorded_observation(event.getObserve());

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
      scheduler_.recorded_finish(event.getFinished());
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

void Replayer::replay_call(Event event) {
  const Function* function = function_of(event);
  if (!function || !Calls::reissues(*function)) return;
  if (Calls::touches_memory(*function)) scheduler_.catch_up();
  if (auto failure = calls_.replay(*function, event)) checker_.diverged(std::move(*failure));
  if (Calls::touches_memory(*function)) context_.lookout.stir();
}

void Replayer::allocate(Event event) {
  const auto allocation = event.getAllocate();
  const Range range = Range::of(allocation.getAddress(), allocation.getSize());
  if (hostcalls_.lacks_listener()) scheduler_.run_all();
  memory_.allocate(allocation);
  contested_.watch(range);
  hostcalls_.saw_allocation(event);
  if (range.overlaps(context_.request.watch)) watched_ = memory_.read(context_.request.watch);
}

void Replayer::free(const Buffer& buffer) {
  const Range range = buffer.range;
  scheduler_.catch_up();
  reference_.before_release(buffer);
  contested_.forget(range);
  overwrites_.forget(range);
  hostcalls_.forget(range);
  checker_.forget(range.begin);
  memory_.free(range.begin);
  context_.lookout.stir();
  if (range.overlaps(context_.request.watch)) watched_.clear();
}

void Replayer::freeze_executable(uint64_t executable) {
  executables_.freeze(executable);
  for (const Range code : executables_.blocks_of(executable)) {
    replacements_.frozen(code);
    contested_.watch(code);
  }
}

void Replayer::destroy_executable(uint64_t executable) {
  const std::vector<Range> blocks = executables_.blocks_of(executable);
  if (!blocks.empty()) scheduler_.run_all();
  for (const Range code : blocks) {
    if (const Buffer* buffer = context_.state.buffer_at(code.begin)) reference_.before_release(*buffer);
    contested_.forget(code);
    replacements_.forget(code);
  }
  executables_.destroy(executable);
}

void Replayer::write(schema::Write::Reader write) {
  const Range range = Range::of(write.getAddress(), write.getData().getSize());
  if (write.getData().getWithheld() && !context_.trace.has(write.getData())) return;  // New VRAM is zero already.
  if (has_unknown_writer(write)) {
    turns_.supply(write);
  } else {
    scheduler_.catch_up_or_give_way();
    contested_.look_at(range);
    memory_.write(range.begin, context_.trace.read(write.getData()), read_mask(context_.trace, write));
    if (write.getWriter() == schema::Write::Writer::SNAPSHOT) replacements_.restated(range);
    contested_.absorb(range);
    audit_.host_writes();
    scheduler_.note_host_step(context_.state.events());
  }
  if (range.overlaps(context_.request.watch)) look_at_watched(nullptr);
}

void Replayer::check(schema::Check::Reader check) {
  const Range range = Range::of(check.getAddress(), check.getExpected().getSize());
  scheduler_.catch_up();
  if (check.getEarly()) {
    if (const auto actual = contested_.read_for_early(check, scheduler_)) checker_.check(check, *actual, false);
    return;
  }
  contested_.look_at(range);
  const Bytes actual = replacements_.read_result(range);
  reference_.saw_result(check, actual);
  checker_.check(check, actual, !contested_.only_supplied(range));
}

void Replayer::change_signal(Event event) {
  const auto change = event.getChangeSignal();
  const std::shared_ptr<Signal> signal = signals_.find(change.getSignal());
  if (!signal) return;
  if (!event.hasCall()) {
    scheduler_.run_all_or_give_way();
  } else {
    scheduler_.uses_signal(signal.get()) ? scheduler_.run_all() : scheduler_.keep_order();
  }
  signal->change(change);
  scheduler_.note_host_step(context_.state.events());
  scheduler_.signal_changed();
}

void Replayer::submit_packet(Event event) {
  const auto packet = event.getPacket();
  if (context_.state.is_soft_queue(packet.getQueue())) return;  // The program consumed it, as later events show.
  context_.handles.at("queue", packet.getQueue());
  Operation operation = packet_operation(context_, signals_, event);
  if (!operation.kernargs.empty()) {
    if (scheduler_.may_read_kernargs(operation.kernargs)) scheduler_.catch_up();
    memory_.write(operation.kernargs.begin, view(packet.getKernargs()));
    contested_.absorb(operation.kernargs);
  }
  replacements_.submitted(operation);
  audit_.submitted(operation);
  scheduler_.add(std::move(operation));
}

void Replayer::release_everything() {
  scheduler_.run_all();
  reference_.before_release_of_all();
  for (const uint64_t queue : engines_.queues()) {
    scheduler_.abandon(queue);
    engines_.destroy_queue(queue);
  }
  scheduler_.abandon(0);
  contested_.forget({0, UINT64_MAX});
  overwrites_.forget({0, UINT64_MAX});
  hostcalls_.forget({0, UINT64_MAX});
  executables_.destroy_all();
  for (const auto& [address, buffer] : context_.state.buffers()) memory_.free(address);
  memory_.free_spare_blocks();
  signals_.destroy_all();
}

Packet Replayer::packet_for(const Operation& operation) {
  Packet packet = replacements_.packet_for(operation);
  if (operation.dispatch && wants_alone(operation))
    packet.release_to_system();  // We are about to look at what it wrote.
  overwrites_.starts(operation);
  audit_.starts(operation, packet);
  return packet;
}

bool Replayer::wants_alone(const Operation& operation) {
  return !context_.request.watch.empty() || overwrites_.is_assumed() || audit_.wants_alone(operation) ||
         replacements_.replaces(operation) || contested_.wants_alone(operation);
}

void Replayer::finished(const Operation& operation) {
  const bool was_replaced = replacements_.replaces(operation);
  replacements_.finished(operation);
  checker_.finished(operation);
  if (was_replaced && !scheduler_.oldest_running()) reference_.after_dispatch(operation);
  audit_.finished(operation);
  overwrites_.finished(operation);
  if (operation.copy && context_.request.check_copies) check_copy(operation);
  contested_.finished(operation);
  if (!context_.request.watch.empty()) look_at_watched(&operation);
  if (!operation.dispatch) return;
  ++context_.result.dispatches;
  if (!context_.request.time_kernels) return;
  KernelTime& time = kernel_times_[*operation.kernel];
  ++time.dispatches;
  time.seconds += engines_.seconds_taken(operation);
}

void Replayer::check_copy(const Operation& operation) {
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

void Replayer::look_at_watched(const Operation* operation) {
  const Range range = context_.request.watch;
  if (!memory_.holds(Range::of(range.begin, 1))) return;
  const Bytes before = std::exchange(watched_, memory_.read(range));
  std::vector<Failure>& findings = context_.result.findings;
  if (before.empty() || before == watched_ || findings.size() == kMaxWatchFindings) return;
  const size_t offset = std::ranges::mismatch(before, watched_).in1 - before.begin();
  const auto shown = [&](ByteView bytes) {
    return fmt::format("{:02x}",
                       fmt::join(bytes.subspan(offset, std::min(bytes.size() - offset, kWatchedBytesShown)), " "));
  };
  const uint64_t event = context_.state.events();
  const std::string message = fmt::format(
      "{} changed {} from {} to {}", operation ? operation->describe() : fmt::format("the host (event {})", event),
      context_.state.describe(range.begin + offset), shown(before), shown(watched_));
  Failure& finding =
      findings.emplace_back(operation ? operation->failure("write", message) : Failure{"write", message});
  finding.address = range.begin + offset;
  if (!operation) finding.event = event;
}

void Replayer::save_ranges() {
  if (context_.request.save_to.empty()) return;
  const File file = File::open(context_.request.save_to, O_WRONLY | O_CREAT);
  uint64_t offset = file.size();
  for (const Range range : context_.request.save_ranges) {
    for_each_piece(range, kMiB, 0, [&](Range piece) {
      file.write_at(offset, memory_.read(piece));
      offset += piece.size();
    });
  }
}

Result Replayer::abandon(FunctionId stuck_in) {
  if (const GpuError* error = context_.runtime.error()) return conclude(scheduler_.stop_for(*error));
  const std::string message =
      fmt::format("{} did not return within {} s", function_of(stuck_in).name, context_.request.timeout);
  context_.lookout.request_description();
  const Operation* running = scheduler_.oldest_running();
  return conclude(Stop{Outcome::hang, running ? running->failure("hang", message) : Failure{"hang", message}});
}

Result Replayer::conclude(std::optional<Stop> stop) {
  overwrites_.conclude();
  audit_.conclude();
  context_.result.mendings = context_.request.mendings;
  context_.result.digest = checker_.digest();
  context_.result.sufficient_tolerances = checker_.sufficient_tolerances();
  context_.result.gpus = context_.machine.working_gpus();
  context_.result.runtime_lacking = stop && stop->runtime_lacking;
  context_.result.dispatches += scheduler_.unreaped_dispatches();
  for (auto& [kernel, time] : kernel_times_) {
    context_.result.kernel_times.push_back({kernel, time.dispatches, time.seconds});
  }
  if (stop && !stop->failure.event) stop->failure.event = context_.state.events();
  const bool stuck_in_recording =
      stop && (!stop->failure.operation || scheduler_.progress().is_unfinished(*stop->failure.operation));
  reference_.finish();
  const bool only_outputs_differ = !checker_.first_divergence() && checker_.first_other_output();
  if (only_outputs_differ) {
    context_.result.replacement->differs_from_reference = true;
    ++context_.result.checks_failed;
  }
  // The recorder misses a store that the kernel overwrites at once.
  const bool may_lack_store = stop && stop->outcome == Outcome::hang && !stuck_in_recording &&
                              scheduler_.waits_for_host() && context_.request.code_object.empty();
  give_verdict(context_,
               {.stop = std::move(stop),
                .divergence = only_outputs_differ ? checker_.first_other_output() : checker_.first_divergence(),
                .timing_mattered = contested_.timing_mattered() || hostcalls_.fell_out_of_step() || may_lack_store,
                .stuck_in_recording = stuck_in_recording,
                .doubt = replacements_.first_left_out() ? replacements_.first_left_out() : checker_.first_undecided(),
                .outputs_uncompared = !reference_.covers_everything()});
  return context_.result;
}

}  // namespace hsarr::replay
