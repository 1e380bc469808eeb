#include "emulator/observers/nans.h"

#include <unordered_map>

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

bool is_nan_half(u32 bits) { return (bits & 0x7fff) > 0x7c00; }

// `word` is the register that has the exponent.
bool holds_nan(const Operand& operand, u32 word) {
  // clang-format off
  switch (operand.type) {
    case Type::f16: return is_nan_half(word >> operand.first_bit);
    case Type::pair: return is_nan_half(word) || is_nan_half(word >> 16);
    case Type::f32: return (word & 0x7fffffff) > 0x7f800000;
    case Type::f64: return (word & 0x7fffffff) > 0x7ff00000;
    default: return false;
  }
  // clang-format on
}

// True of a NaN of any width.
bool may_be_nan(u32 word) { return is_nan_half(word) || is_nan_half(word >> 16); }

bool is_nan_constant(u32 word) { return (word & 0x7fffffff) == 0x7fc00000 || (word & 0x7fffffff) == 0x7ff80000; }

// Whether a move, or an operation on bits, passed on a NaN but for its sign.
bool carries_over(u32 from, u32 to) {
  const auto has = [&](u32 half) {
    return is_nan_half(half) && (((half ^ to) & 0x7fff) == 0 || ((half ^ to >> 16) & 0x7fff) == 0);
  };
  return has(from) || has(from >> 16);
}

u32 mark_key(const Gang& gang, unsigned index, unsigned lane) {
  return index * kMostThreads + gang.first_thread + lane;
}

class NanTracker : public Observer {
 public:
  explicit NanTracker(std::optional<NanBirth>& first) : first_(first) {}

  void before(const Instruction& step, const Gang& gang) override;
  void after(const Instruction& step, const Gang& gang) override;
  void access(const Access& access) override;
  void product(const MatrixProduct& product) override;

 private:
  struct Birth {
    u64 pc = 0;
    std::string_view operation;
    unsigned thread = 0;
    bool is_constant = false;  // Not a birth yet, but it becomes one if v_cndmask chooses it.
  };
  struct Mark {
    u32 value;  // The mark is stale once the register holds something else.
    Birth birth;
  };
  // A source as it was before the step.
  struct Input {
    const Operand* operand;
    unsigned index;
    std::array<u32, kRowLanes> words;
  };

  const Birth* birth_of(const Gang& gang, unsigned index, unsigned lane, u32 value) const;
  const Birth* stored_birth(const Gang& gang, const Operand& data, unsigned dword, unsigned lane) const;
  std::optional<Birth> trace(const Gang& gang, unsigned lane, u32 value, std::span<const Input> inputs) const;
  void note_shared(const Gang& gang);

  std::optional<NanBirth>& first_;  // Of the whole dispatch.
  const Instruction* step_ = nullptr;
  const Gang* gang_ = nullptr;
  std::array<Input, 3> inputs_{};
  std::unordered_map<u32, Mark> marks_;  // By register and thread.
  // The first that went to LDS, private memory or another lane. A NaN that comes from there is taken to be this one.
  std::optional<Birth> shared_;
};

bool writes_lanes_apart(const Instruction& step) {
  return step.result.is_vector() && !step.operation->has(kMatrix | kStores);
}

const NanTracker::Birth* NanTracker::birth_of(const Gang& gang, unsigned index, unsigned lane, u32 value) const {
  const auto found = marks_.find(mark_key(gang, index, lane));
  return found != marks_.end() && found->second.value == value ? &found->second.birth : nullptr;
}

const NanTracker::Birth* NanTracker::stored_birth(const Gang& gang, const Operand& data, unsigned dword,
                                                  unsigned lane) const {
  const Birth* birth = birth_of(gang, data.index + dword, lane, gang.row(data.index + dword)[lane]);
  return birth && !birth->is_constant ? birth : nullptr;
}

std::optional<NanTracker::Birth> NanTracker::trace(const Gang& gang, unsigned lane, u32 value,
                                                   std::span<const Input> inputs) const {
  const Instruction& step = *step_;
  const bool computes = is_float(step.result.type);
  const bool is_nan = holds_nan(step.result, value);
  const Birth here{step.pc, step.name, gang.first_thread + lane};
  bool any_nan_came_in = false;
  for (const Input& input : inputs) {
    const u32 word = input.words[lane];
    // A select takes a whole word. Half of the number that it chose may look like half of the NaN that it did not.
    if (step.flag_source && ((word ^ value) & 0x7fffffff) != 0) continue;
    if (is_nan ? !holds_nan(*input.operand, word) : !carries_over(word, value)) continue;
    any_nan_came_in = true;
    const Birth* birth = input.operand->is_vector() ? birth_of(gang, input.index, lane, word) : nullptr;
    if (birth && !birth->is_constant) return *birth;
    const bool is_constant = birth || (input.operand->kind == Operand::Kind::constant && is_nan_constant(word));
    if (is_constant && !computes) return Birth{here.pc, here.operation, here.thread, !step.flag_source};
  }
  if (step.has_dpp && shared_) return shared_;
  return is_nan && !any_nan_came_in && !step.has_dpp ? std::optional(here) : std::nullopt;
}

void NanTracker::note_shared(const Gang& gang) {
  const Instruction& step = *step_;
  if (marks_.empty() || shared_) return;
  for (const Operand& data : step.sources) {
    for (unsigned dword = 0; data.is_vector() && dword < step.operation->shape.registers(); ++dword) {
      gang.for_each_active_lane([&](unsigned lane) {
        if (const Birth* birth = stored_birth(gang, data, dword, lane); birth && !shared_) shared_ = *birth;
      });
    }
  }
}

void NanTracker::access(const Access& access) {
  if (marks_.empty() || !access.writes || !step_->operation->has(kStores) || !step_->sources[1].is_vector()) return;
  const Gang& gang = *gang_;
  if (access.space != Space::global) return note_shared(gang);
  const Operand& data = step_->sources[1];
  const unsigned lane = access.thread - gang.first_thread;
  for (unsigned dword = 0; dword < step_->operation->shape.registers(); ++dword) {
    const Birth* birth = stored_birth(gang, data, dword, lane);
    if (!birth) continue;
    gang.turn->wait_for_earlier_turns();  // So that the first is the same in every run.
    const bool is_double = dword % 2 == 1 && (gang.row(data.index + dword)[lane] & 0x7fffffff) == 0x7ff80000;
    const Place place{birth->pc, gang.group->id(), birth->thread, std::string(birth->operation)};
    if (!first_) first_ = {place, access.address + 4 * (dword - is_double)};
  }
}

void NanTracker::product(const MatrixProduct& product) {
  const auto [first_lane, words, any_nan_came_in] = product;
  const Gang& gang = *gang_;
  const Instruction& step = *step_;
  const unsigned end = first_lane + gang.wave_size, stride = is_64_bit(step.result.type) ? 2 : 1;
  std::optional<Birth> earlier;
  for (unsigned i = 0; i < words.size() && any_nan_came_in; ++i) {
    for (unsigned dword = 0; dword < words[i] && step.sources[i].is_vector(); ++dword) {
      for (unsigned lane = first_lane; lane < end && !earlier; ++lane) {
        if (const Birth* birth = stored_birth(gang, step.sources[i], dword, lane)) earlier = *birth;
      }
    }
  }
  if (any_nan_came_in && !earlier) return;
  for (unsigned index = step.result.index + stride - 1; index < step.result.index + words[2]; index += stride) {
    for (unsigned lane = first_lane; lane < end; ++lane) {
      const u32 value = gang.row(index)[lane];
      if (!holds_nan(step.result, value)) continue;
      marks_[mark_key(gang, index, lane)] = {value,
                                             earlier.value_or(Birth{step.pc, step.name, gang.first_thread + lane})};
    }
  }
}

void NanTracker::before(const Instruction& step, const Gang& gang) {
  step_ = &step;
  gang_ = &gang;
  if (step.format == Format::ds || step.has_dpp) note_shared(gang);
  if (!writes_lanes_apart(step)) return;
  for (unsigned i = 0; i < step.source_count; ++i) {
    const Operand& source = step.sources[i];
    const unsigned top = is_64_bit(source.type) ? 1 : 0;
    inputs_[i].operand = &source;
    inputs_[i].index = source.index + top;
    for (unsigned first = 0; first < gang.lanes; first += kChunk) {
      u32* words = &inputs_[i].words[first];
      source.is_vector() ? std::copy_n(gang.row(inputs_[i].index) + first, kChunk, words)
                         : std::fill_n(words, kChunk, gang.read(source, first, top));
    }
  }
}

void NanTracker::after(const Instruction& step, const Gang& gang) {
  if (!writes_lanes_apart(step)) return;
  const bool is_local = step.format == Format::ds || step.format == Format::mubuf || step.name.starts_with("scratch");
  const unsigned first = step.result.index + (is_64_bit(step.result.type) ? 1 : 0);
  const unsigned count = step.operation->shape.registers() * (step.operation->has(kTwoAddresses) ? 2 : 1);
  for (unsigned index = first; index < first + count; ++index) {
    gang.for_each_active_lane([&](unsigned lane) {
      const u32 value = gang.row(index)[lane];
      if (!may_be_nan(value)) return;
      const auto birth = is_vector_alu(step.format)
                             ? trace(gang, lane, value, std::span(inputs_).first(step.source_count))
                         : is_local && is_nan_constant(value) ? shared_
                                                              : std::nullopt;
      if (birth) {
        marks_[mark_key(gang, index, lane)] = {value, *birth};
      } else {
        marks_.erase(mark_key(gang, index, lane));
      }
    });
  }
}

}  // namespace

Observation NanSearch::observation() {
  return {Observation::Detail::everything, [this] { return std::make_unique<NanTracker>(first_); }};
}

}  // namespace hsarr::isa
