#include "emulator/observers/accesses.h"

#include <utility>

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

constexpr std::array kRangeLists{&Accesses::reads, &Accesses::writes, &Accesses::atomic_reads,
                                 &Accesses::atomic_writes};

void insert_once(std::vector<Inexact>& all, std::string_view operation, Inexact::Cause cause, bool is_wide) {
  const auto place = std::ranges::lower_bound(all, operation, std::less<std::string_view>(), &Inexact::operation);
  if (place == all.end() || place->operation != operation) all.insert(place, {std::string(operation), cause, is_wide});
}

bool spans_mappings(const Access& access, AddressRange range) {
  const Intent intent = access.writes ? Intent::write : Intent::read;
  MemoryView& memory = *access.gang.memory;
  return memory.find(range.address, 1, intent) && memory.find(range.address + range.size - 1, 1, intent);
}

class AccessObserver : public Observer {
 public:
  AccessObserver(AccessLog& log, const Workgroup& group) : log_(log) {
    if (group.kernel().preloaded.size != 0) seen_.reads.push_back(group.kernel().preloaded);
  }

  void access(const Access& access) override {
    if (access.space != Space::global) return;
    for_each_lane(access.lanes, [&](unsigned lane) {
      const AddressRange range{access.addresses[lane], access.size};
      if (!access.bytes_of(lane) && !spans_mappings(access, range)) return;
      if (access.reads) append_range(access.is_coherent ? seen_.atomic_reads : seen_.reads, range);
      if (access.writes) append_range(access.is_coherent ? seen_.atomic_writes : seen_.writes, range);
    });
  }

  void fence() override { seen_.fenced = true; }

  void inexact(const Instruction& step, Inexact::Cause cause) override {
    // Only integer division uses this reciprocal, and it then corrects the quotient.
    if (step.name == "v_rcp_iflag_f32") return;
    insert_once(seen_.inexact, step.name, cause, is_64_bit(step.result.type) || step.operation->shape.bytes == 8);
  }

  void end_turn() override { log_.add(seen_); }

 private:
  AccessLog& log_;
  Accesses seen_;  // In this turn.
};

}  // namespace

Observation AccessLog::observation() {
  return {Observation::Detail::global_memory,
          [this](const Workgroup& group) { return std::make_unique<AccessObserver>(*this, group); }};
}

void AccessLog::add(Accesses& more) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [operation, cause, is_wide] : more.inexact) insert_once(total_.inexact, operation, cause, is_wide);
  more.inexact.clear();
  total_.fenced |= std::exchange(more.fenced, false);
  for (const auto list : kRangeLists) {
    for (const AddressRange& range : more.*list) append_range(total_.*list, range);
    (more.*list).clear();
  }
}

Accesses AccessLog::accesses() const {
  Accesses all = total_;
  for (const auto list : kRangeLists) normalise(all.*list);
  return all;
}

}  // namespace hsarr::isa
