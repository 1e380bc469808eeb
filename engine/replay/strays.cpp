#include "engine/replay/strays.h"

#include <fmt/core.h>

#include "hsa/kernel_names.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

constexpr double kTrackingSlowdown = 8;

// A dispatch that used bytes which were not compared at its launch.
struct Stray {
  uint64_t operation = 0;
  uint64_t event = 0;
  std::string name;
  uint64_t address = 0;  // Of one such byte.
  RangeSet read;
};

// A replay in which the emulator reports every access.
class TrackedReplay {
 public:
  TrackedReplay(const ReplayRunner& emulator, replay::Request request) : trace_(request.trace) {
    emulator::Settings settings = emulator.device().settings();
    settings.report_accesses = true;
    request.timeout *= kTrackingSlowdown;
    ReplayOutput output = emulator.run(request, settings);
    result_ = std::move(output.result);
    for (emulator::Record& record : output.records) {
      if (auto* seen = std::get_if<emulator::AccessRecord>(&record))
        accesses_[seen->work.correlation] = std::move(seen->accesses);
    }
    TraceState state(trace_);
    walk(trace_, state, [&](Event event) {
      if (state.is_dispatch(event)) add_if_stray(state, event.getPacket());
    });
  }

  const replay::Result& result() const { return result_; }

  std::span<const Stray> strays() const { return strays_; }
  std::span<const Stray> strays_before(const Finding& failure) const {
    return {strays_.begin(), std::ranges::upper_bound(strays_, failure.event.value_or(UINT64_MAX), {}, &Stray::event)};
  }

  // For each byte that these strays read, the next value that the trace has, for the first of them that read it.
  std::vector<replay::LateFind> late_finds(std::span<const Stray> strays);

 private:
  void add_if_stray(const TraceState& state, schema::Packet::Reader packet);
  RangeSet bytes_of(uint64_t operation, std::initializer_list<std::vector<isa::AddressRange> isa::Accesses::*> kinds);
  RangeSet reads_of(uint64_t operation) {
    return bytes_of(operation, {&isa::Accesses::reads, &isa::Accesses::atomic_reads});
  }
  RangeSet writes_of(uint64_t operation) {
    return bytes_of(operation, {&isa::Accesses::writes, &isa::Accesses::atomic_writes});
  }
  replay::LateFind part_of(schema::Write::Reader write, Range part, uint64_t operation);

  TraceReader trace_;
  replay::Result result_;
  std::unordered_map<uint64_t, isa::Accesses> accesses_;  // By operation.
  std::vector<Stray> strays_;
};

RangeSet TrackedReplay::bytes_of(uint64_t operation,
                                 std::initializer_list<std::vector<isa::AddressRange> isa::Accesses::*> kinds) {
  RangeSet bytes;
  for (const auto kind : kinds) {
    for (const auto [address, size] : accesses_[operation].*kind) bytes.add(Range::of(address, size));
  }
  return bytes;
}

void TrackedReplay::add_if_stray(const TraceState& state, schema::Packet::Reader packet) {
  if (!packet.hasUncompared()) return;
  Stray stray{packet.getOperation(), state.events()};
  const RangeSet reads = reads_of(stray.operation), writes = writes_of(stray.operation);
  for (const auto span : packet.getUncompared()) {
    const Range uncompared = Range::of(span.getAddress(), span.getSize());
    for (const Range part : writes.within(uncompared)) stray.address = part.begin;
    for (const Range part : reads.within(uncompared)) stray.read.add(part);
  }
  if (!stray.read.empty()) stray.address = stray.read.within().front().begin;
  if (stray.address == 0) return;
  stray.name = fmt::format("dispatch {} ({})", state.dispatches(),
                           shown_name(state.kernel_name(packet_of(packet).dispatch().kernel_object)));
  strays_.push_back(std::move(stray));
}

replay::LateFind TrackedReplay::part_of(schema::Write::Reader write, Range part, uint64_t operation) {
  const Bytes bytes = trace_.read(write.getData()), mask = read_mask(trace_, write);
  replay::LateFind find{operation, part.begin, Bytes(part.size()), Bytes(align_up(part.size(), 8) / 8)};
  for (size_t i = 0, offset = part.begin - write.getAddress(); i < part.size(); ++i, ++offset) {
    find.bytes[i] = bytes[offset];
    find.mask[i / 8] |= (mask.empty() || mask_has(mask, offset)) << (i % 8);
  }
  return find;
}

std::vector<replay::LateFind> TrackedReplay::late_finds(std::span<const Stray> strays) {
  struct FirstRead {
    Range range;
    uint64_t operation = 0;
  };
  std::map<uint64_t, FirstRead> first_reads;
  RangeSet read, awaited;  // The second has those whose next value is yet to come.
  std::vector<replay::LateFind> finds;

  const auto take_stray = [&](const Stray& stray) {
    RangeSet fresh = stray.read;
    for (const Range range : stray.read.within()) {
      for (const Range known : read.within(range)) fresh.remove(known);
    }
    for (const Range range : fresh.within()) {
      first_reads[range.begin] = {range, stray.operation};
      read.add(range);
      awaited.add(range);
    }
  };
  const auto take_write = [&](schema::Write::Reader write) {
    for (const Range part : awaited.within(Range::of(write.getAddress(), write.getData().getSize()))) {
      awaited.remove(part);
      if (write.getWriter() == schema::Write::Writer::DEVICE) continue;
      for (auto next = first_ending_after(first_reads, part.begin); next != first_reads.end() && next->first < part.end;
           ++next) {
        finds.push_back(part_of(write, part & next->second.range, next->second.operation));
      }
    }
  };
  for (const Event event : trace_.events()) {
    if (event.isWrite()) take_write(event.getWrite());
    if (!event.isPacket()) continue;
    const uint64_t operation = event.getPacket().getOperation();
    if (!strays.empty() && strays.front().operation == operation) {
      take_stray(strays.front());
      strays = strays.subspan(1);
    }
    for (const Range result : writes_of(operation).within()) awaited.remove(result);  // Those must be computed.
  }
  return finds;
}

// Why the failure may be the trace's, or nothing.
std::string excuse_by(const ReplayRunner& emulator, const replay::Request& request, const Finding& failure) {
  const TrackedReplay tracked(emulator, bare_request(request));
  if (!tracked.result().failure) return "";  // The trace has all that its own kernels need.
  if (const auto strays = tracked.strays_before(failure); !strays.empty()) {
    return fmt::format("{} went beyond those, to {:#x}", strays.front().name, strays.front().address);
  }
  return tracked.result().outcome == replay::Outcome::unsupported
             ? "the emulator cannot tell whether they kept to those"
             : "";
}

}  // namespace

bool may_have_strayed(const replay::Result& result) {
  return result.has_uncompared && result.failure && !result.reproduced && result.failure->kind != FindingKind::status &&
         result.outcome != replay::Outcome::unsupported;
}

std::vector<std::vector<replay::LateFind>> places_for_late_finds(const ReplayRunner& emulator,
                                                                 const replay::Request& request) {
  TrackedReplay tracked(emulator, request);
  if (!tracked.result().failure) return {};
  const std::span<const Stray> earlier = tracked.strays_before(*tracked.result().failure);
  if (earlier.empty()) return {};
  // New input is there before its first reader. A table that all read has changed just before the one that failed.
  return {tracked.late_finds(tracked.strays()), tracked.late_finds(earlier.last(1))};
}

void allow_for_strays(const ReplayRunner& runner, const replay::Request& request, replay::Result& result) {
  if (!may_have_strayed(result)) return;
  const std::string excuse =
      runner.device().kind() == DeviceKind::emulator
          ? excuse_by(runner, request, *result.failure)
          : excuse_by(ReplayRunner(request, {.kind = DeviceKind::emulator}), request, *result.failure);
  if (excuse.empty()) return;
  result.outcome = replay::Outcome::unsupported;
  result.failure->kind = FindingKind::unsupported;
  result.failure->message = result.failure->message.after(
      fmt::format("The recorder compared only the slices of a pinned buffer that kernels seemed to use, and {}. Record "
                  "with --scan-all, since this proves nothing: ",
                  excuse));
}

}  // namespace hsarr::engine
