#pragma once

#include "replay/calls.h"
#include "replay/checker.h"
#include "replay/contested.h"
#include "replay/executables.h"
#include "replay/hostcalls.h"
#include "replay/open_waits.h"
#include "replay/overwrites.h"
#include "replay/reference.h"
#include "replay/replacements.h"
#include "replay/turns.h"

namespace hsarr::replay {

// Replays the events in order, on one thread. It is never destroyed: the GPU may be stuck, so its process just ends.
class Replayer : private Scheduler::Listener {
 public:
  Replayer(const Request& request, TraceReader& trace, const Survey& survey) : context_(request, trace, survey) {}

  ~Replayer() noexcept override = default;  // As a listener must, whatever Cap'n Proto declares.

  Result run();

  // For a watchdog that holds the runtime's lock, when a call does not return.
  Runtime& runtime() { return context_.runtime; }
  Lookout& lookout() { return context_.lookout; }
  Result abandon(FunctionId stuck_in);

 private:
  void replay_events();
  bool stops_here();
  void replay(Event event);
  void replay_call(Event event);
  void allocate(Event event);
  void free(const Buffer& buffer);
  void freeze_executable(uint64_t executable);
  void write(schema::Write::Reader write);
  void check(schema::Check::Reader check);
  void change_signal(Event event);
  void submit_packet(Event event);
  void destroy_executable(uint64_t executable);
  void release_everything();
  void check_copy(const Operation& operation);
  void look_at_watched(const Operation* operation);
  void save_ranges();
  Result conclude(std::optional<Stop> stop);

  Packet packet_for(const Operation& operation) override;
  void finished(const Operation& operation) override;
  bool wants_alone(const Operation& operation) override;
  bool serve() override { return hostcalls_.serve(); }

  Context context_;
  Memory memory_{context_};
  Signals signals_{context_};
  Engines engines_{context_, memory_, signals_};
  Scheduler scheduler_{context_, engines_, signals_, *this};
  Executables executables_{context_, memory_};
  Replacements replacements_{context_, memory_};
  Audit audit_{context_, memory_, scheduler_};
  Contested contested_{context_, memory_, audit_};
  Overwrites overwrites_{context_, memory_, scheduler_, contested_, audit_};
  Turns turns_{context_, memory_, scheduler_, contested_, audit_};
  Checker checker_{context_};
  Reference reference_{context_, checker_, replacements_};
  Hostcalls hostcalls_{context_, memory_};
  Calls calls_{context_, memory_};
  OpenWaits waits_{hostcalls_};
  Bytes watched_;
  std::map<std::string, KernelTime> kernel_times_;
};

}  // namespace hsarr::replay
