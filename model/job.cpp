#include "model/job.h"

#include <fmt/format.h>

#include <numeric>

#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr {
namespace {

using How = schema::End::How;
using Kind = Share::Kind;

constexpr uint64_t kClockError = 1'000'000;  // Between machines, in microseconds.
constexpr uint64_t kSameMoment = 250'000;    // For the processes that one command kills.
constexpr size_t kMostNamed = 8;
constexpr int kPlaceBits = 48;

std::string name_of(const Rank& rank) { return printable(rank.trace.native()); }

bool lived_together(const Rank& one, const Rank& other) {
  if (one.boot == other.boot)
    return Range::of(one.clock, one.end_time + 1).overlaps(Range::of(other.clock, other.end_time + 1));
  return Range::of(one.wall_clock, one.end_time + kClockError)
      .overlaps(Range::of(other.wall_clock, other.end_time + kClockError));
}

bool have_common_object(const Rank& one, const Rank& other) {
  std::set<uint64_t> objects;
  for (const Share& share : one.shares) objects.insert(share.object);
  return std::ranges::any_of(other.shares, [&](const Share& share) { return objects.contains(share.object); });
}

// One recorder may have followed both. If each had its own, a launcher's name for the job may be used again.
bool are_of_one_run(const Rank& one, const Rank& other) {
  if (!one.run.empty() && one.run == other.run) return true;
  return one.clock != 0 && lived_together(one, other) &&
         ((one.job != 0 && one.job == other.job) || have_common_object(one, other));
}

bool is_same_process(const Rank& one, const Rank& other) {
  return std::tie(one.run, one.pid, one.clock) == std::tie(other.run, other.pid, other.clock);
}

// Two addresses of one process that lead to the same bytes.
bool are_aliases(const Share& one, const Share& other) {
  return one.events.overlaps(other.events) && one.host_address - one.offset != other.host_address - other.offset &&
         Range::of(one.offset, one.local.size()).overlaps(Range::of(other.offset, other.local.size()));
}

std::string listed(std::string_view one, std::string_view several, std::vector<uint32_t> numbers) {
  const bool has_more = numbers.size() > kMostNamed;
  numbers.resize(std::min(numbers.size(), kMostNamed));
  return fmt::format("{} {}{}", numbers.size() == 1 ? one : several, fmt::join(numbers, ", "),
                     has_more ? " and more" : "");
}

}  // namespace

std::vector<std::vector<size_t>> runs_among(const std::vector<Rank>& ranks) {
  std::vector<std::vector<size_t>> runs;
  std::vector<bool> is_taken(ranks.size());
  for (size_t first = 0; first < ranks.size(); ++first) {
    if (is_taken[first]) continue;
    std::vector<size_t>& run = runs.emplace_back(1, first);
    for (size_t known = 0; known < run.size(); ++known) {
      for (size_t next = first + 1; next < ranks.size(); ++next) {
        const auto is_its_twin = [&](size_t member) { return is_same_process(ranks[member], ranks[next]); };
        if (is_taken[next] || !are_of_one_run(ranks[run[known]], ranks[next]) || std::ranges::any_of(run, is_its_twin))
          continue;
        is_taken[next] = true;
        run.push_back(next);
      }
    }
    std::ranges::sort(run);
  }
  return runs;
}

Job Job::of(const Paths& traces) {
  if (traces.size() > kMostRanks)
    throw Error(fmt::format("a job may have {} traces at most; give those of one machine", kMostRanks));
  std::vector<Rank> ranks;
  for (const std::filesystem::path& path : traces) {
    TraceReader trace(path);
    ranks.emplace_back(trace);
  }
  return Job(std::move(ranks));
}

Job::Job(std::vector<Rank> ranks) : ranks_(std::move(ranks)) {
  if (ranks_.size() > 1) require_one_run();
  leave_out_helpers();
  number_ranks();
  align_clocks();
  find_joined();
}

void Job::require_one_run() const {
  for (const Rank& rank : ranks_) {
    if (rank.clock == 0) {
      throw Error(
          fmt::format("{} has no clock to order it by, since an older hsarr recorded it or it was scrubbed alone; "
                      "record the job again, or use each trace by itself",
                      name_of(rank)));
    }
    if (rank.starts_late) {
      throw Error(
          fmt::format("{} begins in the middle of its run, where the other ranks do not; record the job "
                      "without --window, and do not trim it",
                      name_of(rank)));
    }
  }
  const std::vector<std::vector<size_t>> runs = runs_among(ranks_);
  if (runs.size() == 1) return;
  const Rank& stranger = ranks_[runs[1][0]];
  for (const size_t member : runs[0]) {
    if (!is_same_process(ranks_[member], stranger)) continue;
    throw Error(fmt::format("{} and {} are traces of the same process; give each rank once", name_of(ranks_[member]),
                            name_of(stranger)));
  }
  throw Error(
      fmt::format("{} and {} are from different runs; give the traces of one run, or use `hsarr test` for several",
                  name_of(ranks_[0]), name_of(stranger)));
}

// A rank's children inherit its number. One that died before it did any work has a number to itself.
void Job::leave_out_helpers() {
  if (std::ranges::all_of(ranks_, &Rank::is_idle)) return;
  std::set<std::optional<uint32_t>> numbers{std::nullopt};
  for (const Rank& rank : ranks_) {
    if (!rank.is_idle) numbers.insert(rank.launchers_number);
  }
  std::erase_if(ranks_,
                [&](const Rank& rank) { return rank.is_idle && !numbers.insert(rank.launchers_number).second; });
}

void Job::number_ranks() {
  std::ranges::sort(ranks_, {},
                    [](const Rank& rank) { return std::tie(rank.launchers_number, rank.host, rank.pid, rank.clock); });
  const bool has_numbers = ranks_.front().launchers_number &&
                           std::ranges::adjacent_find(ranks_, {}, &Rank::launchers_number) == ranks_.end();
  for (uint32_t place = 0; Rank & rank : ranks_) rank.number = has_numbers ? *rank.launchers_number : place++;
}

// One machine's ranks share its monotonic clock. Machines have only the time of day in common.
void Job::align_clocks() {
  std::map<uint64_t, uint64_t> boot_times;
  for (Rank& rank : ranks_) {
    rank.start = boot_times.emplace(rank.boot, rank.wall_clock - std::min(rank.wall_clock, rank.clock)).first->second +
                 rank.clock;
  }
  const uint64_t first = std::ranges::min_element(ranks_, {}, &Rank::start)->start;
  for (Rank& rank : ranks_) rank.start -= first;
}

void Job::find_joined() {
  std::map<uint64_t, std::vector<std::pair<const Rank*, const Share*>>> holders;
  for (const Rank& rank : ranks_) {
    for (const Share& share : rank.shares) holders[share.object].emplace_back(&rank, &share);
  }
  uint64_t file_size = 0;
  for (const auto& [object, all] : holders) {
    const Share& first = *all.front().second;
    const auto is_alike = [&](const auto& holder) { return holder.second->kind == first.kind; };
    const bool has_several = all.front().first != all.back().first;
    if (!std::ranges::all_of(all, is_alike)) continue;
    if (first.kind != Kind::HOST_FILE) {
      const auto is_offered = [](const auto& holder) { return holder.second->can_be_offered(); };
      if (has_several && std::ranges::any_of(all, is_offered)) joined_.insert(object);
      continue;
    }
    uint64_t size = 0;
    bool is_aliased = false;
    for (size_t i = 0; i < all.size(); ++i) {
      const Share& share = *all[i].second;
      size = std::max(size, align_up(share.offset + share.local.size(), kPageSize));
      for (size_t later = i + 1;
           later < all.size() && !has_several && !is_aliased && all[later].second->events.begin < share.events.end;
           ++later)
        is_aliased = are_aliases(share, *all[later].second);
    }
    if ((!has_several && !is_aliased) || size > kHostFilesSize - file_size) continue;
    joined_.insert(object);
    host_files_[object] = std::exchange(file_size, file_size + size);
  }
}

// A dmabuf that no rank takes is for a network card or a graphics API.
bool Job::is_unmatched(const Share& share) const {
  return !is_joined(share.object) && !(share.kind == Kind::DMABUF && share.offers);
}

std::vector<uint32_t> Job::absent_ranks() const {
  std::vector<uint32_t> absent;
  for (uint32_t number = 0; number < ranks_.front().launched && absent.size() <= kMostNamed; ++number) {
    if (std::ranges::count(ranks_, std::optional(number), &Rank::launchers_number) == 0) absent.push_back(number);
  }
  return absent;
}

std::string Job::missing() const {
  std::set<uint32_t> pids;
  bool has_unmatched = false;
  for (const Rank& rank : ranks_) {
    pids.insert(rank.peers.begin(), rank.peers.end());
    has_unmatched |= std::ranges::any_of(rank.shares, [&](const Share& share) { return is_unmatched(share); });
  }
  for (const Rank& rank : ranks_) pids.erase(rank.pid);
  const std::vector<uint32_t> absent = absent_ranks();
  if (pids.empty() && (absent.empty() || !has_unmatched)) return "";
  const std::string who = absent.empty()
                              ? listed("process", "processes", {pids.begin(), pids.end()})
                              : fmt::format("{} of {}", listed("rank", "ranks", absent), ranks_.front().launched);
  return fmt::format(
      "{} shared memory or signals with {}, and a replay needs these peers: give all the traces of the run, "
      "as in `hsarr replay A B`",
      ranks_.size() == 1 ? "this process" : "these ranks", who);
}

std::vector<std::string> Job::notes() const {
  std::vector<std::string> notes;
  if (const std::vector<uint32_t> absent = absent_ranks(); !absent.empty() && missing().empty())
    notes.push_back(
        fmt::format("What came from {} of the job is input, since that is not here.", listed("rank", "ranks", absent)));
  if (std::ranges::adjacent_find(ranks_, std::not_equal_to(), &Rank::boot) != ranks_.end())
    notes.emplace_back(
        "The ranks ran on several machines. What came over the network is input, and is taken from the traces.");
  return notes;
}

const Rank* Job::first_to_go() const {
  const auto end_of = [](const Rank& rank) { return rank.start + rank.end_time; };
  const Rank* first = nullptr;
  for (const Rank& rank : ranks_) {
    if (!rank.ended_well() && (!first || end_of(rank) < end_of(*first))) first = &rank;
  }
  // A launcher ends the others with another signal, and a time limit ends all at once.
  const auto went_on = [&](const Rank& other) {
    const bool is_distinct = first->ending == How::SIGNALLED && other.ending != How::TIMED_OUT &&
                             other.ending != How::GONE &&
                             std::tie(other.ending, other.ending_code) != std::tie(first->ending, first->ending_code);
    return end_of(other) > end_of(*first) + (is_distinct ? 0 : kSameMoment);
  };
  const bool was_cut_short = first && (first->ending == How::SIGNALLED || first->ending == How::GONE);
  return was_cut_short && std::ranges::any_of(ranks_, went_on) ? first : nullptr;
}

Membership Job::membership(const Rank& rank) const {
  Membership own{rank.number, rank.start, ranks_.size() > 1};
  own.missing = missing();
  own.went_first = first_to_go() == &rank;
  for (const Share& share : rank.shares) {
    if (is_joined(share.object)) own.joined.insert(share.object);
    if (host_files_.contains(share.object)) own.host_files[share.object] = host_files_.at(share.object);
  }
  std::set<std::pair<uint64_t, uint64_t>> gpus;
  for (const Rank& other : ranks_) {
    own.has_fault |= other.has_fault;
    for (const auto& [agent, location] : other.gpus) gpus.emplace(other.boot, location);
    for (const Share& share : other.shares) {
      // In a whole job, what is offered through IPC and not taken is its owner's alone.
      const bool is_left = own.has_peers && share.can_be_offered() && share.kind != Kind::DMABUF;
      if (is_joined(share.object) || share.kind == Kind::HOST_FILE || is_left) continue;
      own.outsiders =
          "Memory or signals were shared with another process, a network card or another API, whose writes "
          "are not in the trace. If such a peer was recorded, give its trace too.";
    }
    if (own.joined.empty()) continue;
    for (const Range time : other.busy.within()) own.busy.add(Range::of(other.start + time.begin, time.size()));
    if (&other == &rank) continue;
    for (const Range time : other.in_flight.within())
      own.peers_in_flight.add(Range::of(other.start + time.begin, time.size()));
  }
  own.job_gpus = gpus.size();
  for (const auto& [agent, location] : rank.gpus) {
    if (own.has_peers) own.gpus[agent] = std::distance(gpus.begin(), gpus.find({rank.boot, location}));
  }
  return own;
}

// An offered buffer keeps its owner's addresses, so that two offers of the same bytes have the same place.
std::vector<Job::View> Job::views() const {
  std::map<uint64_t, uint64_t> origins;  // The place of each object's first byte.
  uint64_t spaces = 0;
  for (const Rank& rank : ranks_) {
    const uint64_t own_space = ++spaces << kPlaceBits;
    for (const Share& share : rank.shares) {
      if (!share.has_addresses() || !is_joined(share.object) || origins.contains(share.object)) continue;
      if (share.kind == Kind::HOST_FILE) origins[share.object] = 2 * kHostFilesSize + host_files_.at(share.object);
      if (share.kind == Kind::VMEM) origins[share.object] = 4 * kHostFilesSize + (origins.size() << 40);
      if (share.offers && share.kind != Kind::VMEM)
        origins[share.object] = own_space + share.local.begin - share.offset;
    }
  }
  std::vector<View> views;
  for (const Rank& rank : ranks_) {
    for (const Share& share : rank.shares) {
      if (!share.has_addresses() || !origins.contains(share.object)) continue;
      views.push_back({&rank, &share, Range::of(origins.at(share.object) + share.offset, share.local.size())});
    }
  }
  return views;
}

}  // namespace hsarr
