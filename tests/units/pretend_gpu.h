#pragma once

// A GPU for the scheduler that is no more than a list. Its time passes only when the scheduler looks at it.

#include "model/submission.h"
#include "replay/schedule/scheduler.h"
#include "tests/analysis/trace_script.h"

namespace hsarr::test {

struct PlainSignal : replay::Signal {
  explicit PlainSignal(int64_t value) : held(value) {}

  replay::Live handle() const override { return {}; }
  int64_t value() const override { return held; }
  int64_t peek() const override { return held; }
  void store(int64_t value) override { held = value; }
  void decrement() override { --held; }

  int64_t held;
};

class PretendGpu : public replay::Lookout, public replay::Scheduler::Executor {
 public:
  struct Behaviour {
    unsigned seconds = 1;
    uint64_t needs = 0;  // It is stuck until this other operation has finished.
    bool faults = false;
  };
  static constexpr uint64_t kNever = UINT64_MAX;

  std::map<uint64_t, Behaviour> behaviours;  // By operation.
  bool can_tell = true;                      // Whether work waits, as the emulator can and a real GPU cannot.
  std::vector<uint64_t> started, ended;
  size_t most_at_once = 0;
  unsigned seconds = 0;

  size_t capacity(uint64_t) override { return 8; }
  void start(replay::ScheduledOperation& operation) override {
    operation.done = std::make_unique<PlainSignal>(1);
    running_[operation.number] = operation.done.get();
    started.push_back(operation.number);
    most_at_once = std::max(most_at_once, running_.size());
    if (behaviours[operation.number].faults) error_ = {.is_memory_fault = true, .address = 0x5000};
  }
  void finished(replay::ScheduledOperation& operation) override { ended.push_back(operation.number); }
  bool wants_alone(const replay::ScheduledOperation&) override { return true; }
  bool serve() override { return true; }
  const replay::GpuError* error() override { return error_ ? &*error_ : nullptr; }

  replay::Seconds look() override {
    ++seconds;
    std::erase_if(running_, [&](const auto& entry) {
      if (error_ || is_stuck(entry.first) || --behaviours[entry.first].seconds != 0) return false;
      entry.second->decrement();
      return true;
    });
    return replay::Seconds(1);
  }
  Motion motion() const override {
    const bool all_stuck = std::ranges::all_of(running_, [&](const auto& entry) { return is_stuck(entry.first); });
    return !can_tell ? Motion::unknown : all_stuck ? Motion::stuck : Motion::working;
  }
  void pause(unsigned) override {}
  void stir() override {}
  void insist() override {}
  void distrust_rest() override {}
  void request_description() override {}
  bool only_polls() const override { return false; }
  RangeSet polled() const override { return {}; }

 private:
  bool is_stuck(uint64_t operation) const {
    const uint64_t needed = behaviours.at(operation).needs;
    return needed != 0 && std::ranges::count(ended, needed) == 0;
  }

  std::map<uint64_t, replay::Signal*> running_;
  std::optional<replay::GpuError> error_;
};

// Gives a trace's work and signals to a scheduler, as a session does.
class PretendReplay {
 public:
  PretendReplay(const std::string& path, replay::Request asked, PretendGpu& gpu)
      : request(std::move(asked)), trace(path), scheduler(playback, gpu, gpu, nobody) {}

  template <typename Visit>
  void run(Visit visit) {
    for (const Event event : trace.events()) {
      playback.progress.apply(event);
      take(event);
      visit(event);
      playback.state.apply(event);
    }
    scheduler.finish();
  }

  const replay::Request request;
  TraceReader trace;
  const replay::Survey survey{trace};
  replay::Playback playback{request, trace, survey};
  replay::Company nobody;
  replay::Scheduler scheduler;

 private:
  void take(Event event) {
    if (event.isCreateSignal()) {
      signals_[event.getCreateSignal().getHandle()] = std::make_shared<PlainSignal>(event.getCreateSignal().getValue());
    } else if (event.isChangeSignal()) {
      scheduler.catch_up();
      signals_.at(event.getChangeSignal().getSignal())->store(event.getChangeSignal().getValue());
    } else if (event.isFinished()) {
      scheduler.recorded_finish();
    } else if (event.isPacket()) {
      submit(event);
    }
  }

  void submit(Event event) {
    const Submission submission(event);
    replay::ScheduledOperation operation{.number = submission.operation,
                                         .event = playback.state.events(),
                                         .queue = submission.queue,
                                         .packet = packet_of(event.getPacket()),
                                         .gate = submission.gate,
                                         .completion = signals_[submission.completion],
                                         .recorded_completion = submission.completion};
    for (const Dependency& awaited : operation.gate.dependencies) {
      operation.awaited.emplace_back(awaited.signal, signals_.at(awaited.signal));
    }
    scheduler.add(std::move(operation));
  }

  std::map<uint64_t, std::shared_ptr<PlainSignal>> signals_;
};

}  // namespace hsarr::test
