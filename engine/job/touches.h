#pragma once

// All that the ranks did to shared memory in one replay on the emulator, in the order in which they did it.

#include "emulator/report.h"
#include "engine/job/ranks.h"

namespace hsarr::engine {

struct Touch {
  uint64_t stamp = 0;
  size_t rank = 0;         // Its place in the job.
  uint64_t operation = 0;  // 0 for a store of the host's.
  uint64_t event = 0;
  Range place;           // In the job.
  uint64_t address = 0;  // In the rank.
  bool reads = false, writes = false;
  const emulator::SharingRecord* record = nullptr;  // These two are null unless it is a kernel's.
  const isa::SharedAccess* access = nullptr;

  bool is_coherent() const { return access && access->is_coherent; }
};

// A touch in the terms of its trace.
struct TouchTerms {
  Finding finding;  // With the operation, the address and the site.
  std::string subject, bytes;
};

class Touches {
 public:
  // When an operation was submitted and when it was seen to have finished, on the job's clock.
  struct Timing {
    uint64_t event = 0, submitted = 0, finished = UINT64_MAX;
    uint64_t heard = 0;  // Before that, its rank had last had a message from another at this time, or may have.
  };

  explicit Touches(const replay::Request& request);
  Touches(const Touches&) = delete;

  // For each rank: ask before the replay, and add what it gave. Then put them in order.
  void ask(size_t rank, replay::Request& request, emulator::Settings& settings) const;
  void add(size_t rank, const replay::Result& result, std::vector<emulator::SharingRecord> records);
  void put_in_order();
  void clear();

  const Job& job() const { return job_; }
  const std::vector<Touch>& all() const { return all_; }
  const std::unordered_map<uint64_t, Timing>& timings(size_t rank) const { return ranks_[rank].timings; }
  uint64_t time_of_store(const Touch& touch) const { return ranks_[touch.rank].store_times.at(touch.event); }

  const Job::View* view_at(size_t rank, uint64_t address, uint64_t event) const;
  std::vector<size_t> ranks_with(uint64_t place) const;
  const Touch* last_write(uint64_t place, size_t before = SIZE_MAX) const;  // That is a position in all().

  // Of the byte at the given place of each.
  using Asked = std::vector<std::pair<const Touch*, uint64_t>>;
  std::vector<TouchTerms> describe(const Asked& asked, const Requests& requests,
                                   std::vector<replay::Result>& results) const;

 private:
  struct OfRank {
    std::multimap<uint64_t, Job::View> views;  // By address.
    uint64_t largest_view = 0;
    std::unordered_map<uint64_t, Timing> timings;        // By operation.
    std::unordered_map<uint64_t, uint64_t> store_times;  // By event.
    std::vector<emulator::SharingRecord> records;
  };

  static void read_times(const Rank& rank, OfRank& own);
  void add(Touch touch, Range bytes);

  const Job job_;
  std::vector<OfRank> ranks_;
  std::vector<Touch> all_;
};

}  // namespace hsarr::engine
