#include "engine/checks/briefing.h"

#include "model/order/work_model.h"
#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

using isa::Transfer;
using AllocationKind = schema::Allocation::Kind;

class Briefer {
 public:
  Briefer(TraceReader& trace, const isa::Checks& checks) : trace_(trace) { request_.checks = checks; }

  Briefing brief() && {
    walk(trace_, state_, [&](Event event) {
      take(event);
      model_.apply(event);
      if (event.isFinished() || event.isCancel() || event.isDestroyQueue()) retire();
    });
    for (const uint64_t operation : unfinished_) end_operation(operation);
    briefing_.has_unfinished_work = !unfinished_.empty();
    if (!unseen_writer_.empty() && request_.checks.contains(isa::Check::uninit)) {
      request_.transfers.clear();
      for (auto& [operation, facts] : request_.dispatches) facts.transfers_before = facts.transfers_by_end = 0;
      briefing_.notes.push_back("VRAM is not searched for unwritten values, since " + unseen_writer_ + ".");
    }
    return std::move(briefing_);
  }

 private:
  struct LiveBuffer {
    size_t number = 0;                   // In the request.
    std::optional<uint64_t> first_user;  // A kernel, or 0 for a copy.
  };
  struct LastUse {
    uint64_t pointer = 0, dispatch = 0;
    size_t buffer = 0;
    bool was_first_user = false, is_reported = false;
  };

  void take(Event event) {
    follow_reads(event);
    const std::optional<LifeEvent> life = life_event_of(event);
    if (life && life->kind == ObjectKind::image) unseen_writer_ = "the runtime writes images itself";
    if ((event.isNote() && event.getNote().getKind() == schema::Note::Kind::UNSEEN) ||
        (event.isSharing() && event.getSharing().getKind() != schema::Sharing::Kind::HOST_FILE))
      unseen_writer_ = "something outside the trace may write it";
    if (event.isAllocate()) allocate(event.getAllocate());
    if (event.isLoadCode()) add({.address = event.getLoadCode().getAddress(), .size = event.getLoadCode().getSize()});
    if (life && life->stage == LifeEvent::Stage::ends) end_lives(*life);
    if (LiveBuffer* buffer = event.isHostcallBuffer() ? live_at(event.getHostcallBuffer()) : nullptr) {
      request_.allocations[buffer->number].kind = isa::Allocation::Kind::runtime;
    }
    if (event.isStart()) take_start(event.getStart());
    if (event.isWrite()) take_write(event.getWrite());
    if (event.isStored()) take_host_store(Range::of(event.getStored().getAddress(), event.getStored().getSize()));
    if (event.isSnapshot()) {
      for (const auto& [address, buffer] : state_.buffers()) write(buffer.range);
    }
    if (is_submission(event)) submit(event);
  }

  void take_start(schema::Start::Reader start) {
    for (const auto agent : start.getAgents()) {
      for (const auto pool : agent.getPools()) {
        if (start.getTellsStores() || agent.getIsa().size() == 0 || !pool.getHostAccess()) continue;
        unseen_writer_ = "this trace is from an older hsarr, which did not note all of the host's stores there";
      }
    }
  }

  // One with no mask may be of whole pages that the host only touched. The `stored` events say more.
  void take_write(schema::Write::Reader write) {
    if (write.getWriter() == schema::Write::Writer::SNAPSHOT || !write.hasMask() || !is_vram(write.getAddress()))
      return;
    const Bytes mask = read_mask(trace_, write);
    uint64_t first = 0, end = write.getData().getSize();
    while (first < end && !mask_has(mask, first)) ++first;
    while (first < end && !mask_has(mask, end - 1)) --end;
    take_host_store(Range::of(write.getAddress() + first, end - first));
  }

  void take_host_store(Range range) {
    if (LiveBuffer* buffer = live_at(range.begin); buffer && !buffer->first_user) buffer->first_user = 0;
    write(range);
  }

  // Checks of VRAM are what the host read through the BAR, unless they are the recorder's own, just before a free.
  void follow_reads(Event event) {
    if (event.isCheck()) {
      const auto check = event.getCheck();
      if (check.getCheckpoint() || check.getEarly() || !is_vram(check.getAddress()) ||
          !request_.checks.contains(isa::Check::uninit))
        return;
      reads_.push_back(
          {Transfer::Kind::looked_at, {check.getAddress(), check.getExpected().getSize()}, 0, check.getOperation()});
      return;
    }
    if (!event.isFree()) std::ranges::copy(reads_, std::back_inserter(request_.transfers));
    reads_.clear();
  }

  void allocate(schema::Allocation::Reader allocation) {
    const AllocationKind kind = allocation.getKind();
    const bool is_vram =
        kind == AllocationKind::DEVICE || kind == AllocationKind::SHARED || kind == AllocationKind::MAPPED;
    add({.address = allocation.getAddress(),
         .size = allocation.getSize(),
         .kind = is_vram ? isa::Allocation::Kind::vram : isa::Allocation::Kind::host,
         .is_piece =
             kind == AllocationKind::MAPPED || kind == AllocationKind::MANAGED || kind == AllocationKind::LOCKED});
    transfer(kind == AllocationKind::DEVICE ? Transfer::Kind::fresh : Transfer::Kind::write,
             Range::of(allocation.getAddress(), allocation.getSize()));
  }

  void add(isa::Allocation allocation) {
    allocation.size = Range::of(allocation.address, allocation.size).size();
    if (allocation.size == 0) return;
    allocation.first = next_operation_;
    allocation.first_overlapping = unfinished_.empty() ? next_operation_ : *unfinished_.begin();
    live_[allocation.address] = {request_.allocations.size()};
    request_.allocations.push_back(allocation);
  }

  void end_lives(LifeEvent life) {
    const auto end = [&](uint64_t address) {
      const auto buffer = live_.extract(address);
      if (!buffer) return;
      request_.allocations[buffer.mapped().number].end = next_operation_;
      freeing_events_[buffer.mapped().number] = state_.events();
      write(state_.buffer_at(address) ? state_.buffer_at(address)->range : Range());
    };
    if (life.kind == ObjectKind::buffer) return end(life.handle);
    if (life.kind != ObjectKind::runtime && life.kind != ObjectKind::executable) return;
    for (const auto& [address, buffer] : state_.buffers()) {
      if (life.kind == ObjectKind::runtime || buffer.executable == life.handle) end(address);
    }
  }

  LiveBuffer* live_at(uint64_t address) {
    const Buffer* buffer = state_.buffer_at(address);
    const auto found = buffer ? live_.find(buffer->range.begin) : live_.end();
    return found == live_.end() ? nullptr : &found->second;
  }

  bool is_vram(uint64_t address) {
    const LiveBuffer* buffer = live_at(address);
    return buffer && request_.allocations[buffer->number].kind == isa::Allocation::Kind::vram;
  }

  void transfer(Transfer::Kind kind, Range bytes) {
    if (request_.checks.contains(isa::Check::uninit)) request_.transfers.push_back({kind, {bytes.begin, bytes.size()}});
  }

  void write(Range bytes) {
    if (is_vram(bytes.begin)) transfer(Transfer::Kind::write, bytes);
  }

  void submit(Event event) {
    const uint64_t operation = operation_of(event);
    next_operation_ = std::max(next_operation_, operation + 1);
    unfinished_.insert(operation);
    if (event.isCopy() && !cancelled_.contains(operation)) submit_copy(event.getCopy());
    if (state_.is_dispatch(event)) submit_dispatch(event.getPacket());
  }

  void submit_copy(schema::Copy::Reader copy) {
    if (copy.getKind() == schema::Copy::Kind::PREFETCH) return;
    if (is_indirect(copy)) unseen_writer_ = "a copy finds its ends only as it starts";
    if (LiveBuffer* buffer = live_at(copy.getDestination().getAddress()); buffer && !buffer->first_user)
      buffer->first_user = 0;
    if (!request_.checks.contains(isa::Check::uninit)) return;
    const bool to_vram = is_vram(copy.getDestination().getAddress());
    const bool is_plain = copy.getKind() != schema::Copy::Kind::FILL && copy.getKind() != schema::Copy::Kind::SWAP;
    const bool from_vram = is_plain && is_vram(copy.getSource().getAddress());
    const std::vector<Range> to = rows_of(copy, copy.getDestination()), from = rows_of(copy, copy.getSource());
    std::vector<Transfer>& transfers = waiting_copies_[copy.getOperation()];
    const auto add_row = [&](Transfer::Kind kind, Range row, uint64_t source = 0) {
      transfers.push_back({kind, {row.begin, row.size()}, source, copy.getOperation()});
    };
    for (size_t row = 0; to_vram && row < to.size(); ++row) {
      from_vram&& from.size() == to.size() ? add_row(Transfer::Kind::copy, to[row], from[row].begin)
                                           : add_row(Transfer::Kind::write, to[row]);
    }
    for (const Range row : from) {
      if (from_vram && !to_vram) add_row(Transfer::Kind::read_back, row);
      if (copy.getKind() == schema::Copy::Kind::SWAP) add_row(Transfer::Kind::write, row);
    }
  }

  void submit_dispatch(schema::Packet::Reader recorded) {
    const auto packet = packet_of(recorded).dispatch();
    if (packet.grid_size_x == 0 || packet.grid_size_y == 0 || packet.grid_size_z == 0) return;
    write(Range::of(packet_of(recorded).kernarg_address(), recorded.getKernargs().size()));
    const Kernel* kernel = state_.kernel_at(packet.kernel_object);
    const bool only_copies = kernel && kernel->symbol.starts_with("__amd_rocclr_");
    if (!only_copies && !request_.lists_all_dispatches()) return;
    request_.dispatches[recorded.getOperation()] = {recorded.getKernargs().size(), request_.transfers.size(), 0,
                                                    only_copies, kernel && kernel->hand_written};
    if (!request_.checks.contains(isa::Check::bounds)) return;
    for_each_word(view(recorded.getKernargs()), sizeof(uint64_t), [&](uint64_t word, size_t offset) {
      LiveBuffer* buffer = live_at(word);
      if (!buffer) return;
      if (!buffer->first_user) buffer->first_user = only_copies ? 0 : packet.kernel_object;
      if (!only_copies)
        note_use(recorded.getOperation(), last_uses_[{packet.kernel_object, offset}], word, *buffer,
                 buffer->first_user == packet.kernel_object);
    });
  }

  void note_use(uint64_t operation, LastUse& last, uint64_t pointer, const LiveBuffer& buffer, bool is_first_user) {
    const bool is_stale =
        last.pointer == pointer && last.buffer != buffer.number && last.was_first_user && !is_first_user;
    if (is_stale && !last.is_reported && freeing_events_.contains(last.buffer)) {
      const isa::Allocation& allocation = request_.allocations[buffer.number];
      briefing_.stale_pointers.push_back({operation, pointer, last.dispatch, freeing_events_[last.buffer]});
      request_.questions.emplace(operation, isa::Question{{pointer, allocation.address + allocation.size - pointer},
                                                          isa::Question::Wanted::first_write});
    }
    last = {pointer, state_.dispatches(), buffer.number, is_first_user, last.is_reported || is_stale};
  }

  // The model starts operations in an order in which they could have run.
  void start(const WorkModel::Node& operation) {
    if (const auto copy = waiting_copies_.extract(operation.number))
      std::ranges::copy(copy.mapped(), std::back_inserter(request_.transfers));
    if (const auto facts = request_.dispatches.find(operation.number); facts != request_.dispatches.end()) {
      facts->second.transfers_before = request_.transfers.size();
    }
  }

  void retire() {
    for (const uint64_t operation : model_.progress().just_finished()) {
      if (unfinished_.erase(operation) != 0) end_operation(operation);
    }
    while (!unfinished_.empty() && !model_.progress().is_unfinished(*unfinished_.begin())) {
      end_operation(unfinished_.extract(unfinished_.begin()).value());
    }
  }

  void end_operation(uint64_t operation) {
    if (const auto facts = request_.dispatches.find(operation); facts != request_.dispatches.end()) {
      facts->second.transfers_by_end = request_.transfers.size();
    }
  }

  TraceReader& trace_;
  TraceState state_{trace_};
  WorkModel model_{Evidence::all, [this](const WorkModel::Node& operation) { start(operation); }};
  const std::unordered_set<uint64_t> cancelled_ = cancelled_operations(trace_);
  Briefing briefing_;
  isa::CheckRequest& request_ = briefing_.request;

  uint64_t next_operation_ = 1;
  std::set<uint64_t> unfinished_;
  std::map<uint64_t, LiveBuffer> live_;                       // By address.
  std::map<size_t, uint64_t> freeing_events_;                 // By the buffer's number.
  std::map<uint64_t, std::vector<Transfer>> waiting_copies_;  // By operation.
  std::map<std::pair<uint64_t, size_t>, LastUse> last_uses_;  // By kernel, and offset in its kernargs.
  std::vector<Transfer> reads_;                               // Those of the latest checks.
  std::string unseen_writer_;
};

}  // namespace

Briefing brief(TraceReader& trace, const isa::Checks& checks) { return Briefer(trace, checks).brief(); }

}  // namespace hsarr::engine
