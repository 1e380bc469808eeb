#include "analysis/races/fences.h"

#include <fmt/core.h>

#include <set>

#include "analysis/races/ranges.h"
#include "hsa/kernel_names.h"
#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

bool has_dispatch_without_acquire(TraceReader& trace) {
  for (const Event event : trace.events()) {
    if (!event.isPacket()) continue;
    const Packet packet = packet_of(event.getPacket());
    if (packet.kind() == Packet::Kind::dispatch && packet.acquire_scope() == HSA_FENCE_SCOPE_NONE) return true;
  }
  return false;
}

// Any packet on a GPU counts for all its queues, as it does in the hardware.
class FenceChecker {
 public:
  FenceChecker(TraceReader& trace, const SeenAccesses& seen) : trace_(trace), seen_(seen) {}

  std::vector<Race> find() && {
    walk(trace_, state_, [&](Event event) {
      if (event.isPacket() && state_.agent_of(event.getPacket().getQueue()) != 0) take_packet(event);
      if (event.isCopy()) take_copy(event.getCopy());
      if (event.isWrite()) take_write(event.getWrite());
      if (event.isCheck()) take_check(event.getCheck());
      if (event.isAllocate()) forget(Range::of(event.getAllocate().getAddress(), event.getAllocate().getSize()));
    });
    return std::move(found_);
  }

 private:
  struct Actor {
    uint64_t event = 0, operation = 0;
    std::optional<uint64_t> dispatch;
    const std::string* kernel = nullptr;
    unsigned release_scope = HSA_FENCE_SCOPE_SYSTEM;

    std::string text() const {
      if (dispatch) return fmt::format("dispatch {} ({})", *dispatch, shown_name(*kernel));
      return fmt::format(fmt::runtime(operation != 0 ? "the copy of event {}" : "the host (event {})"), event);
    }
    Race::Side side(bool writes) const { return {dispatch ? operation : 0, writes}; }
  };
  struct Change {
    Range range;
    Actor writer;
  };
  struct Caches {
    RangeSet read;                    // By any dispatch so far.
    std::vector<Change> stale;        // Changes to those bytes, since the last acquire.
    SpilledVector<Actor> unreleased;  // Dispatches since the last release to the system.
    RangeSet unreleased_bytes;
  };

  void take_packet(Event event) {
    const auto recorded = event.getPacket();
    const Packet packet = packet_of(recorded);
    const uint64_t gpu = state_.agent_of(recorded.getQueue());
    Caches& caches = caches_[gpu];
    if (packet.acquire_scope() != HSA_FENCE_SCOPE_NONE || packet.kind() == Packet::Kind::pm4) caches.stale.clear();
    const std::optional<KernelAccesses> ran = seen_.kernels.find(recorded.getOperation());
    if (ran) take_dispatch(recorded, *ran, gpu);
    // A kernel's own fence is taken to be of system scope, as at a barrier between GPUs.
    const bool releases_itself = ran && ran->fenced;
    if (releases_itself || packet.release_scope() == HSA_FENCE_SCOPE_SYSTEM || packet.kind() == Packet::Kind::pm4) {
      caches.unreleased = {};
      caches.unreleased_bytes = {};
    } else if (packet.release_scope() == HSA_FENCE_SCOPE_AGENT) {
      for (size_t earlier = caches.unreleased.size() - (ran ? 1 : 0); earlier-- > 0;) {
        if (std::exchange(caches.unreleased[earlier].release_scope, HSA_FENCE_SCOPE_AGENT) == HSA_FENCE_SCOPE_AGENT)
          break;
      }
    }
  }

  void take_dispatch(schema::Packet::Reader recorded, const KernelAccesses& accesses, uint64_t gpu) {
    const Packet packet = packet_of(recorded);
    const Actor actor{state_.events(), recorded.getOperation(), state_.dispatches(),
                      &*kernels_.insert(state_.kernel_name(kernel_object_of(recorded))).first, packet.release_scope()};
    const Range kernargs = Range::of(packet.kernarg_address(), recorded.getKernargs().size()).widened(64);
    Caches& caches = caches_[gpu];
    for (const Range range : accesses.reads) {
      if (kernargs.contains(range)) continue;
      check_acquire(actor, range, caches);
      check_release(actor, range, gpu);
    }
    for (const Range range : accesses.reads) {
      if (skips_acquires_ && !kernargs.contains(range)) caches.read.add(range);
    }
    for (const auto* ranges : {&accesses.writes, &accesses.atomic_writes}) {
      for (const Range range : *ranges) change(actor, range);
    }
    for (const Range range : accesses.writes) caches.unreleased_bytes.add(range);
    caches.unreleased.push_back(actor);
  }

  void take_copy(schema::Copy::Reader copy) {
    if (copy.getKind() == schema::Copy::Kind::PREFETCH || is_indirect(copy)) return;
    const Actor actor{state_.events(), copy.getOperation()};
    if (copy.getKind() != schema::Copy::Kind::FILL) {
      for (const Range row : rows_of(copy, copy.getSource())) check_release(actor, row, 0);
    }
    for (const Range row : rows_of(copy, copy.getDestination())) change(actor, row);
  }

  void take_write(schema::Write::Reader write) {
    if (write.getWriter() != schema::Write::Writer::HOST) return;
    const Range all = Range::of(write.getAddress(), write.getData().getSize());
    if (std::ranges::none_of(caches_, [&](const auto& entry) { return entry.second.read.overlaps(all); })) return;
    const Bytes mask = read_mask(trace_, write);
    for (const Range range :
         ranges_where(all, [&](uint64_t offset) { return mask.empty() || mask_has(mask, offset); })) {
      change({state_.events()}, range);
    }
  }

  void take_check(schema::Check::Reader check) {
    if (check.getEarly() || check.getCheckpoint() || is_in_vram(check.getAddress())) return;
    check_release({state_.events()}, Range::of(check.getAddress(), check.getExpected().getSize()), 0);
  }

  void forget(Range range) {
    for (auto& [gpu, caches] : caches_) {
      caches.read.remove(range);
      caches.unreleased_bytes.remove(range);
    }
  }

  bool is_in_vram(uint64_t address) const {
    const Buffer* buffer = state_.buffer_at(address);
    return buffer && buffer->kind == schema::Allocation::Kind::DEVICE;
  }

  void change(const Actor& writer, Range range) {
    for (auto& [gpu, caches] : caches_) {
      for (const Range cached : caches.read.within(range)) caches.stale.push_back({cached, writer});
      caches.read.remove(range);
    }
  }

  void check_acquire(const Actor& reader, Range range, Caches& caches) {
    const auto found =
        std::ranges::find_if(caches.stale, [&](const Change& stale) { return stale.range.overlaps(range); });
    if (found == caches.stale.end()) return;
    const uint64_t address = (found->range & range).begin;
    report(reader, found->writer, false, address,
           {fmt::format("{} reads {}, which {} changed after an earlier dispatch had read it", reader.text(),
                        state_.describe(address), found->writer.text()),
            "its packet has no acquire fence, so a cache may still hold the old bytes"});
    caches.stale.erase(found);
  }

  Actor last_writer(const Caches& caches, uint64_t address) const {
    const auto holds_it = [&](Range written) { return written.contains(address); };
    size_t index = caches.unreleased.size() - 1;
    while (!std::ranges::any_of(seen_.kernels.find(caches.unreleased[index].operation).value().writes, holds_it))
      --index;
    return caches.unreleased[index];
  }

  // Host memory may be uncached, so there any release will do. `gpu` is the reader's, or 0.
  void check_release(const Actor& reader, Range range, uint64_t gpu) {
    for (auto& [other_gpu, caches] : caches_) {
      if (other_gpu == gpu || !caches.unreleased_bytes.overlaps(range)) continue;
      const uint64_t address = caches.unreleased_bytes.within(range).front().begin;
      caches.unreleased_bytes.remove(range);
      const Actor writer = last_writer(caches, address);
      if (writer.release_scope != HSA_FENCE_SCOPE_NONE && !is_in_vram(address)) continue;
      report(writer, reader, true, address,
             {fmt::format("{} writes {}, which {} then reads", writer.text(), state_.describe(address), reader.text()),
              "no packet between them has a release fence of system scope, so the bytes may still be in a cache"});
    }
  }

  void report(const Actor& blamed, const Actor& other, bool blamed_writes, uint64_t address, const Message& message) {
    const Buffer* buffer = state_.buffer_at(address);
    const Finding finding{.kind = FindingKind::race,
                          .message = message,
                          .dispatch = blamed.dispatch,
                          .kernel = blamed.kernel ? *blamed.kernel : "",
                          .address = address,
                          .event = blamed.event,
                          .operation = blamed.operation,
                          .buffer = buffer ? std::optional(buffer->range.begin) : std::nullopt,
                          .detail = {.other_dispatch = other.dispatch, .other_event = other.event}};
    found_.push_back({finding, {blamed.side(blamed_writes), other.side(!blamed_writes)}});
  }

  TraceReader& trace_;
  const SeenAccesses& seen_;
  TraceState state_{trace_};
  const bool skips_acquires_ = has_dispatch_without_acquire(trace_);
  std::map<uint64_t, Caches> caches_;  // By GPU.
  std::set<std::string> kernels_;
  std::vector<Race> found_;
};

}  // namespace

std::vector<Race> find_missing_fences(TraceReader& trace, const SeenAccesses& seen) {
  return FenceChecker(trace, seen).find();
}

}  // namespace hsarr::analysis
