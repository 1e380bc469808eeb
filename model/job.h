#pragma once

// The traces of one run, and what joins them.

#include <set>

#include "model/rank.h"

namespace hsarr {

using Paths = std::vector<std::filesystem::path>;

// What a rank's replay must know of the others.
struct Membership {
  uint32_t rank = 0;
  uint64_t start = 0;  // As in Rank. The other times here are the job's.
  bool has_peers = false;

  std::set<uint64_t> joined;                // The objects that it shares with a rank that is here.
  std::map<uint64_t, uint64_t> host_files;  // Where each of those that is mapped twice lies, in one file for all.
  RangeSet busy;                            // Any rank was.
  RangeSet peers_in_flight;
  std::map<uint64_t, uint32_t> gpus;  // A number for each of its agents, the same for one GPU in all ranks.
  uint32_t job_gpus = 0;

  std::string missing;      // Which ranks are, with the next step.
  bool has_fault = false;   // Some rank that is here recorded one.
  std::string outsiders;    // Who else may have written what is shared.
  bool went_first = false;  // It was killed or crashed, while others went on.
};
HSARR_FIELDS(Membership, rank, start, has_peers, joined, host_files, busy, peers_in_flight, gpus, job_gpus, missing,
             has_fault, outsiders, went_first);

constexpr uint64_t kHostFilesSize = uint64_t{1} << 58;

class Job {
 public:
  static constexpr size_t kMostRanks = 256;

  // Throws Error unless they are whole traces of one run. Of several, it leaves out idle helper processes.
  explicit Job(std::vector<Rank> ranks);
  static Job of(const Paths& traces);

  const std::vector<Rank>& ranks() const { return ranks_; }  // By number.
  Membership membership(const Rank& rank) const;

  size_t joined_objects() const { return joined_.size(); }
  bool is_joined(uint64_t object) const { return joined_.contains(object); }
  std::string missing() const;  // Empty unless a rank that takes part is.
  std::vector<std::string> notes() const;
  const Rank* first_to_go() const;  // Null unless one was killed or crashed, while others went on.

  // Shared bytes have one place in the job, whatever their address in each rank.
  struct View {
    const Rank* rank;
    const Share* share;
    Range place;

    uint64_t address_of(uint64_t at) const { return share->local.begin + (at - place.begin); }
    uint64_t place_of(uint64_t address) const { return place.begin + (address - share->local.begin); }
  };
  std::vector<View> views() const;

 private:
  void leave_out_helpers();
  void require_one_run() const;
  void number_ranks();
  void align_clocks();
  void find_joined();
  bool is_unmatched(const Share& share) const;
  std::vector<uint32_t> absent_ranks() const;

  std::vector<Rank> ranks_;
  std::set<uint64_t> joined_;
  std::map<uint64_t, uint64_t> host_files_;
};

// Sorts ranks by their runs, and gives the places of each run's in the list. A second trace of one process, as a
// smaller one is, belongs to another run.
std::vector<std::vector<size_t>> runs_among(const std::vector<Rank>& ranks);

}  // namespace hsarr
