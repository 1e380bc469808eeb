#pragma once

// One replayer process, which a fault or a hang cannot take the engine down with, and the engine's ends of the
// connections to it and to its emulator.

#include "analysis/races/access_log.h"
#include "emulator/report.h"
#include "engine/job/conductor.h"
#include "engine/launch/device.h"
#include "replay/messages.h"

namespace hsarr::engine {

// Takes tapes as they come, since all of them together may be too large to keep.
class TapeSink {
 public:
  virtual ~TapeSink() = default;
  virtual void start_over() = 0;  // Another replay begins.
  virtual void take(isa::TapePart part) = 0;
};

// All that a replayer is started with.
class HeadStarts;

struct ReplaySetup {
  const Device& device;
  replay::Request request;
  emulator::Settings settings = device.settings();  // A real GPU ignores them.
  Environment environment = device.own_environment();
  TapeSink* tapes = nullptr;       // If set, the emulator makes them.
  Conductor* conductor = nullptr;  // Of a job, with the replayer's place in that.
  size_t place = 0;
  bool logs_accesses = false;  // In place of keeping each AccessRecord, which takes memory.
  HeadStarts* head_starts = nullptr;
};

class ReplayerProcess {
 public:
  explicit ReplayerProcess(const ReplaySetup& setup);

  void send(const replay::Command& command) { replayer().send(command); }

  // Waits for it. The last is a Result, also if the process dies, and then the records are complete. Throws Error if
  // the trace is unreadable, and Interrupted.
  replay::Answer next_answer();

  std::vector<emulator::Record>& records() { return records_; }
  analysis::AccessLog& accesses() { return accesses_; }

 private:
  replay::EngineEnd replayer() const { return replay::EngineEnd(to_replayer_.descriptor()); }
  void wait_for_replayer();
  bool serve_rank(const replay::Answer& answer);
  void serve_emulator();
  replay::Result end(std::optional<replay::Result> sent);

  replay::Request request_;
  emulator::Settings settings_;
  const Device& device_;
  TapeSink* tapes_;
  Conductor* conductor_;
  size_t place_;
  bool logs_accesses_;
  File to_replayer_, to_emulator_;
  std::optional<Process> process_;
  std::vector<emulator::Record> records_;
  analysis::AccessLog accesses_;
};

replay::Result refusal(FindingKind kind, std::string message);

}  // namespace hsarr::engine
