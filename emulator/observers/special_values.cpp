#include "emulator/observers/special_values.h"

#include <bitset>

#include "emulator/observers/lane_marks.h"

namespace hsarr::isa {
namespace {

enum class Sought : u8 { nans, infinities };

// A bit for each lane whose word has a half with all exponent bits set, as a NaN or an infinity of any width has.
u64 find_special_lanes(const u32* row, unsigned lanes) {
  u32 any = 0;
  const auto is_special = [](u32 word) { return ((word & 0x7c007c00) + 0x04000400) & 0x80008000; };
  for (unsigned lane = 0; lane < lanes; ++lane) any |= is_special(row[lane]);
  u64 found = 0;
  for (unsigned lane = 0; any != 0 && lane < lanes; ++lane) found |= u64{is_special(row[lane]) != 0} << lane;
  return found;
}
const auto kFindSpecialLanes = widest<find_special_lanes>();

bool is_nan_constant(u32 word) {
  return (word & 0x7fffffff) == 0x7fc00000 || (word & 0x7fffffff) == 0x7ff80000 || word == 0x7e00;
}

template <Sought kSought>
class SpecialValueObserver final : public Observer {
 public:
  SpecialValueObserver(Search& search, const Workgroup& group)
      : search_(search), waves_(group.waves()), holds_data_(group.waves()), scalar_marks_(group.waves()) {}

  void before(const Step& step) override {
    step_ = &step;
    const Instruction& in = step.in;
    if (in.operation->has(kMatrix)) return;
    if (has_marks_ && !shared_ && (in.format == Format::ds || step.flow.crosses_lanes)) note_shared();
    if (computes_scalar_float()) step.gang.for_each_wave([&](const WaveView& wave) { note_scalar_sources(wave); });
    if (!is_vector_alu(in.format) || !in.result.is_vector()) return;
    for (unsigned i = 0; i < in.source_count; ++i) {
      const unsigned index = exponent_register(in.sources[i]);
      is_saved_[i] = in.sources[i].is_vector() && index - in.result.index < in.result.registers();
      if (is_saved_[i]) std::copy_n(step.gang.row(index), step.gang.lanes, saved_[i].begin());
    }
  }

  void access(const Access& access) override {
    if (kFollowsLoads && access.space == Space::global && !access.writes) {
      const unsigned first = access.wave.thread(0) - step_->gang.first_thread;
      std::copy_n(access.addresses.begin(), access.gang.wave_size, &loaded_from_[first]);
      has_loaded_ = true;
    }
    if (!has_marks_ || !access.writes || !step_->in.sources[1].is_vector()) return;
    if (access.space != Space::global) return note_shared();
    const unsigned first = access.first_register.value_or(step_->in.sources[1].index);
    for (unsigned word = 0; word < (access.size + 3) / 4; ++word) {
      for_each_lane(waves_[access.wave.number].lanes(first + word) & access.lanes,
                    [&](unsigned lane) { check_store(access, first + word, word, lane); });
    }
  }

  void after(const Step& step) override {
    const bool has_loaded = std::exchange(has_loaded_, false);
    if (step.in.operation->has(kMatrix) || step.flow.writes.empty()) return;
    const Registers& written = *step.flow.writes.begin();
    if (computes_scalar_float()) step.gang.for_each_wave([&](const WaveView& wave) { mark_scalar(wave); });
    if (!written.is_vector && !has_loaded) return;
    step.gang.for_each_wave([&](const WaveView& wave) {
      for (unsigned index = written.first; index < written.end(); ++index) {
        if (has_loaded) note_loaded(wave, written, index);
        if (written.is_vector) mark_result(wave, index, has_loaded);
        if (kFollowsLoads && written.is_vector) holds_data_[wave.number][index] = passes_data_on(wave);
      }
    });
  }

  void product(const MatrixProduct& product) override {
    const Step& step = *step_;
    const WaveView wave = step.gang.view_of(product.first_lane);
    const bool any_came_in = product.inputs.has_nan || (kSought == Sought::infinities && product.inputs.has_infinity);
    const std::optional<Birth> earlier = any_came_in ? birth_among_reads(wave, wave.all_lanes()) : std::nullopt;
    const Registers& sums = *step.flow.writes.begin();
    for (unsigned index = sums.first; index < sums.end(); ++index) {
      waves_[wave.number].clear(index, wave.all_lanes());
      if (is_64_bit(step.in.result.type) && (index - sums.first) % 2 == 0) continue;
      for_each_lane(kFindSpecialLanes(wave.row(index), wave.state.size), [&](unsigned lane) {
        const u32 value = wave.row(index)[lane];
        if (!holds(step.in.result, value)) return;
        std::optional<Birth> birth = any_came_in ? earlier : born_here(wave, lane, value);
        if (kFollowsLoads && !birth) birth = came_in(wave, lane, latest_loaded_half_);
        if (birth) mark(wave, index, lane, *birth);
      });
    }
  }

 private:
  static constexpr bool kFollowsLoads = kSought == Sought::nans;

  struct Point {
    u64 pc = 0;
    std::string_view operation;
    unsigned thread = 0;
  };
  struct Load {
    Point point;
    u64 address = 0;
    u16 half = 0;
  };
  struct Birth {
    Point point;
    bool is_constant = false;  // Not a birth yet, but it becomes one if v_cndmask chooses it.
    Load load;                 // Of a NaN that came in.
  };
  struct Mark {
    u32 value = 0;  // The mark is stale once the register holds something else.
    Birth birth;
  };

  // A wave's latest special result of scalar arithmetic. Any scalar register with that value is taken to hold it.
  struct ScalarMarks {
    std::optional<Mark> latest;
    bool has_special_source = false;  // Of the current step, and where that one was born.
    std::optional<Birth> inherited;
  };

  static unsigned exponent_register(const Operand& operand) { return operand.index + is_64_bit(operand.type); }

  static bool is_beyond(u32 magnitude, u32 infinity) {
    return kSought == Sought::nans ? magnitude > infinity : magnitude >= infinity;
  }
  static bool holds_in_half(u32 bits) { return is_beyond(bits & 0x7fff, 0x7c00); }

  // `word` is the register that has the exponent.
  static bool holds(const Operand& operand, u32 word) {
    // clang-format off
    switch (operand.type) {
      case Type::f16: return holds_in_half(word >> operand.first_bit);
      case Type::pair: return holds_in_half(word) || holds_in_half(word >> 16);
      case Type::f32: return is_beyond(word & 0x7fffffff, 0x7f800000);
      case Type::f64: return is_beyond(word & 0x7fffffff, 0x7ff00000);
      default: return false;
    }
    // clang-format on
  }

  static bool is_infinity(const Operand& operand, u32 word) {
    if (operand.type == Type::f16) return (word >> operand.first_bit & 0x7fff) == 0x7c00;
    return (word & 0x7fffffff) == (operand.type == Type::f64 ? 0x7ff00000 : 0x7f800000);
  }

  // Whether a move, or an operation on bits, passed the value on but for its sign.
  static bool carries_over(u32 from, u32 to) {
    const auto has = [&](u32 half) {
      return holds_in_half(half) && (((half ^ to) & 0x7fff) == 0 || ((half ^ to >> 16) & 0x7fff) == 0);
    };
    return has(from) || has(from >> 16);
  }

  Point here(const WaveView& wave, unsigned lane) const { return {step_->in.pc, step_->in.name, wave.thread(lane)}; }

  std::optional<Birth> born_here(const WaveView& wave, unsigned lane, u32 value) const {
    if (kSought == Sought::infinities && !is_infinity(step_->in.result, value)) return std::nullopt;
    return Birth{here(wave, lane)};
  }

  const Birth* birth_of(const WaveView& wave, unsigned index, unsigned lane, u32 value) const {
    const Mark* found = waves_[wave.number].find(index, lane);
    return found && found->value == value ? &found->birth : nullptr;
  }

  void mark(const WaveView& wave, unsigned index, unsigned lane, const Birth& birth) {
    waves_[wave.number].set(index, lane, {wave.row(index)[lane], birth});
    has_marks_ = true;
  }

  std::optional<Birth> birth_among_reads(const WaveView& wave, u64 lanes) const {
    std::optional<Birth> found;
    for (const Registers& read : step_->flow.reads) {
      for (unsigned index = read.first; read.is_vector && index < read.end(); ++index) {
        for_each_lane(waves_[wave.number].lanes(index) & lanes, [&](unsigned lane) {
          const Birth& birth = waves_[wave.number].find(index, lane)->birth;
          if (!found && !birth.is_constant) found = birth;
        });
      }
    }
    return found;
  }

  bool computes_scalar_float() const {
    return step_->in.result.kind == Operand::Kind::scalar && is_float(step_->in.result.type);
  }

  const Birth* birth_of_scalar(const WaveView& wave, u32 value) const {
    const std::optional<Mark>& latest = scalar_marks_[wave.number].latest;
    return latest && ((latest->value ^ value) & 0x7fffffff) == 0 ? &latest->birth : nullptr;
  }

  void note_scalar_sources(const WaveView& wave) {
    ScalarMarks& marks = scalar_marks_[wave.number];
    marks.has_special_source = false;
    marks.inherited.reset();
    for (const Operand& source : std::span(step_->in.sources).first(step_->in.source_count)) {
      const u32 word = wave.state.read<u32>(source);
      if (!holds(source, word)) continue;
      marks.has_special_source = true;
      if (const Birth* birth = birth_of_scalar(wave, word)) marks.inherited = *birth;
      if (kFollowsLoads && !marks.inherited)
        marks.inherited = came_in(wave, wave.state.first_active_lane(),
                                  word >> (source.type == Type::f16 ? source.first_bit : 16) & 0x7fff);
    }
  }

  void mark_scalar(const WaveView& wave) {
    ScalarMarks& marks = scalar_marks_[wave.number];
    const u32 value = wave.state.scalars[step_->in.result.index];
    if (!holds(step_->in.result, value)) return;
    const std::optional<Birth> birth =
        marks.has_special_source ? marks.inherited : born_here(wave, wave.state.first_active_lane(), value);
    marks.latest = birth ? std::optional(Mark{value, *birth}) : std::nullopt;
    has_marks_ |= birth.has_value();
  }

  void note_shared() {
    step_->gang.for_each_wave([&](const WaveView& wave) {
      if (!shared_) shared_ = birth_among_reads(wave, wave.active);
    });
  }

  // Loads do not say what type they have, and many integers look like NaNs. So these are only remembered for a while.
  void note_loaded(const WaveView& wave, const Registers& written, unsigned index) {
    const u32* words = written.is_vector ? wave.row(index) : &wave.state.scalars[index];
    const u64 lanes = written.is_vector ? kFindSpecialLanes(words, wave.state.size) & wave.active : 1;
    for_each_lane(lanes, [&](unsigned lane) {
      for (const u16 half : {static_cast<u16>(words[lane]), static_cast<u16>(words[lane] >> 16)}) {
        if (!holds_in_half(half)) continue;
        if (!loads_) loads_ = std::make_unique<Loads>();
        const u64 address = loaded_from_[wave.first_lane + lane] + u64{4} * (index - written.first);
        latest_loaded_half_ = half & 0x7fff;
        (*loads_)[latest_loaded_half_ % loads_->size()] = {here(wave, lane), address, latest_loaded_half_};
      }
    });
  }

  bool passes_data_on(const WaveView& wave) const {
    const Dataflow& flow = step_->flow;
    if (flow.unit == Dataflow::Unit::memory) return true;
    if (flow.arithmetic != Dataflow::Arithmetic::move && flow.arithmetic != Dataflow::Arithmetic::selection)
      return false;
    return std::ranges::any_of(flow.reads, [&](const Registers& read) {
      return read.is_vector ? holds_data_[wave.number][read.end() - 1] : flow.arithmetic == Dataflow::Arithmetic::move;
    });
  }

  std::optional<Birth> came_in(const WaveView& wave, unsigned lane, u16 half) const {
    const Load* load = loads_ ? &(*loads_)[half % loads_->size()] : nullptr;
    return load && load->half == half ? std::optional(Birth{.point = here(wave, lane), .load = *load}) : std::nullopt;
  }

  void mark_result(const WaveView& wave, unsigned index, bool is_from_global_memory) {
    const Instruction& in = step_->in;
    const bool is_low_word = is_64_bit(in.result.type) && index == in.result.index;
    const bool may_be_marked =
        is_vector_alu(in.format)
            ? !is_low_word && (has_marks_ || is_float(in.result.type) ||
                               (kFollowsLoads && step_->flow.arithmetic != Dataflow::Arithmetic::other))
            : shared_ && !is_from_global_memory;
    const u64 special = may_be_marked ? kFindSpecialLanes(wave.row(index), wave.state.size) & wave.active : 0;
    u64 marked = 0;
    for_each_lane(special, [&](unsigned lane) {
      const u32 value = wave.row(index)[lane];
      const bool is_plainly_special =
          is_nan_constant(value) || (kSought == Sought::infinities && is_infinity({.type = Type::f32}, value));
      const std::optional<Birth> birth = is_vector_alu(in.format) ? trace(wave, lane, value)
                                         : is_plainly_special     ? shared_
                                                                  : std::nullopt;
      if (!birth) return;
      mark(wave, index, lane, *birth);
      marked |= u64{1} << lane;
    });
    waves_[wave.number].clear(index, wave.active & ~marked);
  }

  std::optional<Birth> trace(const WaveView& wave, unsigned lane, u32 value) const {
    const Instruction& in = step_->in;
    const bool computes = is_float(in.result.type), is_special = holds(in.result, value);
    std::optional<Birth> loaded;
    bool any_came_in = false;
    // The steps of a division make NaNs of their own. The last replaces them, going by its other two operands.
    const unsigned first_source = in.name.starts_with("v_div_fixup") ? 1 : 0;
    for (unsigned i = first_source; i < in.source_count; ++i) {
      const Operand& source = in.sources[i];
      if (!is_special && !has_marks_ && source.kind != Operand::Kind::constant) continue;
      const u32 word = is_saved_[i] ? saved_[i][wave.first_lane + lane]
                                    : step_->gang.read(source, wave.first_lane + lane, is_64_bit(source.type));
      // A select takes a whole word. Half of the number that it chose may look like half of the value that it did not.
      if (in.flag_source && ((word ^ value) & 0x7fffffff) != 0) continue;
      if (is_special ? !holds(source, word) : !carries_over(word, value)) continue;
      any_came_in = true;
      const Birth* birth = source.is_vector() ? birth_of(wave, exponent_register(source), lane, word)
                           : source.kind == Operand::Kind::scalar ? birth_of_scalar(wave, word)
                                                                  : nullptr;
      if (birth && !birth->is_constant) return *birth;
      if (kSought == Sought::infinities)
        continue;  // Programs choose infinities on purpose, to mask and to start a minimum.
      const bool is_constant = birth || (source.kind == Operand::Kind::constant && is_nan_constant(word));
      if (is_constant && !computes) return Birth{here(wave, lane), !in.flag_source};
      const unsigned shift = source.type == Type::f16                           ? source.first_bit
                             : source.type == Type::pair && holds_in_half(word) ? 0
                                                                                : 16;
      const bool may_be_data = !source.is_vector() || holds_data_[wave.number][exponent_register(source)];
      if (is_special && !is_constant && !loaded && may_be_data) loaded = came_in(wave, lane, word >> shift & 0x7fff);
    }
    // The other half of a packed result keeps its mark.
    if (const Mark* kept =
            in.result.keeps_rest && !is_special ? waves_[wave.number].find(in.result.index, lane) : nullptr;
        kept && holds_in_half(value >> (16 - in.result.first_bit)) &&
        (kept->value ^ value) >> (16 - in.result.first_bit) << 16 == 0) {
      return kept->birth;
    }
    if (step_->flow.crosses_lanes) return is_special || is_nan_constant(value) || any_came_in ? shared_ : std::nullopt;
    return !is_special ? std::nullopt : any_came_in ? loaded : born_here(wave, lane, value);
  }

  void check_store(const Access& access, unsigned index, unsigned word, unsigned lane) {
    const u32 value = access.wave.row(index)[lane];
    const Birth* birth = birth_of(access.wave, index, lane, value);
    const bool is_high = step_->in.operation->shape.half == Shape::Half::high;
    if (!birth || birth->is_constant || (access.size < 4 && !holds_in_half(is_high ? value >> 16 : value))) return;
    const bool has_come_in = birth->load.half != 0;
    const Flaw::Kind kind = kSought == Sought::infinities ? Flaw::Kind::infinity_made
                            : has_come_in                 ? Flaw::Kind::nan_came_in
                                                          : Flaw::Kind::nan_made;
    const auto party = [&](const Point& point) {
      return search_.subject.party({point.pc, access.gang.group->id(), point.thread, std::string(point.operation)});
    };
    search_.log.add(*access.gang.turn, {kind, birth->point.pc}, 1, [&](Flaw& flaw) {
      const bool is_double = word % 2 == 1 && (value & 0x7ff7ffff) == 0x7ff00000;
      flaw.party = party(has_come_in ? birth->load.point : birth->point);
      if (has_come_in) flaw.other = party(birth->point);
      flaw.address = access.addresses[lane] + u64{4} * (word - is_double);
      flaw.limit = birth->load.address;
    });
  }

  using Loads = std::array<Load, 128>;

  Search& search_;
  std::vector<LaneMarks<Mark>> waves_;
  std::vector<std::bitset<kVectorRegisters>> holds_data_;  // The registers that may hold something as it was loaded.
  std::vector<ScalarMarks> scalar_marks_;
  const Step* step_ = nullptr;
  bool has_marks_ = false, has_loaded_ = false;
  // The sources that the current step replaces.
  std::array<bool, 3> is_saved_{};
  std::array<std::array<u32, kRowLanes>, 3> saved_;
  // The first that went to LDS, private memory or another lane. One that comes from there is taken to be this one.
  std::optional<Birth> shared_;
  std::array<u64, kRowLanes> loaded_from_;
  std::unique_ptr<Loads> loads_;  // By the half that has the exponent.
  u16 latest_loaded_half_ = 0;
};

}  // namespace

std::unique_ptr<Search> search_nans(Subject subject) {
  return std::make_unique<LocalSearch<SpecialValueObserver<Sought::nans>>>(subject);
}
std::unique_ptr<Search> search_infinities(Subject subject) {
  return std::make_unique<LocalSearch<SpecialValueObserver<Sought::infinities>>>(subject);
}

}  // namespace hsarr::isa
