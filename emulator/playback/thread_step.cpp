#include "emulator/playback/thread_step.h"

#include <ranges>

namespace hsarr::isa {
namespace {

double real_of(Type type, u64 bits) {
  return type == Type::f16 ? from_half(bits) : type == Type::f32 ? from_bits<f32>(bits) : from_bits<f64>(bits);
}

Bytes low_bytes(u64 value, size_t count) { return {bytes_of(value).begin(), bytes_of(value).begin() + count}; }

bool is_named(const Instruction& in, std::string_view parts) {
  return std::ranges::any_of(words_of(parts),
                             [&](std::string_view part) { return in.name.find(part) != in.name.npos; });
}

// Builds one Making.
class Reading {
 public:
  explicit Reading(const ThreadStep& step)
      : log_(step.log),
        crossings_(step.crossings),
        entry_(log_.entries()[step.cursor.entry]),
        in_(entry_.code->in),
        flow_(entry_.code->flow),
        wave_size_(step.wave_size),
        making_{.cursor = step.cursor, .workgroup = step.workgroup} {
    making_.place = {in_.pc, {}, step.thread, std::string(in_.name), {entry_.calls->rbegin(), entry_.calls->rend()}};
  }

  Making of_register(const Spot& spot, const Registers& written) && {
    const unsigned word = spot.address - written.first;
    if (in_.name == "v_writelane_b32") {
      add(in_.sources[0], 0, lane());
      return std::move(making_);
    }
    if (spot.is_vector) set_lane(spot.lane);
    const bool keeps_other_half =
        written.halves != 3 && (in_.result.keeps_rest || flow_.unit == Dataflow::Unit::memory);
    if (keeps_other_half && (spot.halves & ~written.halves) != 0) {
      making_.rest.emplace_back(spot).halves &= ~written.halves;
    }
    flow_.unit == Dataflow::Unit::memory ? load(spot, word) : compute(spot, written, word);
    return std::move(making_);
  }

  Making of_memory(const Spot& spot, const TurnLog::Reach& reach) && {
    set_lane(reach.lane);
    const Range covered = spot.range() & Range::of(reach.address, reach.size);
    for (const Range rest : {Range{spot.address, covered.begin}, Range{covered.end, spot.range().end}}) {
      if (!rest.empty()) making_.rest.push_back(spot.part(rest));
    }
    if (const auto swapped = swapped_in(reach)) {
      making_.kind = Making::Kind::stored;
      making_.space = reach.space;
      making_.address = reach.address;
      const auto word = [&](unsigned i) { return u64{*log_.source(entry_, true, *swapped + i, reach.lane)}; };
      making_.value = low_bytes(word(0) | (reach.size == 8 ? word(1) << 32 : 0), reach.size);
      add(Registers{*swapped, 2, true}, (covered.begin - reach.address) / 4, reach.lane);
      return std::move(making_);
    }
    making_.kind = reach.reads ? Making::Kind::updated : Making::Kind::stored;
    making_.space = reach.space;
    making_.address = reach.address + (reach.size > 8 ? (covered.begin - reach.address) & -4 : 0);
    reach.reads ? update(spot.part(covered), reach) : store(covered, reach);
    return std::move(making_);
  }

  Making of_address() && {
    making_.kind = Making::Kind::computed;
    for (const Registers& read : flow_.reads) {
      // The rest of a descriptor holds its size and format.
      for (unsigned word = 0; read.role == Registers::Role::address && word < std::min<u8>(read.count, 2); ++word)
        add(read, word, lane());
    }
    return std::move(making_);
  }

  bool is_failed_swap(const TurnLog::Reach& reach) const { return compares_and_returns() && !swapped_in(reach); }

  // What a store left in these bytes, if that came straight from registers.
  std::optional<u32> stored_value(const TurnLog::Reach& reach, Range bytes) const {
    if (reach.reads || !reach.first_register) return std::nullopt;
    u32 value = 0;
    for (u64 i = 0; i < bytes.size(); ++i) {
      const u64 offset = bytes.begin + i - reach.address + (is_high_half() ? 2 : 0);
      const auto word = log_.source(entry_, has_vector_data(), *reach.first_register + offset / 4, reach.lane);
      if (!word) return std::nullopt;
      value |= field(*word, 8 * (offset % 4), 8) << 8 * i;
    }
    return value;
  }

 private:
  unsigned lane() const { return making_.place.thread % wave_size_; }
  void set_lane(unsigned lane) { making_.place.thread = entry_.wave * wave_size_ + lane; }
  bool is_high_half() const { return in_.operation->shape.half == Shape::Half::high; }
  bool compares_and_returns() const {
    return is_named(in_, "_cmpswap _cmpst") && has_vector_data() && !flow_.writes.empty();
  }

  // The first register of what a compare-and-swap stored, if it did.
  std::optional<u16> swapped_in(const TurnLog::Reach& reach) const {
    if (!compares_and_returns()) return std::nullopt;
    const u16 words = reach.size / 4, first = in_.sources[1].index;
    u16 stored = first, compared = in_.format == Format::ds ? in_.sources[2].index : first + words;
    if (is_named(in_, "_cmpst_")) std::swap(stored, compared);
    for (unsigned i = 0; i < words; ++i) {
      if (log_.result(entry_, true, flow_.writes.begin()->first + i, reach.lane) !=
          log_.source(entry_, true, compared + i, reach.lane))
        return std::nullopt;
    }
    return stored;
  }

  bool has_vector_data() const { return in_.format != Format::smem; }

  void add(const Registers& registers, unsigned word, unsigned lane, double share = 1) {
    const Spot spot{.space = Space::registers,
                    .address = registers.first + word,
                    .workgroup = making_.workgroup,
                    .thread = making_.place.thread,
                    .is_vector = registers.is_vector,
                    .lane = static_cast<u8>(lane),
                    .halves = registers.halves};
    making_.inputs.push_back({spot, share});
  }

  void add(const Operand& operand, unsigned word, unsigned lane, double share = 1) {
    if (!operand.is_vector() && operand.kind != Operand::Kind::scalar) return;
    const auto read = std::ranges::find_if(flow_.reads, [&](const Registers& one) {
      return one.is_vector == operand.is_vector() && one.first == operand.index;
    });
    if (read == flow_.reads.end() || word >= read->count) return;
    add(*read, word, lane, share);
    if (is_float(operand.type) || flow_.arithmetic >= Dataflow::Arithmetic::addition || is_named(in_, "_mul_"))
      making_.inputs.back().type = operand.type;
    if (operand.type == Type::pair && in_.name.ends_with("_f16")) making_.inputs.back().type = Type::f16;
  }

  Spot memory_at(const TurnLog::Reach& reach, u64 offset, u64 size) const {
    return {reach.space, reach.address + offset, static_cast<u8>(size), making_.workgroup, making_.place.thread};
  }

  u64 result_words(bool is_vector, unsigned first, unsigned count) const {
    const auto word = [&](unsigned i) { return u64{log_.result(entry_, is_vector, first + i, lane()).value_or(0)}; };
    return word(0) | (count == 2 ? word(1) << 32 : 0);
  }

  void load(const Spot& spot, unsigned word) {
    making_.kind = Making::Kind::loaded;
    const u32 value = result_words(spot.is_vector, spot.address, 1) >> (is_high_half() ? 16 : 0);
    making_.value = low_bytes(value, 4);
    for (const TurnLog::Reach& reach : entry_.reaches) {
      if (!reach.reads || (spot.is_vector && reach.lane != lane())) continue;
      // An image's texels do not map to registers, and an atomic does not say where its result goes.
      const bool is_plain = reach.first_register.has_value();
      const u64 offset = is_plain ? 4 * (spot.address - *reach.first_register) : reach.writes ? 4 * word : 0;
      if (offset >= reach.size) continue;
      Spot source = memory_at(reach, offset, std::min<u64>(reach.size - offset, 4));
      if (is_plain || reach.writes) source.value = value & low_bits(8 * source.size);
      source.lane = reach.lane;
      if (reach.writes) source.read_by_atomic = making_.cursor;
      making_.space = reach.space;
      making_.address = reach.size == 8 ? reach.address : source.address;
      making_.value = reach.size == 8 && source.value
                          ? low_bytes(result_words(spot.is_vector, spot.address - offset / 4, 2), 8)
                          : low_bytes(value, source.size);
      const bool is_half = source.size == 4 && spot.halves != 3;
      making_.inputs.push_back(
          {is_half ? source.part(Range::of(source.address + (spot.halves == 2 ? 2 : 0), 2)) : source});
      return;
    }
  }

  void store(Range covered, const TurnLog::Reach& reach) {
    const Range shown = Range::of(making_.address, reach.size > 8 ? 4 : reach.size);
    for_each_piece(shown, 4, shown.begin, [&](Range word) {
      if (const auto value = stored_value(reach, word)) append(making_.value, low_bytes(*value, word.size()));
    });
    const u64 first = covered.begin - reach.address, last = first + covered.size() - 1;
    if (in_.to_lds) {
      for (const TurnLog::Reach& other : entry_.reaches) {
        if (other.reads && other.lane == reach.lane && last < other.size)
          making_.inputs.push_back({memory_at(other, first, covered.size())});
      }
    } else if (reach.first_register) {
      const u8 halves = is_high_half() ? 2 : first / 2 == last / 2 ? 1 << first % 4 / 2 : 3;
      for (u64 word = first / 4; word <= last / 4; ++word)
        add(Registers{*reach.first_register, 4, has_vector_data(), {}, halves}, word, lane());
    } else {
      add_data(lane(), std::nullopt);
    }
  }

  // The other lanes that updated the same place count too.
  void update(Spot covered, const TurnLog::Reach& last) {
    covered.value.reset();
    covered.read_by_atomic.reset();
    const bool exchanges = is_named(in_, "xchg _swap");
    const unsigned word = (covered.address - last.address) / 4;
    for (const TurnLog::Reach& reach : entry_.reaches | std::views::reverse) {
      if (reach.address != last.address || reach.space != last.space || (exchanges ? &reach != &last : &reach > &last))
        continue;
      add_data(reach.lane, word);
    }
    if (!exchanges) making_.inputs.push_back({covered});
  }

  void add_data(unsigned from_lane, std::optional<unsigned> only_word) {
    for (const Registers& read : flow_.reads) {
      for (unsigned word = 0; read.role == Registers::Role::value && word < read.count; ++word) {
        if (only_word.value_or(word) != word) continue;
        const u32 data = *log_.source(entry_, read.is_vector, read.first + word, from_lane);
        const double size = is_named(in_, "_f32") ? from_bits<f32>(data) : static_cast<f64>(static_cast<i32>(data));
        add(read, word, from_lane, std::isnan(size) ? HUGE_VAL : std::abs(size));
        making_.inputs.back().value = low_bytes(data, 4);
        making_.inputs.back().type = is_named(in_, "_f32") ? Type::f32 : Type::i32;
      }
    }
  }

  u64 bits_of(const Operand& operand, unsigned from_lane) const {
    if (operand.kind == Operand::Kind::constant) return operand.constant;
    const auto word = [&](unsigned i) {
      return u64{log_.source(entry_, operand.is_vector(), operand.index + i, from_lane).value_or(0)};
    };
    return is_64_bit(operand.type) ? word(0) | word(1) << 32 : word(0) >> operand.first_bit;
  }

  double size_of(const Operand& operand, unsigned from_lane) const {
    const u64 bits = bits_of(operand, from_lane);
    return std::abs(is_float(operand.type)    ? real_of(operand.type, bits)
                    : is_64_bit(operand.type) ? static_cast<f64>(static_cast<i64>(bits))
                                              : static_cast<i32>(bits));
  }

  void compute(const Spot& spot, const Registers& written, unsigned word) {
    const bool is_result = in_.result && written.first == in_.result.index && spot.is_vector == in_.result.is_vector();
    const bool is_pair = written.count == 2 && !in_.operation->has(kMatrix);
    const bool is_half = is_result && is_16_bit(in_.result.type) && !in_.operation->has(kMatrix);
    const u64 bits = result_words(spot.is_vector, is_pair ? written.first : spot.address, is_pair ? 2 : 1) >>
                     (is_half ? in_.result.first_bit : 0);
    making_.kind = Making::Kind::computed;
    making_.value = low_bytes(bits, is_pair ? 8 : is_half ? 2 : 4);
    if (!is_result && is_vector_alu(in_.format)) making_.value = {static_cast<u8>(field(bits, lane()))};
    if (is_result && is_float(in_.result.type) && (is_pair || !is_64_bit(in_.result.type))) {
      making_.type = in_.result.type;
      making_.real = real_of(making_.type, bits);
    }

    if (in_.operation->has(kMatrix)) return multiply_matrices(spot, word);
    std::optional<unsigned> first_lane = lane();
    if (flow_.crosses_lanes) first_lane = crossings_.source_lane(log_, entry_, lane());
    const bool is_left_alone =
        in_.has_dpp && (!field(in_.dpp.enabled, lane()) || (!first_lane && !in_.dpp.zero_if_invalid));
    if (is_left_alone && spot.is_vector) {
      making_.kind = Making::Kind::moved;
      making_.inputs.push_back({spot});
    } else if (in_.sources[0].is_vector() && in_.sources[0].index == kSpareVector) {
      // The decoder's own move, of the first result of an instruction that has two.
      making_.kind = Making::Kind::moved;
      add(Registers{kSpareVector, 1, true, {}, written.halves}, 0, lane());
    } else if (in_.operation->has(kCrossesLanes) || (is_result && is_named(in_, "_mov_b _movrel _accvgpr_ s_movk"))) {
      making_.kind = Making::Kind::moved;
      if (first_lane)
        add(in_.operation->has(kRelativeSource) ? relative_source() : permuted_operand(in_), word, *first_lane);
    } else if (const std::optional<unsigned> chosen = is_result ? chosen_source(bits) : std::nullopt) {
      choose(*chosen, word, *chosen == 0 ? first_lane : lane());
    } else {
      combine(first_lane);
    }
  }

  Operand relative_source() const {
    if (flow_.reads.empty()) return {};
    const Registers& read = *flow_.reads.begin();
    return {.kind = read.is_vector ? Operand::Kind::vector : Operand::Kind::scalar, .index = read.first};
  }

  // Of a selection, a minimum or a maximum.
  std::optional<unsigned> chosen_source(u64 result) const {
    if (flow_.arithmetic == Dataflow::Arithmetic::selection) {
      if (!is_vector_alu(in_.format)) return log_.source(entry_, false, kScc, 0).value_or(0) != 0 ? 0 : 1;
      return field(log_.source(entry_, false, in_.flag_source.index + lane() / 32, 0).value_or(0), lane() % 32);
    }
    for (unsigned i = 0; !in_.has_dpp && is_named(in_, "_min _max _med3") && i < in_.operation->source_count(); ++i) {
      if (((bits_of(in_.sources[i], lane()) ^ result) & low_bits(8 * making_.value.size())) == 0) return i;
    }
    return std::nullopt;
  }

  // If it chose a constant, the reason for that is all that there is to follow.
  void choose(unsigned source, unsigned word, std::optional<unsigned> from_lane) {
    if (from_lane) add(in_.sources[source], word, *from_lane);
    if (!making_.inputs.empty()) return;
    if (flow_.arithmetic != Dataflow::Arithmetic::selection) return combine(from_lane);
    add_flags();
  }

  void add_flags() {
    add(in_.flag_source, lane() / 32, lane());
    for (const Registers& read : flow_.reads) {
      if (!read.is_vector && read.first == kScc) add(read, 0, lane());
    }
  }

  // A NaN or an infinity comes from those among its sources, if there are any.
  void combine(std::optional<unsigned> first_lane) {
    const unsigned count = is_vector_alu(in_.format) ? in_.source_count : in_.operation->source_count();
    std::array<double, 3> sizes{};
    std::array<bool, 3> is_special{};
    for (unsigned i = first_lane ? 0 : 1; i < count; ++i) {
      sizes[i] = size_of(in_.sources[i], i == 0 ? *first_lane : lane());
      is_special[i] = !std::isfinite(sizes[i]) && !(i == 0 && is_named(in_, "div_fixup"));
    }
    const bool follows_special =
        std::ranges::count(is_special, true) != 0 && making_.real && !std::isfinite(*making_.real);
    if (is_named(in_, "_fma _mad _mac")) sizes[0] = sizes[1] *= sizes[0];
    const double total = sizes[0] + (is_named(in_, "_fma _mad _mac") ? 0 : sizes[1]) + sizes[2];
    const bool is_sum = is_named(in_, "_add _sub _fma _mad _mac") && total > 0 && std::isfinite(total);
    for (unsigned i = first_lane ? 0 : 1; i < count; ++i) {
      const bool is_scaled_quotient =
          i == 0 && is_named(in_, "div_fixup") && making_.real && !std::isfinite(*making_.real);
      if ((follows_special && !is_special[i]) || is_scaled_quotient) continue;
      for (const unsigned word : {0, 1})
        add(in_.sources[i], word, i == 0 ? *first_lane : lane(), is_sum ? sizes[i] / total : 1);
    }
    if (!follows_special) add_flags();
  }

  void multiply_matrices(const Spot& spot, unsigned word) {
    const auto holds_special = [&](Cell cell) {
      const u32 bits = log_.source(entry_, true, cell.index, cell.lane).value_or(0);
      const Element element = in_.operation->matrix.a;
      return element == Element::f16
                 ? (bits & 0x7c00) == 0x7c00 || (bits >> 16 & 0x7c00) == 0x7c00
                 : (bits >> 16 & 0x7f80) == 0x7f80 || (element == Element::bf16 && (bits & 0x7f80) == 0x7f80);
    };
    const Operand& sums = in_.operation->matrix.is_sparse ? in_.result : in_.sources[2];
    const bool is_special = making_.real && !std::isfinite(*making_.real);
    add(sums, word, lane());
    if (is_special && sums.is_vector() &&
        !std::isfinite(from_bits<f32>(*log_.source(entry_, true, sums.index + word, lane()))))
      return;
    const std::vector<Cell>& factors = crossings_.factors(*entry_.code, {static_cast<unsigned>(spot.address), lane()});
    const bool follows_special = is_special && std::ranges::any_of(factors, holds_special);
    if (follows_special) making_.inputs.clear();
    for (const Cell cell : factors) {
      if (!follows_special || holds_special(cell))
        add(Registers{static_cast<u16>(cell.index), 1, true}, 0, cell.lane, follows_special ? 1 : 1.0 / factors.size());
    }
  }

  const TurnLog& log_;
  Crossings& crossings_;
  const TurnLog::Entry& entry_;
  const Instruction& in_;
  const Dataflow& flow_;
  const unsigned wave_size_;
  Making making_;
};

}  // namespace

Making ThreadStep::of_register(const Spot& spot, const Registers& written) const {
  return Reading(*this).of_register(spot, written);
}

// A store of another value than was read is not the one that was seen: someone outside came between.
std::optional<Making> ThreadStep::of_memory(const Spot& spot, const TurnLog::Reach& reach) const {
  Reading reading(*this);
  const Range covered = spot.range() & Range::of(reach.address, reach.size);
  const std::optional<u32> stored = reading.stored_value(reach, covered);
  if ((spot.value && stored && spot.part(covered).value != stored) || reading.is_failed_swap(reach))
    return std::nullopt;
  return std::move(reading).of_memory(spot, reach);
}

Making ThreadStep::of_address() const { return Reading(*this).of_address(); }

}  // namespace hsarr::isa
