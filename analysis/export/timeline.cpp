#include "analysis/export/timeline.h"

#include <fmt/core.h>

#include <set>

#include "analysis/decode/packets.h"
#include "analysis/wording.h"
#include "hsa/kernel_names.h"
#include "model/progress.h"
#include "model/submission.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kMaxCopyTracks = 16;
constexpr size_t kMaxCauses = 8;

class TimelineMaker {
 public:
  TimelineMaker(const Member& member, TimelineSink& sink) : sink_(sink), state_(member.trace), start_(member.start) {
    sink.begin(member.rank);
    for (const Event event : member.trace.events()) {
      add(event);
      state_.apply(event);
      if (event.isAllocate() || event.isFree() || event.isStop()) sink_.memory(now_, state_.memory_use());
    }
    for (auto& [thread, calls] : open_calls_) {
      while (!calls.empty()) end_call(thread, false, 0);
    }
    abandon_pending();
  }

 private:
  struct PendingSpan : Submission {
    Span span;  // Which begins at its submission, so far.
  };

  struct QueueTrack {
    uint32_t number = 0;
    double busy_until = 0;
    std::set<uint64_t> pending;
  };

  void add(Event event) {
    now_ = std::max(now_, static_cast<double>(start_) + static_cast<double>(event.getTime()));
    if (event.hasCall()) add_call(event);
    if (event.isPacket()) add_packet(event);
    if (event.isCopy()) submit(event, {Span::Kind::copy, {Track::Kind::copies}, describe(event.getCopy())});
    if (progress_.apply(event)) finish(progress_.just_finished(), true);
    if (event.isCancel()) pending_.erase(event.getCancel());
    if (event.isFailure()) add_failure(event.getFailure());
    if (event.isChangeSignal()) completed_by_.erase(event.getChangeSignal().getSignal());
    if (event.isDestroySignal()) completed_by_.erase(event.getDestroySignal());
    if (event.isDestroyQueue()) end_queue(event.getDestroyQueue());
  }

  // Calls that take no time show only if they change something: most are polls and queries.
  void add_call(Event event) {
    using Phase = schema::Call::Phase;
    const Phase phase = event.getCall().getPhase();
    const Function* function = function_of(event);
    if (!function || (phase == Phase::WHOLE && (event.isNone() || event.isObserve()))) return;
    auto& calls = open_calls_[event.getThread()];
    if (phase != Phase::RETURNED) {
      calls.push_back({.track = {Track::Kind::thread, event.getThread()},
                       .name = std::string(function->name),
                       .begin = now_,
                       .event = state_.events()});
    }
    if (phase != Phase::ENTERED && !calls.empty() && calls.back().name == function->name) {
      end_call(event.getThread(), true, event.isObserve() ? event.getObserve().getSignal() : 0);
    }
  }

  void end_call(uint32_t thread, bool finished, uint64_t seen_signal) {
    Span& call = open_calls_[thread].back();
    call.end = now_;
    call.finished = finished;
    if (completed_by_.contains(seen_signal)) call.causes.push_back(completed_by_.at(seen_signal).cause);
    sink_.span(call);
    open_calls_[thread].pop_back();
  }

  void add_packet(Event event) {
    const auto recorded = event.getPacket();
    if (state_.is_soft_queue(recorded.getQueue()) || pending_.contains(recorded.getOperation())) return;
    const Packet packet = packet_of(recorded);
    const auto [queue, is_new] = queues_.try_emplace(recorded.getQueue());
    if (is_new) queue->second.number = queues_seen_++;
    queue->second.pending.insert(recorded.getOperation());

    Span span{Span::Kind::barrier, {Track::Kind::queue, queue->second.number}, std::string(packet.kind_name())};
    if (state_.is_dispatch(event)) {
      span.kind = Span::Kind::dispatch;
      span.kernel = state_.kernel_name(packet.dispatch().kernel_object);
      span.name = shown_name(span.kernel);
      span.dispatch = state_.dispatches();
    }
    submit(event, std::move(span));
  }

  void submit(Event event, Span span) {
    span.begin = now_;
    span.event = state_.events();
    const Submission submission(event);
    pending_.emplace(submission.operation, PendingSpan{submission, std::move(span)});
  }

  void add_failure(schema::Failure::Reader failure) {
    sink_.failure(now_, describe(failure));
    abandon_pending();
  }

  void abandon_pending() {
    std::set<uint64_t> numbers;
    for (const auto& [number, operation] : pending_) numbers.insert(number);
    finish(numbers, false);
  }

  void end_queue(uint64_t handle) {
    if (!queues_.contains(handle)) return;
    finish(std::exchange(queues_.at(handle).pending, {}), false);
    queues_.erase(handle);
  }

  void finish(const auto& numbers, bool finished) {
    size_t sharers = numbers.size();
    for (const uint64_t number : numbers) {
      if (auto node = pending_.extract(number)) {
        node.mapped().span.finished = finished;
        place(node.mapped(), sharers);
      }
      --sharers;
    }
  }

  void place(PendingSpan& operation, size_t sharers) {
    Span& span = operation.span;
    for (const Dependency& dependency : operation.gate.dependencies) {
      const auto found = completed_by_.find(dependency.signal);
      if (found == completed_by_.end() || span.causes.size() == kMaxCauses) continue;
      span.begin = std::max(span.begin, found->second.end);
      span.causes.push_back(found->second.cause);
    }
    double& busy_until = span.kind == Span::Kind::copy ? choose_copy_track(span) : queues_[operation.queue].busy_until;
    span.begin = std::max(span.begin, busy_until);
    span.end = busy_until = span.begin + (now_ - span.begin) / static_cast<double>(sharers);
    if (span.kind != Span::Kind::copy) queues_[operation.queue].pending.erase(operation.operation);
    if (operation.completion != 0 && span.finished) {
      completed_by_[operation.completion] = {{span.track, (span.begin + span.end) / 2}, span.end};
    }
    sink_.span(span);
  }

  // Copies may overlap, and spans on one track may not. Returns until when the track is busy.
  double& choose_copy_track(Span& span) {
    auto track = std::ranges::find_if(copy_tracks_, [&](double busy_until) { return busy_until <= span.begin; });
    if (track == copy_tracks_.end()) {
      track =
          copy_tracks_.size() < kMaxCopyTracks ? copy_tracks_.insert(track, 0) : std::ranges::min_element(copy_tracks_);
    }
    span.track.number = track - copy_tracks_.begin();
    return *track;
  }

  struct Completion {
    Span::Cause cause;
    double end = 0;
  };

  TimelineSink& sink_;
  TraceState state_;
  uint64_t start_;
  Progress progress_;
  double now_ = 0;
  std::map<uint32_t, std::vector<Span>> open_calls_;  // By thread.
  std::unordered_map<uint64_t, PendingSpan> pending_;
  std::unordered_map<uint64_t, QueueTrack> queues_;
  uint32_t queues_seen_ = 0;
  std::vector<double> copy_tracks_;
  std::unordered_map<uint64_t, Completion> completed_by_;  // By signal.
};

}  // namespace

std::string Track::name() const {
  constexpr std::string_view kNames[] = {"Thread", "Queue", "Copies"};
  return fmt::format("{} {}", kNames[static_cast<size_t>(kind)], number);
}

void trace_timeline(const Members& members, TimelineSink& sink) {
  for (const Member& member : members) TimelineMaker(member, sink);
}

}  // namespace hsarr::analysis
