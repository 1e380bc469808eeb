#pragma once

// A trace's dispatches and copies with their results.

#include <map>
#include <set>

#include "analysis/diff/facets.h"
#include "analysis/stored_bytes.h"
#include "base/spilled_vector.h"

namespace hsarr::analysis {

// Bytes of the host's that an operation was given.
struct Upload : StoredBytes {
  size_t use = 0;      // Of a dispatch: which of its `uses` they are in.
  int64_t offset = 0;  // In that, or from the start of a copy's source.
};

struct WorkItem {
  uint64_t event = 0;
  uint64_t operation = 0;
  uint32_t thread = 0;
  uint64_t queue = 0;
  std::optional<uint64_t> dispatch;
  const std::string* title = nullptr;  // The first facet's value.
  uint64_t signature = 0;              // Of the facets that cannot be padding.
  uint64_t structures = 0;             // Of the others.
  uint64_t sample = 0;                 // Of the first bytes of its results, which tells like work on unlike data apart.
  SpilledVector<Use>::Slice uses;
  std::array<uint8_t, 2> fence_scopes{};  // A dispatch's acquire and release.

  std::string label() const;  // "dispatch 7 (scale)", "a copy at event 120"
};

// "dispatch 7 (scale): argument count is 3 in A, and 4 in B"
std::string first_mismatch_text(const WorkItem& item, const std::vector<FacetMismatch>& mismatches);

// Bytes that a check saw.
struct ResultBlock : StoredBytes {
  uint64_t address = 0;
  bool at_checkpoint = false;
  uint64_t history = 0;  // If several threads have had work write to its region: which work, in any order.
  std::shared_ptr<const StoredBytes> given;  // In locked memory: what the program had there.
};

struct ResultKey {
  size_t item = 0;
  uint64_t region = 0;  // 0 for what a copy delivered, which counts from its destination.
  uint64_t offset = 0;

  auto operator<=>(const ResultKey&) const = default;
};

class WorkList {
 public:
  explicit WorkList(TraceReader& trace);
  WorkList(const WorkList&) = delete;

  TraceReader& trace() const { return trace_; }
  const SpilledVector<WorkItem>& items() const { return items_; }
  std::span<const Use> uses_of(const WorkItem& item) const { return uses_[item.uses]; }
  std::span<const Upload> uploads_of(const WorkItem& item) const;
  const std::map<ResultKey, ResultBlock>& results() const { return results_; }  // They do not overlap.
  const std::string& failure() const { return failure_; }                       // Without addresses.
  const std::string& ending() const { return ending_; }
  const std::set<Hash>& code_objects() const { return code_objects_; }

  bool was_allocated(uint64_t address) const { return allocated_.overlaps(Range::of(address, 1)); }
  // For each of these items. Reads the trace again, as far as the last of them.
  std::vector<std::vector<Facet>> facets_of(const std::vector<size_t>& items) const;

 private:
  class Reader;

  TraceReader& trace_;
  SpilledVector<WorkItem> items_;
  SpilledVector<Use> uses_;
  std::unordered_map<uint64_t, std::vector<Upload>> uploads_;  // By the item's event.
  std::map<ResultKey, ResultBlock> results_;
  std::set<std::string> titles_;
  std::set<Hash> code_objects_;
  RangeSet allocated_;
  std::string failure_;
  std::string ending_;
};

}  // namespace hsarr::analysis
