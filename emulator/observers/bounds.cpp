#include "emulator/observers/bounds.h"

#include <atomic>

#include "emulator/isa/ops/memory/buffer.h"
#include "emulator/observers/pointers.h"

namespace hsarr::isa {
namespace {

class BoundsSearch final : public Search {
 public:
  BoundsSearch(Subject subject, const DispatchFacts& facts, const Allocations& allocations, u64 kernarg_address,
               std::span<const u32> kernargs)
      : Search(subject),
        facts(facts),
        allocations(allocations),
        pointers(allocations, subject.correlation, kernarg_address, kernargs),
        was_used_in_bounds(kernargs.size()) {}

  std::unique_ptr<Observer> observe(const Workgroup& group) override;

  // An argument that only ever leads into the buffer next door is that one's end pointer, or its one-based pointer.
  std::vector<Flaw> take_flaws() override {
    std::vector<Flaw> flaws = log.take();
    for (Flaw& flaw : next_door.take()) {
      if (was_used_in_bounds[*flaw.pointer->kernarg_offset / 4]) flaws.push_back(std::move(flaw));
    }
    return flaws;
  }

  const DispatchFacts& facts;
  const Allocations& allocations;
  const PointerTable pointers;
  std::vector<std::atomic<bool>> was_used_in_bounds;  // By argument.
  FlawLog next_door;
};

class BoundsObserver final : public Observer {
 public:
  BoundsObserver(BoundsSearch& search, const Workgroup& group) : search_(search), tracker_(search.pointers, group) {}

  void before(const Step& step) override {
    step_ = &step;
    tracker_.before(step);
    if (step.in.format == Format::mubuf && step.in.has_offset && !step.in.has_index) {
      step.gang.for_each_wave([&](const WaveView& wave) { check_descriptor(wave); });
    }
  }

  void access(const Access& access) override {
    tracker_.access(*step_, access);
    access.space == Space::global ? check_global(access) : check_segment(access);
  }

  void after(const Step& step) override { tracker_.after(step); }

 private:
  bool is_alive(const Allocation* buffer) const { return buffer && search_.subject.correlation < buffer->end; }

  void report(FlawLog& log, Flaw::Kind kind, const Access& access, unsigned lane, auto complete) {
    log.add(*access.gang.turn, {kind, step_->site(access.wave)}, 1, [&](Flaw& flaw) {
      flaw.party = search_.subject.party(step_->place(access.wave.thread(lane)), deed_of(access));
      flaw.space = access.space;
      flaw.address = access.addresses[lane];
      flaw.size = access.size;
      complete(flaw);
    });
  }

  bool has_overflowed_stack(const Access& access, u64 limit) const {
    const std::span<const u64> calls = access.gang.observers->calls_of(access.wave.number);
    if (access.space != Space::private_memory || calls.empty()) return false;
    // Where private memory is reached through a buffer descriptor, the stack pointer counts the bytes of a whole wave.
    const u64 used =
        access.wave.state.scalars[kStackPointer] / (access.gang.kernel().has_private_base ? access.gang.wave_size : 1);
    const bool is_in_frame = step_->in.format == Format::mubuf ? !step_->in.has_offset : !step_->in.sources[0];
    return used > limit || is_in_frame || std::ranges::count(calls, calls.back()) > 1;
  }

  void check_segment(const Access& access) {
    const Launch& launch = access.gang.kernel().launch;
    const u64 limit = access.space == Space::lds ? launch.group_segment_size : launch.private_segment_size;
    if (const AddressRange extent = access.extent(); extent.address + extent.size <= limit) return;
    // Assembly code gets zeros, or drops a store, by an address that is past any LDS.
    constexpr u64 kPastAnyLds = 1 << 20;
    const bool may_be_meant = search_.facts.is_hand_written && access.space == Space::lds;
    const Flaw::Kind kind =
        has_overflowed_stack(access, limit) ? Flaw::Kind::stack_overflow : Flaw::Kind::outside_segment;
    for_each_lane(access.lanes, [&](unsigned lane) {
      if (access.addresses[lane] + access.size <= limit || (may_be_meant && access.addresses[lane] >= kPastAnyLds))
        return;
      report(search_.log, kind, access, lane, [&](Flaw& flaw) { flaw.limit = limit; });
    });
  }

  // Compilers widen a scalar load to a power of two where its alignment allows, so the rest of its last half may be
  // unused.
  AddressRange bytes_meant(const Access& access, unsigned lane) const {
    const u64 address = access.addresses[lane];
    const bool may_be_widened = step_->in.format == Format::smem && !access.writes && address % access.size == 0;
    return {address, !may_be_widened || access.size == 8 ? access.size : access.size == 4 ? 1 : access.size / 2 + 1};
  }

  void check_global(const Access& access) {
    const Tag tag = tracker_.address_tag(access.wave);
    const bool is_tagged = tag.lanes != 0 && tag.pointer != PointerTable::kDifference;
    const Allocation* origin = is_tagged ? search_.pointers.buffer(tag.pointer) : nullptr;
    const u64 bound = origin && !origin->is_piece ? tag.lanes & access.lanes : 0;
    const auto note_use = [&] {
      if (tag.pointer < search_.pointers.arguments() && !search_.was_used_in_bounds[tag.pointer])
        search_.was_used_in_bounds[tag.pointer] = true;
    };
    const AddressRange extent = access.extent();
    if (bound != 0 && is_alive(origin) && origin->holds(extent)) return note_use();
    if (bound == 0 && is_allocated(extent)) return;

    for_each_lane(access.lanes, [&](unsigned lane) {
      const AddressRange bytes = bytes_meant(access, lane);
      const auto complete = [&](Flaw& flaw) {
        if (is_tagged && field(tag.lanes, lane)) flaw.pointer = search_.pointers.pointer(tag.pointer);
      };
      if (!field(bound, lane)) {
        if (is_allocated({bytes.address, 1}) && is_allocated({bytes.address + bytes.size - 1, 1})) return;
        const Allocation* buffer = search_.allocations.while_running(bytes.address, search_.subject.correlation);
        if (!buffer && !search_.allocations.is_near_one(bytes.address) && access.bytes_of(lane)) return;
        report(search_.log, buffer && !is_alive(buffer) ? Flaw::Kind::freed_buffer : Flaw::Kind::outside_buffer, access,
               lane, complete);
      } else if (!origin->holds(bytes)) {
        if (is_allocated(bytes) && search_.pointers.may_be_for(tag.pointer, *latest_)) return;
        report(is_next_door(tag.pointer, bytes) ? search_.next_door : search_.log, Flaw::Kind::outside_buffer, access,
               lane, complete);
      } else if (!is_alive(origin)) {
        report(search_.log, Flaw::Kind::freed_buffer, access, lane, complete);
      } else {
        note_use();
      }
    });
  }

  bool is_allocated(AddressRange bytes) {
    if (latest_ && latest_->holds(bytes)) return true;
    const Allocation* buffer = search_.allocations.while_running(bytes.address, search_.subject.correlation);
    if (!is_alive(buffer)) return false;
    latest_ = buffer;
    return buffer->holds(bytes);
  }

  bool is_next_door(PointerTable::Id id, AddressRange bytes) {
    if (id >= search_.pointers.arguments() || !is_allocated(bytes)) return false;
    const u64 value = search_.pointers.pointer(id).value;
    return value == latest_->address + latest_->size || latest_->address - value <= kLargestBias;
  }

  // Kernels cut accesses off on purpose, so this looks only for a size that has lost its upper bits.
  void check_descriptor(const WaveView& wave) {
    const Instruction& in = step_->in;
    const Tag tag = tracker_.address_tag(wave);
    const Allocation* buffer =
        tag.lanes != 0 && tag.pointer != PointerTable::kDifference ? search_.pointers.buffer(tag.pointer) : nullptr;
    const BufferDescriptor descriptor(in.gpu, wave.state, in.base.index);
    constexpr u64 kWrap = u64{1} << 32, kMeantToBeCut = u64{1} << 31;
    if (!buffer || descriptor.records == 0 || !buffer->holds({descriptor.base, kWrap + descriptor.records})) return;
    for_each_lane(wave.active, [&](unsigned lane) {
      const u64 offset = u64{wave.row(in.sources[0].index)[lane]} + in.immediate + wave.state.read<u32>(in.sources[2]);
      if (offset < descriptor.records || offset >= kMeantToBeCut) return;
      search_.log.add(*step_->gang.turn, {Flaw::Kind::cut_by_descriptor, in.pc}, 1, [&](Flaw& flaw) {
        flaw.party = search_.subject.party(step_->place(wave.thread(lane)),
                                           in.operation->has(kStores) ? Deed::writes : Deed::reads);
        flaw.address = descriptor.base + offset;
        flaw.size = in.operation->shape.bytes;
        flaw.limit = descriptor.records;
        flaw.pointer = search_.pointers.pointer(tag.pointer);
      });
    });
  }

  BoundsSearch& search_;
  PointerTracker tracker_;

  const Step* step_ = nullptr;
  const Allocation* latest_ = nullptr;
};

std::unique_ptr<Observer> BoundsSearch::observe(const Workgroup& group) {
  return std::make_unique<BoundsObserver>(*this, group);
}

}  // namespace

std::unique_ptr<Search> search_bounds(Subject subject, const DispatchFacts& facts, const Allocations& allocations,
                                      u64 kernarg_address, std::span<const u32> kernargs) {
  return std::make_unique<BoundsSearch>(subject, facts, allocations, kernarg_address, kernargs);
}

}  // namespace hsarr::isa
