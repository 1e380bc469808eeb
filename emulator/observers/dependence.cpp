#include "emulator/observers/dependence.h"

namespace hsarr::isa {
namespace {

// What a trial puts in place of the unknown bits.
enum class Filling : u8 {
  none,
  opposite,
  large,           // As an integer or a float of any width,
  large_negative,  // which gets past a minimum or a maximum.
  other_operand,   // This gets past a test for equality.
};

class Twin {
 public:
  Twin(const Step& step, const WaveView& wave, const UnknownRegisters& unknown)
      : step_(step), wave_(wave), unknown_(unknown), gang_(step.gang.only_wave(wave.first_lane / step.gang.wave_size)) {
    thread_local const auto rows = std::make_unique<Rows<kVectorRegisters>>();
    gang_.waves = {&state_, 1};
    gang_.vectors = (*rows)[0];
    gang_.observers = nullptr;
  }

  // Gives the wave's next pc.
  u64 run(Filling filling) {
    state_ = wave_.state;
    for (const Registers& written : step_.flow.writes) fill(written, filling);
    for (const Registers& read : step_.flow.reads) fill(read, filling);
    step_.in.execute(step_.in, gang_);
    return state_.pc;
  }

  void for_each_result(auto visit) const {
    size_t number = 0;
    for (const Registers& written : step_.flow.writes) {
      for (unsigned index = written.first; index < written.end(); ++index) {
        const u32 scalar = written.is_vector ? 0 : index == kScc ? state_.scc : state_.scalars[index];
        visit(number++,
              written.is_vector ? std::span<const u32>(gang_.row(index), gang_.lanes) : std::span(&scalar, 1));
      }
    }
  }

 private:
  u32 other_operand(bool is_vector, unsigned index, unsigned lane) const {
    const auto& sources = step_.in.sources;
    const bool is_first = sources[0].is_vector() == is_vector && sources[0].kind != Operand::Kind::constant &&
                          index - sources[0].index < 1U + is_64_bit(sources[0].type);
    const Operand &own = sources[is_first ? 0 : 1], &other = sources[is_first ? 1 : 0];
    return step_.gang.read(other, wave_.first_lane + lane, (index - own.index) % 2) >> other.first_bit << own.first_bit;
  }

  u32 altered(u32 value, bool is_vector, unsigned index, unsigned lane, Filling filling) const {
    const u32 bits = unknown_.at(is_vector, index, lane).bits;
    const u32 salt = (index + lane) % 16 * 0x00010001;  // Two unknown values need not be the same.
    const std::array<u32, 4> fillings{value, ~value, 0x7b707b70 + salt, 0xfb70fb70 + salt};
    const u32 other = filling == Filling::other_operand ? other_operand(is_vector, index, lane)
                                                        : fillings[static_cast<size_t>(filling)];
    return (value & ~bits) | (other & bits);
  }

  void fill(const Registers& registers, Filling filling) {
    for (unsigned index = registers.first; index < registers.end(); ++index) {
      if (registers.is_vector) {
        u32* row = gang_.row(index);
        std::copy_n(wave_.row(index), gang_.lanes, row);
        for_each_lane(filling == Filling::none ? 0 : unknown_.vectors.lanes(index),
                      [&](unsigned lane) { row[lane] = altered(row[lane], true, index, lane, filling); });
      } else if (index == kScc) {
        state_.scc = (altered(wave_.state.scc, false, index, 0, filling) & 1) != 0;
      } else {
        state_.scalars[index] = altered(wave_.state.scalars[index], false, index, 0, filling);
      }
    }
  }

  const Step& step_;
  const WaveView& wave_;
  const UnknownRegisters& unknown_;
  Wave state_;
  Gang gang_;
};

// A few trials do not show every bit of a float that could change.
u32 whole_halves(u32 bits) { return ((bits & 0xffff) != 0 ? 0xffff : 0) | (bits >> 16 != 0 ? 0xffff0000 : 0); }

}  // namespace

const Dependence& find_dependence(const Step& step, const WaveView& wave, const UnknownRegisters& unknown) {
  thread_local Dependence found;
  thread_local std::vector<std::array<u32, 64>> actual;
  size_t count = 0;
  for (const Registers& written : step.flow.writes) count += written.count;
  actual.resize(count);
  found.bits.assign(count, {});
  found.decides_branch = false;

  Twin twin(step, wave, unknown);
  const u64 pc = twin.run(Filling::none);
  twin.for_each_result(
      [&](size_t number, std::span<const u32> lanes) { std::ranges::copy(lanes, actual[number].begin()); });
  const auto try_with = [&](Filling filling) {
    found.decides_branch |= twin.run(filling) != pc;
    twin.for_each_result([&](size_t number, std::span<const u32> lanes) {
      for (size_t lane = 0; lane < lanes.size(); ++lane) found.bits[number][lane] |= lanes[lane] ^ actual[number][lane];
    });
  };
  try_with(Filling::opposite);
  if (step.flow.arithmetic != Dataflow::Arithmetic::move) {
    try_with(Filling::large);
    try_with(Filling::large_negative);
  }
  if (step.in.operation->result == Type::none && step.in.operation->has(kWritesFlag)) try_with(Filling::other_operand);

  if (!is_float(step.in.result.type) || !step.in.result.is_vector() || step.flow.writes.empty()) return found;
  for (auto& lanes : std::span(found.bits).first(step.flow.writes.begin()->count))
    std::ranges::transform(lanes, lanes.begin(), whole_halves);
  return found;
}

}  // namespace hsarr::isa
