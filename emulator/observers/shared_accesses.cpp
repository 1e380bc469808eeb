#include "emulator/observers/shared_accesses.h"

#include <chrono>

#include "emulator/observers/search.h"

namespace hsarr::isa {
namespace {

class SharedAccessObserver final : public Observer {
 public:
  explicit SharedAccessObserver(SharedAccessLog& log) : log_(log) {}

  void access(const Access& access) override {
    if (access.space != Space::global) return;
    const auto [first, size] = access.extent();
    if (!log_.shared.overlaps(Range::of(first, size))) return;
    const Workgroup& group = *access.gang.group;
    const u64 pc = group.current().pc;
    // Nobody else writes during a turn, so a read that is repeated learns nothing.
    const std::tuple read(pc, first, size, access.wave.number);
    if (!access.writes && std::exchange(last_read_, read) == read) return;

    log_.operations.try_emplace(pc, group.current().name);
    const auto stamp = static_cast<u64>(std::chrono::steady_clock::now().time_since_epoch().count());
    const size_t earlier = log_.accesses.size();
    for_each_lane(access.lanes, [&](unsigned lane) {
      const u64 address = access.addresses[lane];
      const auto thread = static_cast<u16>(access.wave.thread(lane));
      SharedAccess* last = log_.accesses.size() > earlier ? &log_.accesses.back() : nullptr;
      if (last && last->bytes().end == address && last->first_thread + last->threads == thread) {
        ++last->threads;
      } else if (!last || !last->bytes().contains(Range::of(address, access.size))) {
        log_.accesses.push_back({stamp, address, pc, group.id(), thread, 1, static_cast<u8>(access.size),
                                 deed_of(access), access.is_coherent || access.is_atomic()});
      }
    });
  }

  void end_turn() override { last_read_ = {}; }

 private:
  SharedAccessLog& log_;
  std::tuple<u64, u64, u64, unsigned> last_read_;
};

}  // namespace

void SharedAccessLog::observe(Launch& launch) {
  launch.threads = 1;
  launch.observations.push_back({Observation::Detail::global_memory,
                                 [this](const Workgroup&) { return std::make_unique<SharedAccessObserver>(*this); }});
}

}  // namespace hsarr::isa
