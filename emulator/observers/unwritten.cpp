#include "emulator/observers/unwritten.h"

#include <bitset>

#include "emulator/observers/dependence.h"

namespace hsarr::isa {
namespace {

// Beyond these, the reads of one instruction in one dispatch are all put down to the same thread.
constexpr unsigned kOriginsOfInstruction = 4096;
constexpr size_t kOriginsInAll = 500'000;

constexpr u64 kPrivateSpacing = u64{1} << 20;  // From one thread's private memory to the next, in `private_`.

class UnwrittenSearch final : public Search {
 public:
  UnwrittenSearch(Subject subject, const DispatchFacts& facts, const Allocations& allocations, UnwrittenMemory& memory)
      : Search(subject), facts(facts), allocations(allocations), memory(memory) {}

  std::unique_ptr<Observer> observe(const Workgroup& group) override;
  bool needs_one_thread() const override { return true; }

  // The host may change its memory unseen, so what is stored there is a result at once, and then forgotten.
  std::vector<Flaw> take_flaws() override {
    for (const Range range : std::exchange(stored_for_host, {}).within()) {
      memory.judge_result(range, subject, log);
      memory.bytes.make_known(range);
    }
    std::vector<Flaw> flaws = log.take();
    if (!reads_past_guarded_load_) std::ranges::move(uses_of_registers.take(), std::back_inserter(flaws));
    return flaws;
  }

  u32 origin_for(const Step& step, unsigned thread, Space space, u64 address) {
    auto& [latest, count] = origins_[{step.in.pc, space}];
    reads_past_guarded_load_ |=
        count == 0 && space == Space::registers && address < kVectorRegisters && loaded_registers[address];
    if (count == 0 || (count < kOriginsOfInstruction && memory.origins() < kOriginsInAll)) {
      latest = memory.add({subject, step.in.pc, step.gang.group->id(), thread, step.in.name, space, address});
      ++count;
    }
    return latest;
  }

  const DispatchFacts& facts;
  const Allocations& allocations;
  UnwrittenMemory& memory;
  RangeSet stored_for_host;
  // A guarded load leaves its register unwritten for the elements past the end, and libraries compute on with those and
  // drop the outcome. So where such a register decides a branch or a place in LDS and nothing more, that is no flaw.
  std::bitset<kVectorRegisters> loaded_registers;
  FlawLog uses_of_registers;

 private:
  std::map<std::pair<u64, Space>, std::pair<u32, unsigned>> origins_;
  bool reads_past_guarded_load_ = false;
};

bool is_in_whole_bytes(u32 bits) { return (bits & 0x01010101) * 0xff == bits; }

class UnwrittenObserver final : public Observer {
 public:
  UnwrittenObserver(UnwrittenSearch& search, const Workgroup& group) : search_(search), waves_(group.waves()) {
    const Kernel& kernel = group.kernel();
    constexpr unsigned kFirstSpecialScalar = 102;
    for (UnknownRegisters& wave : waves_) {
      wave.vectors.mark_all(low_bits(kernel.first_wave.size));
      for (unsigned index = 0; index < kernel.initial_vectors(); ++index) wave.vectors.clear(index, ~u64{0});
      std::fill_n(wave.scalars.begin(), kernel.initial_scalars(), kKnown);
      std::fill(wave.scalars.begin() + kFirstSpecialScalar, wave.scalars.end(), kKnown);
      wave.scalars[kVcc] = wave.scalars[kVcc + 1] = {};
    }
    lds_.make_fresh(Range::of(0, align_up(kernel.lds_size, 4096)));
    if (kernel.private_size != 0) private_.make_fresh(Range::of(0, kMostThreads * kPrivateSpacing));
  }

  void before(const Step& step) override {
    step_ = &step;
    if (step.flow.reads.empty() && step.flow.writes.empty()) return;
    step.gang.for_each_wave([&](const WaveView& wave) {
      if (step.flow.unit == Dataflow::Unit::memory) {
        start_access(wave);
      } else if (depends_on_unknown(wave)) {
        compute(wave);
      } else {
        make_results_known(wave);
      }
      if (std::exchange(has_used_register_, false)) forget_registers(wave);
    });
  }

  void access(const Access& access) override {
    if (access.space == Space::global && access.writes) note_buffer(access);
    if (access.is_atomic()) return update(access);
    access.writes ? store(access) : load(access);
  }

 private:
  UnknownBytes& memory_of(const Access& access) {
    return access.space == Space::global ? search_.memory.bytes : access.space == Space::lds ? lds_ : private_;
  }

  static u64 address_of(const Access& access, unsigned lane) {
    return access.addresses[lane] +
           (access.space == Space::private_memory ? access.wave.thread(lane) * kPrivateSpacing : 0);
  }

  bool is_all_known(const Access& access) {
    const AddressRange extent = access.extent();
    return access.space != Space::private_memory &&
           memory_of(access).is_all_known(Range::of(extent.address, extent.size));
  }

  // What is out of reach reads as zero, or faults.
  static u64 lanes_in_reach(const Access& access) {
    if (access.space == Space::global) return access.lanes;
    const u64 size = access.space == Space::lds ? access.gang.kernel().lds_size : access.gang.kernel().private_size;
    u64 lanes = 0;
    for_each_lane(access.lanes,
                  [&](unsigned lane) { lanes |= u64{access.addresses[lane] + access.size <= size} << lane; });
    return lanes;
  }

  bool uses_vectors() const { return step_->in.format != Format::smem; }

  // A register's value, which this step reads.
  Unknown take(const WaveView& wave, bool is_vector, unsigned index, unsigned lane) {
    Unknown value = waves_[wave.number].at(is_vector, index, lane);
    if (value.bits != 0 && value.origin == 0 && !search_.facts.only_copies) {
      value.origin =
          search_.origin_for(*step_, wave.thread(lane), Space::registers, is_vector ? index : kVectorRegisters + index);
    }
    return value;
  }

  void put(const WaveView& wave, bool is_vector, unsigned index, unsigned lane, Unknown value) {
    UnknownRegisters& unknown = waves_[wave.number];
    if (!is_vector) {
      unknown.scalars[index] = value;
    } else {
      value.bits == 0 ? unknown.vectors.clear(index, u64{1} << lane) : unknown.vectors.set(index, lane, value);
    }
  }

  void make_known(const WaveView& wave, const Registers& registers, u64 lanes) {
    UnknownRegisters& unknown = waves_[wave.number];
    for (unsigned index = registers.first; index < registers.end(); ++index) {
      if (registers.is_vector) {
        unknown.vectors.clear(index, lanes);
      } else {
        unknown.scalars[index] = kKnown;
      }
    }
  }

  u64 lanes_written(const WaveView& wave) const {
    return step_->in.operation->has(kMatrix) ? wave.all_lanes() : wave.active;
  }

  void make_results_known(const WaveView& wave) {
    for (const Registers& written : step_->flow.writes) make_known(wave, written, lanes_written(wave));
  }

  bool depends_on_unknown(const WaveView& wave) const {
    const Dataflow& flow = step_->flow;
    if (flow.unit == Dataflow::Unit::other) return false;
    const UnknownRegisters& unknown = waves_[wave.number];
    u64 lanes = 0;
    for (const Registers& read : flow.reads) lanes |= unknown.lanes_of(read);
    if (flow.keeps_part && !flow.writes.empty() && flow.writes.begin()->is_vector)
      lanes |= unknown.lanes_of(*flow.writes.begin());
    return (flow.crosses_lanes || step_->in.format < Format::smem ? lanes : lanes & wave.active) != 0;
  }

  // The source to blame for a result in this lane. One that has been read before is likelier than an untouched one.
  Unknown culprit(const WaveView& wave, unsigned lane) {
    const UnknownRegisters& unknown = waves_[wave.number];
    std::optional<std::tuple<bool, unsigned, unsigned>> best;
    int best_rank = -1;
    for (const Registers& read : step_->flow.reads) {
      for (unsigned index = read.first; index < read.end(); ++index) {
        const u64 elsewhere = read.is_vector && step_->flow.crosses_lanes ? unknown.vectors.lanes(index) : 0;
        const unsigned from =
            elsewhere == 0 || field(elsewhere, lane)
                ? lane
                : std::countr_zero((elsewhere & wave.active) != 0 ? elsewhere & wave.active : elsewhere);
        const Unknown value = unknown.at(read.is_vector, index, from);
        const int rank = value.bits == 0                                                 ? -1
                         : value.origin == 0                                             ? 0
                         : search_.memory.origin(value.origin).space == Space::registers ? 1
                                                                                         : 2;
        if (rank <= best_rank) continue;
        best_rank = rank;
        best = {read.is_vector, index, from};
      }
    }
    return best ? take(wave, std::get<0>(*best), std::get<1>(*best), std::get<2>(*best)) : kKnown;
  }

  bool only_moves(const WaveView& wave, unsigned lane) const {
    if (step_->flow.arithmetic != Dataflow::Arithmetic::selection)
      return step_->flow.arithmetic == Dataflow::Arithmetic::move;
    const Registers& flag = *(step_->flow.reads.end() - 1);
    const auto& scalars = waves_[wave.number].scalars;
    return flag.first == kScc ? scalars[kScc].bits == 0 : !field(scalars[flag.first + lane / 32].bits, lane % 32);
  }

  void report_use(Flaw::Kind kind, const WaveView& wave, unsigned lane, Unknown value, bool may_be_harmless = true) {
    if (value.origin == 0) return;
    const Origin& origin = search_.memory.origin(value.origin);
    const bool is_in_doubt = may_be_harmless && origin.space == Space::registers && origin.address < kVectorRegisters;
    (is_in_doubt ? search_.uses_of_registers : search_.log).add({kind, origin.pc, step_->in.pc}, 1, [&](Flaw& flaw) {
      origin.describe(flaw);
      flaw.other = search_.subject.party(step_->place(wave.thread(lane)));
    });
    has_used_register_ |= is_in_doubt;
  }

  // What follows from a use that has been noted is not followed further.
  void forget_registers(const WaveView& wave) {
    UnknownRegisters& unknown = waves_[wave.number];
    const auto is_from_register = [&](Unknown value) {
      return value.origin != 0 && search_.memory.origin(value.origin).space == Space::registers;
    };
    std::ranges::replace_if(unknown.scalars, is_from_register, kKnown);
    for (unsigned index = 0; index < step_->gang.kernel().allocated_vectors; ++index) {
      for_each_lane(unknown.vectors.lanes(index), [&](unsigned lane) {
        if (is_from_register(unknown.at(true, index, lane))) unknown.vectors.clear(index, u64{1} << lane);
      });
    }
  }

  void compute(const WaveView& wave) {
    const Dependence& dependence = find_dependence(*step_, wave, waves_[wave.number]);
    const unsigned first_lane = wave.state.first_active_lane();
    if (dependence.decides_branch)
      report_use(Flaw::Kind::unwritten_branch, wave, first_lane, culprit(wave, first_lane));

    // All are worked out before any is changed, since a result may be a source too.
    results_.clear();
    size_t number = 0;
    for (const Registers& written : step_->flow.writes) {
      for (unsigned index = written.first; index < written.end(); ++index) {
        const auto& bits = dependence.bits[number++];
        const u64 lanes = !written.is_vector ? 1 : step_->flow.crosses_lanes ? wave.all_lanes() : wave.active;
        for_each_lane(lanes, [&](unsigned lane) { work_out(wave, written, index, lane, bits[lane]); });
      }
    }
    for (const auto& [is_vector, index, lane, value] : results_) put(wave, is_vector, index, lane, value);
  }

  void work_out(const WaveView& wave, const Registers& written, unsigned index, unsigned lane, u32 bits) {
    const Unknown old = waves_[wave.number].at(written.is_vector, index, lane);
    if (bits == 0 && old.bits == 0) return;
    const bool is_mask = !written.is_vector && (is_vector_alu(step_->in.format) || index / 2 == kExec / 2) &&
                         !step_->in.operation->has(kScalarResult);
    const unsigned source_lane = written.is_vector      ? lane
                                 : is_mask && bits != 0 ? 32 * (index - written.first) + std::countr_zero(bits)
                                                        : wave.state.first_active_lane();
    const bool is_kept = written.is_vector && step_->flow.keeps_part && (bits & ~old.bits) == 0 &&
                         (old.origin == 0 || !field(wave.active, lane));
    Unknown value = bits == 0 || is_kept ? kKnown : culprit(wave, source_lane % wave.state.size);
    if (value.bits == 0) {
      value = old;
    } else {
      value.is_computed |= !only_moves(wave, source_lane % wave.state.size) || !is_in_whole_bytes(bits);
    }
    value.bits = bits;
    if (!written.is_vector && index / 2 == kExec / 2 && bits != 0) {
      report_use(Flaw::Kind::unwritten_branch, wave, source_lane % wave.state.size, value);
      value = kKnown;
    }
    results_.push_back({written.is_vector, index, lane, value});
  }

  // Of an LDS instruction. In doubt, it does.
  bool changes_lds(const WaveView& wave, unsigned lane) const {
    const Instruction& in = step_->in;
    if (!in.operation->has(kStores)) return false;
    const u32 data = wave.row(in.sources[1].index)[lane];
    if (in.operation->atomic) return data != 0 || !in.name.starts_with("ds_add");
    const u64 address = u64{wave.row(in.sources[0].index)[lane]} + in.immediate;
    const std::span<const std::byte> lds = step_->gang.group->lds();
    const unsigned size = in.operation->shape.bytes;
    return size > sizeof data || address + size > lds.size() || std::memcmp(&lds[address], &data, size) != 0;
  }

  void start_access(const WaveView& wave) {
    const UnknownRegisters& unknown = waves_[wave.number];
    const Semantics& operation = *step_->in.operation;
    const u64 lanes = uses_vectors() ? wave.active : 1;
    if (operation.atomic) std::fill_n(&atomic_data_[wave.first_lane], wave.state.size, kKnown);
    for (const Registers& read : step_->flow.reads) {
      if (read.role != Registers::Role::address && !operation.atomic) continue;
      for_each_lane(unknown.lanes_of(read) & lanes, [&](unsigned lane) {
        for (unsigned index = read.first; index < read.end(); ++index) {
          const Unknown value = take(wave, read.is_vector, index, lane);
          if (value.bits == 0) continue;
          if (read.role == Registers::Role::address)
            return report_use(Flaw::Kind::unwritten_address, wave, lane, value,
                              step_->in.format == Format::ds && !changes_lds(wave, lane));
          atomic_data_[wave.first_lane + lane] = value;
        }
      });
    }
    for (const Registers& loaded : step_->flow.writes) {
      for (unsigned index = loaded.first; loaded.is_vector && step_->in.format != Format::ds && index < loaded.end();
           ++index)
        search_.loaded_registers[index] = true;
    }
    if (step_->in.to_lds) make_known(wave, {kSpareVector, 4, true}, lanes);
    const u32 kept = bits_kept_by_load();
    if (kept == 0 || step_->flow.writes.empty()) return make_results_known(wave);
    const unsigned index = step_->flow.writes.begin()->first;
    for_each_lane(unknown.vectors.lanes(index) & lanes, [&](unsigned lane) {
      Unknown value = unknown.at(true, index, lane);
      value.bits &= kept;
      put(wave, true, index, lane, value);
    });
  }

  u32 bits_kept_by_load() const {
    const Shape shape = step_->in.operation->shape;
    if (shape.half == Shape::Half::neither || shape.bytes > 2 || target_of(step_->in.gpu).has(Target::kSramEcc))
      return 0;
    return shape.half == Shape::Half::low ? 0xffff0000 : 0xffff;
  }

  std::optional<u16> data_register(const Access& access) const {
    return step_->in.to_lds ? kSpareVector : access.first_register;
  }

  Unknown read(const Access& access, unsigned lane, unsigned offset) {
    Unknown value = memory_of(access).read(address_of(access, lane) + offset, std::min<u64>(access.size - offset, 4));
    if (value.bits != 0 && value.origin == 0 && !search_.facts.only_copies) {
      const u64 address = access.addresses[lane] + offset + std::countr_zero(value.bits) / 8;
      value.origin = search_.origin_for(*step_, access.wave.thread(lane), access.space, address);
    }
    return value;
  }

  void load(const Access& access) {
    const std::optional<u16> first = data_register(access);
    if (!first || is_all_known(access)) return;
    const Shape shape = step_->in.operation->shape;
    for_each_lane(lanes_in_reach(access), [&](unsigned lane) {
      for (unsigned offset = 0; offset < access.size; offset += 4) {
        Unknown value = read(access, lane, offset);
        if (value.bits == 0) continue;
        if (shape.is_signed) value.bits = signed_field(value.bits, 0, 8 * shape.bytes);
        if (shape.half != Shape::Half::neither) {
          value.bits = (value.bits & 0xffff) << (shape.half == Shape::Half::high ? 16 : 0) |
                       waves_[access.wave.number].at(true, *first, lane).bits;
        }
        put(access.wave, uses_vectors(), *first + offset / 4, lane, value);
      }
    });
  }

  void store(const Access& access) {
    const std::optional<u16> first = data_register(access);
    const auto count = static_cast<u8>((access.size + 3) / 4);
    const u64 unknown_lanes =
        first ? waves_[access.wave.number].lanes_of({*first, count, uses_vectors()}) & access.lanes : 0;
    if (unknown_lanes == 0 && is_all_known(access)) return;
    UnknownBytes& memory = memory_of(access);
    const unsigned shift = step_->in.operation->shape.half == Shape::Half::high ? 16 : 0,
                   bytes = std::min<u64>(access.size, 4);
    for_each_lane(lanes_in_reach(access), [&](unsigned lane) {
      std::array<Unknown, 4> words{kKnown, kKnown, kKnown, kKnown};
      bool has_known_bits = false, has_unknown_bits = false;
      for (unsigned word = 0; word < count && field(unknown_lanes, lane); ++word) {
        words[word] = take(access.wave, uses_vectors(), *first + word, lane);
        words[word].bits = field(words[word].bits, shift, 8 * bytes);
        has_known_bits |= words[word].bits != low_bits(8 * bytes);
        has_unknown_bits |= words[word].bits != 0;
      }
      if (has_unknown_bits && access.space == Space::global && !may_hold_unknown(access, lane)) words.fill(kKnown);
      for (unsigned word = 0; word < count; ++word) {
        words[word].is_padding |= has_known_bits && !search_.facts.only_copies;
        memory.write(address_of(access, lane) + u64{4} * word, bytes, words[word]);
      }
    });
  }

  bool may_hold_unknown(const Access& access, unsigned lane) {
    const Allocation* buffer = search_.allocations.while_running(access.addresses[lane], search_.subject.correlation);
    if (buffer && buffer->kind == Allocation::Kind::host)
      search_.stored_for_host.add(Range::of(access.addresses[lane], access.size));
    return buffer && buffer->kind != Allocation::Kind::runtime;
  }

  void note_buffer(const Access& access) {
    const u64 address = access.addresses[access.first_lane()];
    if (latest_ && latest_->holds({address, 1})) return;
    latest_ = search_.allocations.while_running(address, search_.subject.correlation);
    if (latest_ && latest_->first > search_.subject.correlation) search_.memory.use_early(*latest_);
  }

  void update(const Access& access) {
    const unsigned lane = access.first_lane();
    const Unknown data = atomic_data_[access.wave.thread(lane) - step_->gang.first_thread];
    if (lanes_in_reach(access) == 0 || (data.bits == 0 && is_all_known(access))) return;
    const std::string_view name = step_->in.name;
    const bool exchanges = name.find("xchg") != name.npos || name.find("_swap") != name.npos;
    for (unsigned offset = 0; offset < access.size; offset += 4) {
      const Unknown old = read(access, lane, offset);
      if (!step_->flow.writes.empty())
        put(access.wave, uses_vectors(), step_->flow.writes.begin()->first + offset / 4, lane, old);
      Unknown changed = old.bits != 0 && !exchanges ? old : data;
      changed.is_computed |= !exchanges;
      if (changed.bits != 0 && access.space == Space::global && !may_hold_unknown(access, lane)) changed = kKnown;
      memory_of(access).write(address_of(access, lane) + offset, 4, changed);
    }
  }

  struct Result {
    bool is_vector;
    unsigned index, lane;
    Unknown value;
  };

  UnwrittenSearch& search_;
  std::vector<UnknownRegisters> waves_;
  UnknownBytes lds_, private_;
  const Step* step_ = nullptr;
  const Allocation* latest_ = nullptr;
  bool has_used_register_ = false;  // In the current step.
  std::vector<Result> results_;
  std::array<Unknown, kRowLanes> atomic_data_;  // Of each lane of the gang, since the old value may replace it.
};

std::unique_ptr<Observer> UnwrittenSearch::observe(const Workgroup& group) {
  return std::make_unique<UnwrittenObserver>(*this, group);
}

}  // namespace

std::unique_ptr<Search> search_unwritten(Subject subject, const DispatchFacts& facts, const Allocations& allocations,
                                         UnwrittenMemory& memory) {
  return std::make_unique<UnwrittenSearch>(subject, facts, allocations, memory);
}

}  // namespace hsarr::isa
