// The program's own pages, which a driver with SVM lets the GPU use once they are announced.
//
// Announcements may overlap, while allocations may not, and the pages go away with no HSA call. So a range may grow or
// shrink. It is then logged as freed by the recorder itself, and what follows it inherits its bytes and its users.

#include <hsa/hsa_ext_amd.h>

#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"
#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

// The grain decides whether floating-point atomics work. Locks and attributes both set it, so the driver is asked.
bool has_coarse_part(Range range) {
  hsa_amd_svm_attribute_pair_t grain{HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED};
  return is_mapped(range) &&
         static_cast<uint32_t>(real(FunctionId::hsa_amd_svm_attributes_get, range.begin, range.size(), &grain, 1)) ==
             0 &&
         grain.value != HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED;
}

// A lock that outlived its pages must not be taken for a hold on whatever comes there next.
void drop_locks(Recording& recording, Range range) {
  auto& locks = recording.objects.locks;
  locks.erase(locks.lower_bound(range.begin), locks.lower_bound(range.end));
}

void drop(Recording& recording, Allocation& allocation) {
  drop_locks(recording, allocation.range);
  recording.memory.discard(allocation);
}

// Puts allocations at `ranges` in the place of the `earlier` ones.
void reshape(Recording& recording, const std::vector<Allocation*>& earlier, const std::vector<Range>& ranges,
             bool coarse) {
  std::vector<Allocations::Node> nodes;
  for (const Allocation* allocation : earlier) {
    recording.log.add([&](Builder event) { event.setFree(allocation->range.begin); });
    nodes.push_back(recording.memory.allocations().extract(allocation->range.begin));
  }
  std::vector<Allocation*> heirs;
  heirs.reserve(ranges.size());
  for (const Range range : ranges) {
    heirs.push_back(&announce(recording, nullptr,
                              {.range = range, .kind = Allocation::Kind::MANAGED, .holds = 0, .coarse = coarse},
                              coarse ? recording.machine.coarse_system_pool() : 0));
    heirs.back()->margins.add(range);
  }
  for (Allocation* allocation : earlier) {
    for (Allocation* heir : heirs) heir->inherit(*allocation);
    recording.memory.host().hand_over(*allocation, heirs);
  }
}

}  // namespace

bool register_managed(Recording& recording, Range announced) {
  Allocations& allocations = recording.memory.allocations();
  const Range range = announced.widened(kPageSize);
  if (range.empty()) return false;
  std::vector<Allocation*> earlier;
  Range joined = range;
  for (Range rest = range; Allocation* known = allocations.first_overlapping(rest);) {
    if (known->kind != Allocation::Kind::MANAGED) return false;
    rest.begin = known->range.end;
    if (is_mapped(known->range)) {
      earlier.push_back(known);
      joined = {std::min(joined.begin, known->range.begin), std::max(joined.end, known->range.end)};
    } else {
      drop(recording, *known);  // The C library's own calls of munmap are not seen.
    }
  }
  const bool coarse = has_coarse_part(joined);
  if (earlier.empty() || earlier.front()->range != joined || earlier.front()->coarse != coarse) {
    reshape(recording, earlier, {joined}, coarse);
  }
  Allocation& allocation = *allocations.at(range.begin);
  ++allocation.holds;
  allocation.margins.remove(announced);
  return true;
}

void on_svm_register(Recorder& recorder, Call& call) {
  record_after(recorder, call);
  if (call.succeeded())
    recorder.record([&](Recording& recording) { register_managed(recording, Range::of(call["ptr"], call["size"])); });
}

void end_managed(Recording& recording, Range range) {
  range = range.widened(kPageSize);
  recording.poll();
  for (Range rest = range; Allocation* known = recording.memory.allocations().first_overlapping(rest);) {
    rest.begin = known->range.end;
    if (known->kind != Allocation::Kind::MANAGED) continue;
    std::vector<Range> left{{known->range.begin, range.begin}, {range.end, known->range.end}};
    std::erase_if(left, [](Range part) { return part.empty(); });
    left.empty() ? drop(recording, *known) : reshape(recording, {known}, left, known->coarse);
  }
  drop_locks(recording, range);
}

void before_unmap(Recorder& recorder, Range range) {
  if (InsideRuntime::now() || Recorder::this_thread_holds_lock() ||
      !recorder.has_managed_in(range.widened(kPageSize))) {
    return;
  }
  recorder.record([&](Recording& recording) { end_managed(recording, range); });
}

}  // namespace hsarr::capture
