#pragma once

// What one trace says of its place in a job: who its process was, what it shared with others, and when it was at work.

#include <map>
#include <string>

#include "format/trace_reader.h"
#include "model/progress.h"

namespace hsarr {

// A process's part in a shared object.
struct Share {
  using Kind = schema::Sharing::Kind;

  Kind kind{};
  bool offers = false;
  uint64_t object = 0;  // Its name on this machine, and on no other.
  Range local;          // For a signal or a handle of the vmem calls, only `begin` counts.
  uint64_t offset = 0;  // Of `local` in the object.
  uint64_t event = 0;
  Range events;  // From the one that made the buffer, or else the sharing itself, until it is freed.
  schema::Allocation::Kind memory{};  // Of that buffer.
  uint64_t host_address = 0;

  bool has_addresses() const { return !local.empty(); }
  // Pinned host memory cannot be: its owner's recorder takes what a peer writes there for the host's.
  bool can_be_offered() const {
    return offers && (kind == Kind::SIGNAL || kind == Kind::VMEM || memory == schema::Allocation::Kind::DEVICE);
  }
};

struct Rank {
  Rank() = default;
  explicit Rank(TraceReader& trace);

  void apply(Event event, const Progress& with_event);  // Every event, in order.

  std::filesystem::path trace;
  uint32_t number = 0;  // In the job.
  uint64_t start = 0;   // When its recording began, in microseconds of the job's time.

  // These are as in schema::Process.
  std::string run, host;
  uint32_t pid = 0;
  uint64_t boot = 0, clock = 0, wall_clock = 0, job = 0;
  std::optional<uint32_t> launchers_number;
  uint32_t launched = 0;

  std::vector<Share> shares;  // A mapping of shared vmem is one of its own.
  std::vector<uint32_t> peers;
  std::map<uint64_t, uint64_t> gpus;  // The location of each agent that has a queue.
  bool is_idle = true;                // It neither gives a GPU work nor shares.
  bool starts_late = false;           // From a snapshot.
  bool has_fault = false;

  // Only from its first share on, and in its own time. It is busy until the recorder has also looked at the results.
  RangeSet in_flight, busy;

  schema::End::How ending = schema::End::How::LOST;
  uint32_t ending_code = 0;
  uint64_t end_time = 0;

  bool ended_well() const { return ending == schema::End::How::EXITED && ending_code == 0; }

 private:
  struct Made {
    Range range;
    uint64_t event = 0;
    schema::Allocation::Kind kind{};
    uint64_t host_address = 0;
    std::vector<size_t> shares;
    uint64_t handle = 0, offset = 0;  // Of a mapping.
  };

  void take_process(schema::Process::Reader process);
  void take_sharing(schema::Sharing::Reader sharing);
  void take_allocation(Event event);
  void take_call(Event event);
  void add_mapping(Share of_handle, Made& made);
  void add_share(Share share, Made& made);
  void release(uint64_t address);
  void follow_work(Event event, bool has_work);

  uint64_t events_ = 0;
  std::map<uint64_t, Made> buffers_;
  std::map<uint64_t, uint64_t> locations_;  // By agent.
  std::map<uint64_t, Share> shared_handles_;
  bool has_work_ = false, is_looking_ = false;
};

}  // namespace hsarr
