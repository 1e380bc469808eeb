#pragma once

#include "replay/job/shared_pages.h"
#include "replay/memory/calls.h"
#include "replay/memory/executables.h"
#include "replay/memory/hostcalls.h"
#include "replay/messages.h"
#include "replay/replace/reference.h"
#include "replay/schedule/engines.h"
#include "replay/verify/host_hang.h"
#include "replay/verify/watch.h"
#include "replay/writers/overwrites.h"
#include "replay/writers/turns.h"

namespace hsarr::replay {

// One replay, which takes the events in order on one thread, and can pause before any operation. It is never
// destroyed: the GPU may be stuck, so its process just ends.
//
// Whatever replays may throw Stop, which stopped_by() turns into the result. It uses only the HSA API, so all of this
// holds on a GPU too.
class Session : private Scheduler::Executor {
 public:
  Session(const Request& request, TraceReader& trace, const Survey& survey, const ReplayerEnd& engine);
  ~Session() noexcept override = default;  // As an executor must, whatever Cap'n Proto declares.

  // These carry out the commands of messages.h.
  Position position();
  void step_to(uint64_t operation);
  void send_memory(Range range);
  std::optional<Saved> save();  // Nothing if the trace ends with work in flight. Throws Error with a replacement.
  void restore(Saved saved);
  void restore(const Piece& piece);
  Result finish();
  Result stopped_by(Stop stop);

  // For a watchdog that holds the runtime's lock, when a call does not return.
  Runtime& runtime() { return context_.runtime; }
  DeviceLookout& lookout() { return context_.lookout; }
  Result abandon(FunctionId stuck_in);

  void serialize(auto& archive) {
    archive(context_.result, context_.stand_ins, checker_, audit_, contested_, overwrites_, hostcalls_, watch_,
            kernel_times_);
  }

 private:
  // session.cpp
  bool has_event() { return events_.begin() != events_.end(); }
  Event event() { return *events_.begin(); }  // The next.
  bool arrive();
  bool stops_here();
  void send_early_memory();
  bool is_still() const { return scheduler_.lanes().empty() && !context_.request.job; }  // Nothing changes memory.
  void pass();
  Result conclude(std::optional<Stop> stop);

  // Moves past the next event, and calls act(event) on the way.
  template <typename Act>
  void follow_in_model(Act act) {
    const Event next = event();
    context_.time = next.getTime();
    waits_.apply(next);
    listeners_.apply(next);
    act(next);
    context_.state.apply(next);
    ++events_.begin();
    has_arrived_ = false;
  }

  // snapshots.cpp
  bool is_at_rest();
  void send_plain_memory();

  // events.cpp
  void replay(Event event);
  void replay_call(Event event);
  void allocate(Event event);
  void free(const Buffer& buffer);
  void freeze_executable(uint64_t executable);
  void write(schema::Write::Reader write);
  void write_shared_pages(schema::Write::Reader write);
  void check(schema::Check::Reader check);
  void change_signal(Event event);
  void submit_packet(Event event);
  void destroy_executable(uint64_t executable);
  void release_everything();
  void check_copy(const ScheduledOperation& operation);
  void tell_headway();
  void count_dispatch(const ScheduledOperation& operation);

  size_t capacity(uint64_t queue) override { return engines_.capacity(queue); }
  void start(ScheduledOperation& operation) override;
  void finished(ScheduledOperation& operation) override;
  bool wants_alone(const ScheduledOperation& operation) override;
  bool serve() override { return hostcalls_.serve(); }
  const GpuError* error() override { return context_.runtime.error(); }

  const ReplayerEnd& engine_;
  Context context_;
  TraceReader::Events events_;
  bool has_arrived_ = false;
  bool is_stopped_ = false;  // By the request.
  OpenWaits waits_;
  HostcallListeners listeners_{context_.trace};

  RebuiltMemory memory_{context_};
  Signals signals_{context_};
  Engines engines_{context_, memory_, signals_};
  Clock::time_point first_finish_, last_headway_;
  Shares shares_{context_};
  Peers peers_{context_, shares_, engine_};
  SharedObjects shared_objects_{context_, shares_, peers_, memory_, signals_};
  Scheduler scheduler_{context_, context_.lookout, *this, peers_};
  Executables executables_{context_, memory_};
  Replacements replacements_{context_, memory_};
  Audit audit_{context_, memory_, scheduler_};
  SharedPages shared_pages_{context_, shares_, peers_, memory_, scheduler_, audit_};
  Contested contested_{context_, memory_, audit_};
  Overwrites overwrites_{context_, memory_, scheduler_, contested_, audit_};
  Turns turns_{context_, memory_, scheduler_, contested_, audit_};
  Checker checker_{context_, engine_};
  Reference reference_{context_, memory_, checker_, replacements_};
  Hostcalls hostcalls_{context_, memory_, listeners_};
  Calls calls_{context_, memory_};
  HostHang host_hang_{waits_, listeners_, signals_};
  Watch watch_{context_, memory_};
  std::map<std::string, KernelTime> kernel_times_;
  std::shared_ptr<std::string> last_kernel_;  // That has finished.
};

}  // namespace hsarr::replay
