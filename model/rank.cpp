#include "model/rank.h"

#include "base/text.h"
#include "model/submission.h"

namespace hsarr {
namespace {

// A trace is untrusted, and sums of these must not wrap.
constexpr uint64_t kLatestTime = uint64_t{1} << 60;
constexpr uint64_t kLargestOffset = uint64_t{1} << 47;

}  // namespace

Rank::Rank(TraceReader& trace) : trace(trace.path()) {
  Progress progress;
  for (const Event event : trace.events()) {
    progress.apply(event);
    apply(event, progress);
  }
}

void Rank::apply(Event event, const Progress& with_event) {
  using E = schema::Event;
  follow_work(event, !shares.empty() && with_event.has_unfinished());
  switch (event.which()) {
    case E::PROCESS:
      take_process(event.getProcess());
      break;
    case E::START:
      for (const auto agent : event.getStart().getAgents()) locations_[agent.getHandle()] = agent.getLocation();
      break;
    case E::CREATE_QUEUE:
      if (const uint64_t agent = event.getCreateQueue().getAgent()) gpus[agent] = locations_[agent];
      break;
    case E::ALLOCATE:
      take_allocation(event);
      break;
    case E::FREE:
      release(event.getFree());
      break;
    case E::STOP:
      while (!buffers_.empty()) release(buffers_.begin()->first);
      break;
    case E::SHARING:
      take_sharing(event.getSharing());
      break;
    case E::END:
      ending = event.getEnd().getHow();
      ending_code = event.getEnd().getCode();
      for (const uint32_t peer : event.getEnd().getPeers()) peers.push_back(peer);
      break;
    case E::NONE:
      take_call(event);
      break;
    default:
      starts_late |= event.isSnapshot();
      has_fault |= event.isFailure();
      is_idle &= !is_submission(event);
  }
  ++events_;
}

void Rank::follow_work(Event event, bool has_work) {
  const uint64_t earlier = std::exchange(end_time, std::clamp(event.getTime(), end_time, kLatestTime));
  const bool had_work = std::exchange(has_work_, has_work);
  const bool continues_look = is_looking_ && (event.isWrite() || event.isCheck() || event.isFinished());
  is_looking_ = !has_work && (had_work || continues_look);
  if (had_work || has_work) in_flight.add({had_work ? earlier : end_time, end_time + has_work});
  if (had_work || has_work || is_looking_) busy.add({had_work || continues_look ? earlier : end_time, end_time + 1});
}

void Rank::take_process(schema::Process::Reader process) {
  run = printable(view(process.getRun()));
  host = printable(view(process.getHost()));
  pid = process.getPid();
  boot = process.getBoot();
  clock = std::min(process.getClock(), kLatestTime);
  wall_clock = std::min(process.getWallClock(), kLatestTime);
  job = process.getJob();
  if (process.getRank() >= 0) launchers_number = process.getRank();
  launched = process.getRanks();
}

void Rank::take_call(Event event) {
  const Function* function = function_of(event);
  if (function && function->id == FunctionId::hsa_amd_vmem_handle_release)
    shared_handles_.erase(arguments_of(event.getCall())[0]);
}

void Rank::take_allocation(Event event) {
  const auto allocation = event.getAllocate();
  const Range range = Range::of(allocation.getAddress(), allocation.getSize());
  const bool is_locked = allocation.getKind() == schema::Allocation::Kind::LOCKED;
  release(range.begin);
  Made& made = buffers_[range.begin] = {range, events_, allocation.getKind(),
                                        is_locked ? allocation.getHostAddress() : range.begin};
  const Function* function = function_of(event);
  if (!function || function->id != FunctionId::hsa_amd_vmem_map) return;
  const Arguments arguments = arguments_of(event.getCall());
  made.handle = arguments[*function->position_of("memory_handle")];
  made.offset = arguments[*function->position_of("in_offset")];
  if (const auto found = shared_handles_.find(made.handle); found != shared_handles_.end())
    add_mapping(found->second, made);
}

void Rank::take_sharing(schema::Sharing::Reader sharing) {
  Share share{sharing.getKind(),          sharing.getOffers(),
              sharing.getObject() ^ boot, Range::of(sharing.getLocal(), sharing.getSize()),
              sharing.getOffset(),        events_,
              {events_, UINT64_MAX}};
  is_idle = false;
  if (share.kind == Share::Kind::SIGNAL || share.kind == Share::Kind::VMEM) {
    share.local.end = share.local.begin;
    shares.push_back(share);
  } else if (Made* made = find_containing(buffers_, share.local.begin)) {
    add_share(share, *made);
  }
  if (share.kind != Share::Kind::VMEM || !shared_handles_.emplace(share.local.begin, share).second) return;
  for (auto& [address, made] : buffers_) {
    if (made.handle == share.local.begin) add_mapping(share, made);
  }
}

void Rank::add_mapping(Share of_handle, Made& made) {
  of_handle.local = made.range;
  of_handle.offset = made.offset;
  add_share(of_handle, made);
}

void Rank::add_share(Share share, Made& made) {
  share.local = share.local & made.range;
  if (share.local.empty() || share.local.size() > kLargestOffset || share.offset > kLargestOffset) return;
  share.events = {made.event, UINT64_MAX};
  share.memory = made.kind;
  share.host_address = made.host_address;
  made.shares.push_back(shares.size());
  shares.push_back(share);
}

void Rank::release(uint64_t address) {
  const auto made = buffers_.extract(address);
  if (!made) return;
  for (const size_t share : made.mapped().shares) shares[share].events.end = events_;
}

}  // namespace hsarr
