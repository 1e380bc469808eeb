#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "capture/memory/shadow_bytes.h"
#include "capture/memory/slices.h"
#include "capture/queues/work.h"

namespace hsarr::capture {

// The last contents that the trace accounts for, of host memory that a kernel can reach.
struct Shadow {
  ShadowBytes bytes;
  uint64_t kernels_finished = 0;  // Work's count when it was last compared in full.
  uint64_t host_activity = 0;     // Surroundings::host_activity() at that time.
  bool device_wrote = false;
  bool has_free_look = false;     // Each comparison that a kernel needs pays for one more, beyond the budget.
  bool was_given = false;         // To one of the program's kernels, since the last check.
  bool was_out_of_reach = false;  // Of every kernel since the last comparison, though a pointer to it lies in memory.
  RangeSet unchecked;             // The pages that the device may have changed since the last check.
  RangeSet unchecked_early;       // The bytes, since the last check of either kind.

  std::unique_ptr<Slices> slices;         // Of a pool, while it may be used in slices.
  std::optional<uint64_t> skipped_since;  // As `kernels_finished`, if only slices have been compared since.
};

struct Allocation {
  using Kind = schema::Allocation::Kind;
  struct User {
    uint64_t queue = 0, operation = 0;
  };

  Range range;  // As the GPU sees it.
  Kind kind{};
  bool in_vram = false;
  uint64_t host_address = 0;  // Of the first byte.
  unsigned holds = 1;         // Locks on it, and one for ever if it was allocated or announced as managed.

  bool escaped = false;      // Its address lies in memory, where any kernel may find it.
  bool is_public = false;    // A kernel may find it with no chain of pointers from its arguments.
  bool is_dead_end = false;  // See dead_ends.h.
  bool ignored = false;      // A hostcall buffer, which replay serves by itself.
  bool is_shared = false;    // VRAM that another process can reach.
  bool coarse = false;       // Managed memory of which the program made some part coarse-grained.
  // GCC's kernargs, where the host clears what a running kernel prints. That can escape a comparison, so it is not
  // checked.
  bool is_mailbox = false;
  bool has_plain_use = false;  // A copy has used it, or it holds kernargs.
  bool was_locked = false;     // HIP may keep the lock after the program has given the pages back to its heap.
  // Of the program's own pages: the bytes that no call announced, and the outer pages of a lock that the caller may
  // have widened. The heap and the stack go on in those.
  RangeSet margins, edges;
  std::unique_ptr<Shadow> shadow;
  std::optional<std::vector<Range>> variables;  // Of a code object: the only part that can change.

  std::vector<User> users;  // For each queue, the last operation that named it.
  uint64_t last_kernel = 0;
  uint64_t lent_since = 0;  // The first kernel that was given this host memory and may have kept the pointer, or 0.

  uint64_t to_host(uint64_t address) const { return address - range.begin + host_address; }
  Range to_host(Range part) const { return Range::of(to_host(part.begin), part.size()); }
  Range from_host(Range part) const { return Range::of(part.begin - host_address + range.begin, part.size()); }

  // Whether no work can have written it yet.
  bool is_new_to_gpu() const { return kind == Kind::DEVICE && !variables && !escaped && !is_shared && users.empty(); }

  // Whether a kernel may find it without being given it.
  bool is_findable() const { return escaped || lent_since != 0; }

  bool is_dear_to_watch() const { return escaped && !in_vram && range.size() >= 4 * kMiB; }

  std::vector<Range> changeable_parts() const { return variables.value_or(std::vector{range}); }

  void note_lock(Range locked);
  void used_by(const WatchedOperation& operation);
  bool named_by_unfinished(const Work& work) const;
  void inherit(const Allocation& earlier);  // Its holds and its users.
};

class Allocations {
 public:
  using Node = std::map<uint64_t, Allocation>::node_type;

  Allocation& add(Allocation allocation);
  Node extract(uint64_t address);

  Allocation* at(uint64_t address) {
    if (!bounds_.contains(address)) return nullptr;
    Allocation*& recent = recent_[address / kPageSize % recent_.size()];
    return recent && recent->range.contains(address) ? recent : recent = find_containing(all_, address);
  }

  // The allocations that a word may be meant for: the one that it points into, and host memory that it lies just past,
  // as an end iterator does, or just before, as the base of an array that counts from 1 does. Any may be null.
  enum class Word { any, pointer, exact };  // Perhaps no pointer; surely one; one without bias, if any.
  std::array<Allocation*, 3> meant_by(uint64_t word, Word kind = Word::any) {
    return bounds_.contains(word) ? around(word, kind) : std::array<Allocation*, 3>{};
  }

  Allocation* first_overlapping(Range range);
  std::map<uint64_t, Allocation>& all() { return all_; }

  // Needs no lock. An allocator may be what asks, so it never waits for a thread that allocates.
  bool has_managed_in(Range range);

  // Notes the allocations that words of `bytes` may be meant for as escaped. Those in host memory join `to_expose`. A
  // word may lie at any offset, and may have begun in the bytes of the call before.
  void find_pointers(ByteView bytes);
  std::vector<uint64_t> to_expose;
  std::vector<uint64_t> pointers_into_vram;  // The first that was found for each allocation.
  void publish(uint64_t address);

  // The allocations that find_pointers() meets during `search`.
  std::set<Allocation*> targets_found_by(auto search) {
    targets_.emplace();
    search();
    return *std::exchange(targets_, std::nullopt);
  }

  // See dead_ends.h. Call note_way_to() for whatever work is given, or can find from now on.
  bool are_dead_ends_known = false;
  void note_way_to(const Allocation& allocation) {
    are_dead_ends_known &= allocation.is_dead_end || allocation.ignored;
  }
  bool may_be_found(const Allocation& allocation) const {
    return allocation.is_findable() && (allocation.is_dead_end || !are_dead_ends_known);
  }

 private:
  std::array<Allocation*, 3> around(uint64_t word, Word kind);
  void note_escaped(ByteView bytes);

  std::map<uint64_t, Allocation> all_;
  std::map<uint64_t, Allocation*> host_by_end_;
  Range bounds_{UINT64_MAX, 0};           // Of all words that may be meant for an allocation.
  Bytes seam_;                            // The last bytes that were searched for pointers.
  std::array<Allocation*, 61> recent_{};  // By page. A prime, since allocations start at round addresses.
  std::optional<std::set<Allocation*>> targets_;
  std::mutex managed_mutex_;
  std::map<uint64_t, uint64_t> managed_begin_by_end_;
};

}  // namespace hsarr::capture
