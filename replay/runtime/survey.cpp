#include "replay/runtime/survey.h"

#include <fmt/core.h>

#include <csignal>

#include "base/text.h"
#include "hsa/agents.h"
#include "model/submission.h"
#include "replay/runtime/malformed.h"

namespace hsarr::replay {
namespace {

constexpr Range kUserSpace{64 * kKiB, (uint64_t{1} << 47) - kPageSize};
constexpr uint64_t kMaxAllocation = uint64_t{16} << 40;
constexpr size_t kMaxDependencies = 1024;
constexpr size_t kMaxRemarks = 16;
constexpr size_t kMostRuns = 32;

Error unknown(std::string_view what) {
  return Error(
      fmt::format("the trace has a kind of {} that this hsarr does not know; upgrade hsarr, or record it again", what));
}

// Of a write or a check.
Range block_at(uint64_t address, schema::Blob::Reader blob) {
  if (blob.getSize() > kBlockSize) throw malformed("has a write or a check of more than 64 KiB");
  const Range range = Range::of(address, blob.getSize());
  if (!kUserSpace.contains(range)) throw malformed("has a write or a check at the impossible address {:#x}", address);
  return range;
}

void vet(schema::Copy::Reader copy) {
  if (copy.getKind() > schema::Copy::Kind::SWAP) throw unknown("copy");
  if (copy.getDependencies().size() > kMaxDependencies) throw malformed("has a copy with more than 1024 dependencies");
  const size_t rows = rows_of(copy, copy.getDestination()).size();  // Refuses too many.
  if (rows != 1 && copy.getKind() != schema::Copy::Kind::RECTANGLE) throw malformed("has a plain copy with rows");
  if (is_indirect(copy) && copy.getKind() != schema::Copy::Kind::ASYNC) throw unknown("indirect copy");
}

}  // namespace

std::optional<RefusedAllocation> refused_allocation(Event event) {
  const Function* function = function_of(event);
  if (!function || function->action != Action::allocate || event.getCall().getResult() == 0) return std::nullopt;
  const Arguments arguments = arguments_of(event.getCall());
  return RefusedAllocation{arguments[*function->position_of("region")], arguments[*function->position_of("size")]};
}

Survey::Survey(TraceReader& trace) {
  for (const Event event : trace.events()) take(event);
}

void Survey::need(uint64_t address, uint64_t size) {
  if (size == 0) return;
  const Range range = Range::of(address, size);
  if (!kUserSpace.contains(range) || size > kMaxAllocation) throw malformed("places {} bytes at {:#x}", size, address);
  // With a margin, so that an access just outside a buffer does not land in the replayer's own memory.
  addresses.add(Range{range.begin - kPageSize, range.end + kPageSize}.widened(kVramBlock) & kUserSpace);
}

// A peer's buffer comes with the whole block that it lies in, which may begin anywhere.
void Survey::need_block_around(schema::Allocation::Reader shared) {
  const Range range = Range::of(shared.getAddress(), shared.getSize());
  if (range.empty()) return;
  addresses.add(Range{range.begin - std::min(range.begin, kVramBlock), range.end + kVramBlock}.widened(kPageSize) &
                kUserSpace);
}

void Survey::follow_work(Event event) {
  if (progress_.apply(event)) {
    just_finished_ = {};
    for (const uint64_t operation : progress_.just_finished()) just_finished_.add(Range::of(operation, 1));
    for (const Range run : just_finished_.within()) unfinished_.remove(run);
  } else if (is_submission(event)) {
    const uint64_t operation = operation_of(event);
    if (progress_.is_unfinished(operation)) unfinished_.add(Range::of(operation, 1));
  }
}

// Plans looks at `memory` that tell the changes of these operations from those of others: one before and one after each
// run of consecutive numbers. Old runs beyond kMostRuns are merged, which only makes more operations suspects.
void Survey::tell_apart(const RangeSet& operations, Range memory) {
  const std::vector<Range> runs = operations.within();
  for (size_t i = 0; i < runs.size(); ++i) {
    if (i == 0 || i + kMostRuns > runs.size()) looks[runs[i].begin - 1].add(memory);
    if (i + kMostRuns >= runs.size()) looks[runs[i].end - 1].add(memory);
  }
}

void Survey::contest(Range range) {
  contested.add(range);
  tell_apart(unfinished_, range);
}

void Survey::take(Event event) {
  using E = schema::Event;
  ++events;
  follow_work(event);
  rank.apply(event, progress_);
  dispatches += event.isPacket() && packet_of(event.getPacket()).kind() == Packet::Kind::dispatch;
  end_time = std::max(end_time, event.getTime());
  switch (event.which()) {
    case E::PROCESS:
      for (const auto entry : event.getProcess().getEnvironment()) {
        const std::string_view text = view(entry);
        const size_t equals = text.find('=');
        if (equals != text.npos) environment[std::string(text.substr(0, equals))] = text.substr(equals + 1);
      }
      break;
    case E::START:
      for (const auto agent : event.getStart().getAgents()) {
        for (const auto pool : agent.getPools()) agent_by_pool_[pool.getHandle()] = agent.getHandle();
        has_xnack |= view(agent.getIsa()).find("xnack+") != std::string_view::npos;
      }
      // The recorded code needs the mode that the GPU had, which may be the driver's default or not what was asked for.
      if (has_xnack || environment.contains("HSA_XNACK")) environment["HSA_XNACK"] = has_xnack ? "1" : "0";
      break;
    case E::ALLOCATE:
      if (event.getAllocate().getKind() > schema::Allocation::Kind::MAPPED) throw unknown("memory");
      need(event.getAllocate().getAddress(), event.getAllocate().getSize());
      if (event.getAllocate().getKind() == schema::Allocation::Kind::SHARED) need_block_around(event.getAllocate());
      working_agents.insert(agent_by_pool_[event.getAllocate().getPool()]);
      allocation_sizes.insert(event.getAllocate().getSize());
      break;
    case E::WAIT:
      for (const auto condition : event.getWait()) awaited_signals.insert(condition.getSignal());
      break;
    case E::LOAD_CODE:
      need(event.getLoadCode().getAddress(), event.getLoadCode().getSize());
      working_agents.insert(event.getLoadCode().getAgent());
      break;
    case E::CREATE_QUEUE:
      if (event.getCreateQueue().getHandle() == 0) throw malformed("creates a queue with a null handle");
      working_agents.insert(event.getCreateQueue().getAgent());
      break;
    case E::WRITE: {
      const Range range = block_at(event.getWrite().getAddress(), event.getWrite().getData());
      if (!has_unknown_writer(event.getWrite())) break;
      contest(range.widened(kPageSize));
      tell_apart(just_finished_, range.widened(kPageSize));
      break;
    }
    case E::CHECK: {
      const Range range = block_at(event.getCheck().getAddress(), event.getCheck().getExpected());
      if (event.getCheck().getEarly()) contest(range.widened(kPageSize));
      break;
    }
    case E::COPY:
      vet(event.getCopy());
      break;
    case E::SNAPSHOT:
      starts_late = true;
      break;
    case E::CANCEL:
      cancelled.insert(event.getCancel());
      break;
    case E::FAILURE:
      if (const auto recorded = event.getFailure(); !failure) {
        failure = {recorded.getKind(), recorded.getAddress(), recorded.getCode()};
      }
      break;
    case E::NOTE:
      if (event.getNote().getKind() != schema::Note::Kind::REMARK) {
        unseen = printable(view(event.getNote().getText()));
      } else if (remarks.size() < kMaxRemarks) {
        remarks.push_back(printable(view(event.getNote().getText())));
      }
      break;
    case E::END:
      ending = event.getEnd().getHow();
      ending_code = event.getEnd().getCode();
      break;
    default:
      if (const auto refused = refused_allocation(event)) allocation_sizes.insert(refused->size);
      if (const Function* function = function_of(event); function && reserves_addresses(*function)) {
        const auto call = event.getCall();
        if (call.getResult() == 0) need(value_at<uint64_t>(data_of(call, 0)), arguments_of(call)[1]);
      }
  }
}

bool Survey::crashed_on_host() const {
  constexpr uint32_t kCrashes[] = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  return !failure && ending == schema::End::How::SIGNALLED && std::ranges::count(kCrashes, ending_code) != 0;
}

bool Survey::was_interrupted() const { return !failure && ending != schema::End::How::EXITED && !crashed_on_host(); }

}  // namespace hsarr::replay
