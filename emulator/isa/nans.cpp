#include "emulator/isa/nans.h"

#include "emulator/isa/workgroup.h"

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

}  // namespace

// A source as it was before the step.
struct NanTracker::Input {
  const Operand* operand;
  unsigned index;
  std::array<u32, kRowLanes> words;
};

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

void NanTracker::note_store(const Gang& gang, const LaneAddresses& addresses) {
  if (marks_.empty() || !step_->operation->has(kStores)) return;
  gang.for_each_active_lane([&](unsigned lane) {
    if (addresses[lane] >= kLdsAperture) return note_shared(gang);
    for (unsigned dword = 0; dword < step_->operation->shape.registers(); ++dword) {
      const Birth* birth = stored_birth(gang, step_->sources[1], dword, lane);
      if (!birth || gang.turn->findings().first_nan) continue;
      const bool is_double =
          dword % 2 == 1 && (gang.row(step_->sources[1].index + dword)[lane] & 0x7fffffff) == 0x7ff80000;
      const Place place{birth->pc, gang.group->id(), birth->thread, std::string(birth->operation)};
      gang.turn->findings().first_nan = {place, addresses[lane] + 4 * (dword - is_double)};
    }
  });
}

void NanTracker::note_product(const Gang& gang, unsigned first_lane, std::array<unsigned, 3> words,
                              bool any_nan_came_in) {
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

void NanTracker::execute(const Instruction& step, Gang& gang) {
  step_ = &step;
  if (!step.can_run()) return step.execute(step, gang);
  if (step.format == Format::ds || step.has_dpp) note_shared(gang);
  if (!step.result.is_vector() || step.operation->has(kMatrix | kStores)) return step.execute(step, gang);

  std::array<Input, 3> inputs;
  for (unsigned i = 0; i < step.source_count; ++i) {
    const Operand& source = step.sources[i];
    const unsigned top = is_64_bit(source.type) ? 1 : 0;
    inputs[i].operand = &source;
    inputs[i].index = source.index + top;
    for (unsigned first = 0; first < gang.lanes; first += kChunk) {
      u32* words = &inputs[i].words[first];
      source.is_vector() ? std::copy_n(gang.row(inputs[i].index) + first, kChunk, words)
                         : std::fill_n(words, kChunk, gang.read(source, first, top));
    }
  }
  step.execute(step, gang);

  const bool is_local = step.format == Format::ds || step.format == Format::mubuf || step.name.starts_with("scratch");
  const unsigned first = step.result.index + (is_64_bit(step.result.type) ? 1 : 0);
  const unsigned count = step.operation->shape.registers() * (step.operation->has(kTwoAddresses) ? 2 : 1);
  for (unsigned index = first; index < first + count; ++index) {
    gang.for_each_active_lane([&](unsigned lane) {
      const u32 value = gang.row(index)[lane];
      if (!may_be_nan(value)) return;
      const auto birth = is_vector_alu(step.format)
                             ? trace(gang, lane, value, std::span(inputs).first(step.source_count))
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

}  // namespace hsarr::isa
