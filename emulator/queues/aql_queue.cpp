#include "emulator/queues/aql_queue.h"

#include <hsa/amd_hsa_signal.h>

#include <cstddef>

#include "emulator/queues/kernel_symbol.h"
#include "emulator/queues/receipts.h"

namespace hsarr::emulator {
namespace {

constexpr uint64_t kSilentDoorbell = ~uint64_t{0};
constexpr uint64_t kStreamLength = 64;

// What the queue asks of the runtime through queue_inactive_signal.
constexpr int64_t kNeedScratchWave64 = 1;
constexpr int64_t kNeedScratchWave32 = 0x400;
constexpr int64_t kReclaimScratch = 0x200;

constexpr uint64_t kCodePropertiesField = 56;  // In the kernel descriptor.
constexpr uint16_t kWave32Property = 1 << 10;

// ROCr's structures have volatile members, which std::atomic_ref does not take.
template <typename T>
T load_acquire(const volatile T& word) {
  return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

template <typename T>
void store_release(volatile T& word, std::type_identity_t<T> value) {
  __atomic_store_n(&word, value, __ATOMIC_RELEASE);
}

// The driver's kfd_dbg_trap_exception_code for each error.
unsigned exception_code(QueueError error) {
  switch (error) {
    case QueueError::trap:
      return 2;
    case QueueError::illegal_instruction:
      return 4;
    case QueueError::aperture:
      return 6;
    case QueueError::dimensions:
      return 16;
    case QueueError::group_segment:
      return 17;
    case QueueError::code:
      return 18;
    case QueueError::packet_format:
      return 20;
    case QueueError::workgroup_size:
      return 21;
    case QueueError::vendor_packet:
      break;
  }
  return 23;
}

std::pair<StopRecord::Kind, QueueError> classify(isa::Stop::Kind kind) {
  switch (kind) {
    case isa::Stop::Kind::memory_fault:
      return {StopRecord::Kind::memory_fault, QueueError::aperture};
    case isa::Stop::Kind::trap:
      return {StopRecord::Kind::trap, QueueError::trap};
    case isa::Stop::Kind::illegal_instruction:
      return {StopRecord::Kind::illegal_instruction, QueueError::illegal_instruction};
    case isa::Stop::Kind::out_of_host_memory:
      return {StopRecord::Kind::out_of_host_memory, QueueError::group_segment};  // "Invalid allocation".
    case isa::Stop::Kind::unimplemented_instruction:
      break;
  }
  return {StopRecord::Kind::unimplemented_instruction, QueueError::illegal_instruction};
}

}  // namespace

AqlQueue::AqlQueue(Gpu& gpu, const Ring& ring, std::optional<ExceptionChannel> exceptions)
    : Queue(gpu, ring),
      descriptor_address_(ring.read_index_address - offsetof(amd_queue_t, read_dispatch_id)),
      descriptor_(gpu.memory.at<amd_queue_t>(descriptor_address_)),
      exceptions_(exceptions) {
  *ring.doorbell = kSilentDoorbell;
}

bool AqlQueue::is_streaming() const { return unsignalled_ >= kStreamLength; }

Queue::Step AqlQueue::advance() {
  if (dispatch_) return run_dispatch();
  if (!runtime_has_answered() || (!packet_ && !fetch())) return Step::idle;
  switch (packet_->type()) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
      return start_dispatch();
    case HSA_PACKET_TYPE_BARRIER_AND:
    case HSA_PACKET_TYPE_BARRIER_OR:
      if (!barrier_is_open()) return Step::idle;
      break;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
      if (!vendor_packet_is_done()) return Step::idle;
      break;
    default:
      throw MalformedPacket{QueueError::packet_format, "header", packet_->header};
  }
  retire();
  return Step::advanced;
}

// Hardware sees every store to a doorbell, but polling sees only the last, and producers may ring out of order. With
// legacy doorbells ROCr itself keeps the highest index rung, so nothing is lost. With 64-bit ones, a ring has to
// release all that has been written.
uint64_t AqlQueue::rung_index() {
  if (gpu_.settings.current_driver != true) {
    return load_acquire(descriptor_.max_legacy_doorbell_dispatch_id_plus_1);
  }
  if (load_acquire(*ring_.doorbell) == kSilentDoorbell) return rung_index_;
  __atomic_exchange_n(ring_.doorbell, kSilentDoorbell, __ATOMIC_ACQ_REL);
  return load_acquire(descriptor_.write_dispatch_id);
}

bool AqlQueue::fetch() {
  if (read_index_ >= rung_index_) rung_index_ = rung_index();
  if (read_index_ >= rung_index_) return false;
  const auto& slot = gpu_.memory.at<const Packet>(slot_address());
  if ((load_acquire(slot.header) & 0xff) == HSA_PACKET_TYPE_INVALID) return false;
  packet_ = slot;
  started_ = timestamp();
  dependencies_met_.reset();
  return true;
}

void AqlQueue::retire() {
  if (receipt_) report_receipt(gpu_, *std::exchange(receipt_, std::nullopt));
  store_release(gpu_.memory.at<Packet>(slot_address()).header, HSA_PACKET_TYPE_INVALID);
  store_release(descriptor_.read_dispatch_id, ++read_index_);
  unsignalled_ = packet_->completion_signal != 0 ? 0 : unsignalled_ + 1;
  if (packet_->completion_signal != 0) complete(packet_->completion_signal);
  packet_.reset();
  has_moved_ = true;
}

// A dependency counts once it has been seen at zero. A null one opens an AND, but never an OR.
bool AqlQueue::barrier_is_open() {
  const bool needs_all = packet_->type() == HSA_PACKET_TYPE_BARRIER_AND;
  const auto barrier = packet_->as<hsa_barrier_and_packet_t>();
  for (size_t i = 0; i < dependencies_met_.size(); ++i) {
    const uint64_t signal = barrier.dep_signal[i].handle;
    if (!dependencies_met_[i]) dependencies_met_[i] = signal == 0 ? needs_all : signal_value(signal) == 0;
  }
  return needs_all ? dependencies_met_.all() : dependencies_met_.any();
}

bool AqlQueue::vendor_packet_is_done() {
  if (packet_->vendor_format == kBarrierValueFormat) {
    const auto barrier = packet_->as<BarrierValuePacket>();
    return barrier.signal == 0 || condition_holds(barrier, signal_value(barrier.signal));
  }
  if (packet_->vendor_format != kPm4Format) {
    throw MalformedPacket{QueueError::vendor_packet, "vendor format", packet_->vendor_format};
  }
  check_pm4(packet_->as<Pm4Packet>(), gpu_.memory);
  return true;
}

Queue::Step AqlQueue::start_dispatch() {
  const auto packet = packet_->as<hsa_kernel_dispatch_packet_t>();
  check_dispatch(packet);
  if (gpu_.settings.probes) receipt_ = open_receipt(gpu_, packet);
  if (packet.grid_size_x == 0 || packet.grid_size_y == 0 || packet.grid_size_z == 0) {
    retire();
    return Step::advanced;
  }
  if (!acquire_scratch(packet)) return Step::advanced;

  const Settings& settings = gpu_.settings;
  isa::Launch launch{
      .gpu = gpu_.target.processor,
      .kernel_object = packet.kernel_object,
      .kernarg_address = reinterpret_cast<uint64_t>(packet.kernarg_address),
      .grid = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
      .workgroup = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
      .group_segment_size = packet.group_segment_size,
      .private_segment_size = packet.private_segment_size,
      .packet_address = slot_address(),
      .queue_address = descriptor_address_,
      .dispatch_id = read_index_,
      .doorbell_id = ring_.doorbell_id,
      .interrupt = [this](uint32_t) { gpu_.interrupts.check_mailboxes(std::nullopt); },
      .wave_sync = &wave_sync_,
      .threads = settings.threads,
      .chaos = settings.chaos,
      .looks_for_rest = settings.monitor >= 0,
  };
  accesses_.reset();
  if (settings.report_accesses && correlation() >= settings.first_reported)
    launch.observations.push_back(accesses_.emplace().observation());
  started_at_ = timestamp();
  shared_accesses_.reset();
  if (!settings.shared.empty() && correlation() != 0) shared_accesses_.emplace(settings.shared).observe(launch);
  if (shared_accesses_ && settings.polling_dispatch == correlation()) shared_accesses_->watch_polls(launch);
  gpu_.checker.start(correlation(), launch, gpu_.memory);
  const isa::AddressSpace* memory = &gpu_.memory;
  if (settings.only_faulting_page) memory = &forgiving_memory_;
  if (settings.tapes && correlation() != 0) {
    taping_ = std::make_unique<isa::Taping>(gpu_.deck, correlation(), launch, *memory);
    memory = taping_.get();
  }
  dispatch_.emplace(launch, *memory);
  return run_dispatch();
}

Queue::Step AqlQueue::run_dispatch() {
  if (taping_) taping_->resume();
  const isa::Dispatch::State state = dispatch_->run();
  taping_ ? taping_->pause(dispatch_->rest().has_value()) : gpu_.deck.note_change();
  if (state == isa::Dispatch::State::running || state == isa::Dispatch::State::waiting) {
    has_moved_ |= dispatch_->take_stores();
    if (dispatch_->rest()) gpu_.checker.let_wait(correlation());
    return state == isa::Dispatch::State::running ? Step::advanced : Step::idle;
  }
  if (state != isa::Dispatch::State::stopped || dispatch_->stop().kind != isa::Stop::Kind::out_of_host_memory) {
    report_findings(state);
  }
  if (state == isa::Dispatch::State::stopped) {
    stop_dispatch(dispatch_->stop());
    return Step::advanced;
  }
  dispatch_.reset();
  taping_.reset();
  if (load_acquire(descriptor_.queue_properties) & AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE) ask_runtime(kReclaimScratch);
  retire();
  return Step::advanced;
}

bool AqlQueue::is_held(Hold hold) const {
  return dispatch_ && dispatch_->rest() && hold >= (dispatch_->rest()->is_stuck ? Hold::all : Hold::polling);
}

// Any other packet that is in hand after an idle step is a closed barrier.
std::optional<isa::Rest> AqlQueue::rest() const {
  if (dispatch_) return dispatch_->rest();
  return packet_ ? std::optional(isa::Rest{.is_stuck = true}) : std::nullopt;
}

void AqlQueue::look_again(bool insist) {
  if (dispatch_) dispatch_->look_again(insist);
}

void AqlQueue::describe() const {
  if (!dispatch_) return;
  if (taping_) taping_->finish();
  report_flaws(gpu_.checker.take_flaws(correlation()));
  report_shared_accesses();
  ProgressRecord progress{work(), dispatch_->waves(), dispatch_->rest().has_value()};
  for (const auto& [workgroup, polls] :
       shared_accesses_ ? shared_accesses_->polls : decltype(shared_accesses_->polls)())
    std::ranges::copy(polls, std::back_inserter(progress.polls));
  gpu_.reporter.report(progress);
}

void AqlQueue::report_shared_accesses() const {
  if (!shared_accesses_ || shared_accesses_->accesses.empty()) return;
  gpu_.reporter.report(
      SharingRecord{work(), std::exchange(shared_accesses_->accesses, {}), shared_accesses_->operations});
}

void AqlQueue::report_findings(isa::Dispatch::State state) {
  if (taping_) taping_->finish();
  if (accesses_) {
    const auto packet = packet_->as<hsa_kernel_dispatch_packet_t>();
    gpu_.reporter.report(AccessRecord{
        {gpu_.index, packet.reserved2, packet.kernel_object}, accesses_->accesses(), {started_at_, timestamp()}});
  }
  report_shared_accesses();
  // What a dispatch that has stopped would have written is not missing from its results.
  const bool has_stopped = state == isa::Dispatch::State::stopped;
  report_flaws(has_stopped ? gpu_.checker.take_flaws(correlation()) : gpu_.checker.end(correlation()));
}

void AqlQueue::report_flaws(std::vector<isa::Flaw> flaws) const {
  const auto work_of = [&](const isa::Party& party) {
    return with_kernel_symbol({gpu_.index, party.correlation, party.kernel_object}, gpu_.memory);
  };
  for (isa::Flaw& flaw : flaws) {
    const Work own = work_of(flaw.party), other = flaw.other ? work_of(*flaw.other) : Work();
    gpu_.reporter.report(FlawRecord{std::move(flaw), own, other});
  }
}

void AqlQueue::stop_dispatch(const isa::Stop& stop) {
  const auto [kind, error] = classify(stop.kind);
  const auto place = kind == StopRecord::Kind::out_of_host_memory ? std::nullopt : std::optional(stop.place);
  Queue::stop({.kind = kind,
               .place = place,
               .address = stop.address,
               .is_write = stop.is_write,
               .trap_id = stop.trap_id,
               .operands = stop.operands},
              error);
}

Work AqlQueue::work() const {
  if (!packet_ || packet_->type() != HSA_PACKET_TYPE_KERNEL_DISPATCH) return Queue::work();
  const auto packet = packet_->as<hsa_kernel_dispatch_packet_t>();
  return with_kernel_symbol({gpu_.index, packet.reserved2, packet.kernel_object}, gpu_.memory);
}

// Waves keep their private memory elsewhere. The runtime is asked all the same, because its allocation can fail, and
// takes VRAM from the program.
bool AqlQueue::acquire_scratch(const hsa_kernel_dispatch_packet_t& packet) {
  if (packet.private_segment_size == 0) return true;
  const bool wave32 = gpu_.target.is_rdna() &&
                      (gpu_.memory.read<uint16_t>(packet.kernel_object + kCodePropertiesField) & kWave32Property);
  const uint64_t granule = gpu_.target.scratch_granule();
  const uint64_t bytes_per_wave = (load_acquire(descriptor_.compute_tmpring_size) >> 12) * granule;
  if (uint64_t{packet.private_segment_size} * (wave32 ? 32 : 64) <= bytes_per_wave) return true;
  ask_runtime(wave32 ? kNeedScratchWave32 : kNeedScratchWave64);
  return false;
}

void AqlQueue::ask_runtime(int64_t request) {
  auto& signal = gpu_.memory.at<amd_signal_t>(descriptor_.queue_inactive_signal.handle);
  open_request_ = request;
  store_release(signal.value, request);
  if (signal.event_mailbox_ptr != 0) gpu_.interrupts.signal_event(signal.event_id);
}

bool AqlQueue::runtime_has_answered() {
  if (!open_request_) return true;
  if (signal_value(descriptor_.queue_inactive_signal.handle) != 0) return false;
  if (open_request_ == kReclaimScratch &&
      (load_acquire(descriptor_.queue_properties) & AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE)) {
    return false;
  }
  open_request_.reset();
  return true;
}

void AqlQueue::raise(QueueError error) {
  if (!exceptions_) return ask_runtime(static_cast<uint32_t>(error));
  store_release(gpu_.memory.at<uint64_t>(exceptions_->payload_address), uint64_t{1} << (exception_code(error) - 1));
  gpu_.interrupts.signal_event(exceptions_->event_id);
}

int64_t AqlQueue::signal_value(uint64_t signal) const {
  return load_acquire(gpu_.memory.at<const int64_t>(signal + offsetof(amd_signal_t, value)));
}

void AqlQueue::complete(uint64_t signal) {
  auto& target = gpu_.memory.at<amd_signal_t>(signal);
  if (descriptor_.queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING) {
    target.start_ts = started_;
    target.end_ts = timestamp();
  }
  // A waiter may destroy the signal the moment that its value changes.
  const bool has_event = target.event_mailbox_ptr != 0;
  const uint32_t event_id = target.event_id;
  __atomic_fetch_sub(&target.value, 1, __ATOMIC_ACQ_REL);
  if (has_event) gpu_.interrupts.signal_event(event_id);
}

}  // namespace hsarr::emulator
