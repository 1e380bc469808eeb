#include "emulator/isa/decode/dataflow.h"

namespace hsarr::isa {
namespace {

using Role = Registers::Role;
using Unit = Dataflow::Unit;

constexpr u8 kBoth = 3;
constexpr Registers kSccRegister{kScc, 1};

unsigned registers_for(Type type) { return type == Type::none ? 0 : is_64_bit(type) ? 2 : 1; }

class FlowFinder {
 public:
  FlowFinder(const Instruction& step, unsigned wave_size, u32 m0)
      : step_(step), operation_(*step.operation), wave_size_(wave_size), m0_(m0) {}

  Dataflow find() {
    if (operation_.has(kNoEffect | kChore | kWritesBack | kInvalidates)) return flow_;
    if (step_.format < Format::smem) {
      scalar();
    } else if (operation_.has(kMatrix)) {
      matrix();
    } else if (is_vector_alu(step_.format)) {
      vector();
    } else if (operation_.has(kCrossesLanes)) {
      permutation();
    } else {
      memory();
    }
    return flow_;
  }

 private:
  // `parts` are separated by spaces.
  bool is_named(std::string_view parts) const {
    return std::ranges::any_of(words_of(parts),
                               [&](std::string_view part) { return step_.name.find(part) != part.npos; });
  }

  Registers registers(const Operand& operand, unsigned count, Role role = Role::value) const {
    using enum Operand::Kind;
    if (operand.kind == scc) return kSccRegister;
    if (operand.kind == vcc_is_zero || operand.kind == exec_is_zero)
      return mask(operand.kind == vcc_is_zero ? kVcc : kExec);
    if (operand.kind != vector && (operand.kind != scalar || operand.index >= kDiscard)) return {};
    return {operand.index, static_cast<u8>(count), operand.is_vector(), role,
            role == Role::value && count == 1 ? halves_of(operand) : kBoth};
  }

  u8 halves_of(const Operand& operand) const {
    if (is_vector_alu(step_.format)) {
      const bool is_part =
          operand.is_vector() && !operation_.widths && (is_16_bit(operand.type) || operand.bit_count < 32);
      return is_part ? 1 << operand.first_bit / 16 : kBoth;
    }
    const Shape shape = operation_.shape;
    const bool is_part = shape.bytes <= 2 && (operation_.has(kStores) || shape.half != Shape::Half::neither);
    return !is_part ? kBoth : shape.half == Shape::Half::high ? 2 : 1;
  }

  Registers mask(u16 index) const { return {index, static_cast<u8>(wave_size_ / 32)}; }

  // A few operations have a distance for their source in the low half of M0, and for their result in the high half.
  Operand displaced(Operand operand, Trait trait) const {
    if (!operation_.has(trait)) return operand;
    const u32 distance = is_named("_2_ swaprel") ? field(m0_, trait == kRelativeSource ? 0 : 16, 10) : m0_;
    const u32 end = operand.is_vector() ? kFirstAccumulator : kVcc;
    if (distance >= end || operand.index + distance >= end) return {};
    operand.index += distance;
    return operand;
  }

  void read(const Operand& operand, unsigned count, Role role = Role::value) {
    flow_.reads.add(registers(operand, count, role));
  }
  void write(const Operand& operand, unsigned count) { flow_.writes.add(registers(operand, count)); }

  void arithmetic() {
    using enum Dataflow::Arithmetic;
    flow_.unit = Unit::arithmetic;
    if (step_.heeds_mode && !is_named("_pack_")) return;
    flow_.arithmetic = is_named("cndmask cselect")          ? selection
                       : is_named("_subrev _subbrev")       ? reversed_subtraction
                       : is_named("_sub")                   ? subtraction
                       : is_named("_add _mad_u64 _mad_i64") ? addition
                       : is_named("mov _accvgpr lane perm swizzle swap _and_ _or_ _or3 _bf _lsh _align _pack_") ? move
                                                                                                                : other;
  }

  void control() {
    if (is_named("s_cbranch_scc")) flow_.reads.add(kSccRegister);
    if (is_named("s_cbranch_vcc")) flow_.reads.add(mask(kVcc));
    flow_.unit = is_named("branch")                                            ? Unit::branch
                 : is_named("s_swappc s_call")                                 ? Unit::call
                 : is_named("s_setpc")                                         ? Unit::function_return
                 : step_.name == "s_barrier" || step_.name == "s_barrier_wait" ? Unit::barrier
                                                                               : Unit::other;
  }

  void scalar() {
    for (unsigned i = 0; i < operation_.source_count() && !is_named("s_movk"); ++i) {
      read(displaced(step_.sources[i], kRelativeSource), registers_for(operation_.sources[i]));
    }
    write(displaced(step_.result, kRelativeResult), registers_for(operation_.result));
    if (operation_.has(kSplitBarrier) && operation_.has(kWritesFlag)) flow_.writes.add(kSccRegister);
    if (step_.format == Format::sopp || operation_.has(kEndsBlock | kSplitBarrier) || is_named("sleep barrier"))
      return control();
    arithmetic();
    if (operation_.has(kReadsFlag)) flow_.reads.add(kSccRegister);
    if (operation_.has(kWritesFlag | kWritesExec)) flow_.writes.add(kSccRegister);
    if (operation_.has(kWritesExec)) flow_.writes.add({kExec, static_cast<u8>(registers_for(operation_.result))});
  }

  void vector() {
    arithmetic();
    const Widths widths = step_.widths(wave_size_);
    for (unsigned i = 0; i < step_.source_count; ++i) {
      read(displaced(step_.sources[i], kRelativeSource), widths.sources[i]);
    }
    read(step_.flag_source, wave_size_ / 32);
    const Operand result = displaced(step_.result, kRelativeResult);
    write(result, widths.result);
    write(step_.flag_result, wave_size_ / 32);
    if (operation_.has(kWritesExec) && step_.flag_result.index != kExec) flow_.writes.add(mask(kExec));
    if (is_named("_swap")) {
      read(result, 1);
      write(displaced(step_.sources[0], kRelativeSource), 1);
    }
    flow_.crosses_lanes = step_.has_dpp || operation_.has(kCrossesLanes);
    flow_.keeps_part = flow_.crosses_lanes || result.keeps_rest || is_named("_cvt_sr_ scalef32");
  }

  void matrix() {
    const MatrixShape shape = operation_.matrix;
    const Widths widths = step_.widths(wave_size_);
    const unsigned sums = widths.result;
    flow_.unit = Unit::arithmetic;
    flow_.crosses_lanes = true;
    read(step_.sources[0], widths.sources[0]);
    read(step_.sources[1], widths.sources[1]);
    read(shape.is_sparse ? step_.result : step_.sources[2], sums);
    if (shape.is_sparse) flow_.reads.add({static_cast<u16>(step_.sources[2].index % kFirstAccumulator), 1, true});
    for (const Operand& scale : step_.scales) read(scale, 1);
    write(step_.result, sums);
  }

  void permutation() {
    arithmetic();
    flow_.crosses_lanes = true;
    read(step_.sources[0], 1);
    if (!is_named("swizzle")) read(step_.sources[1], 1);
    write(step_.result, 1);
  }

  void memory() {
    flow_.unit = Unit::memory;
    if (step_.format == Format::ds) return lds();
    if (step_.format == Format::mimg) return image();
    if (is_named("time")) return write(step_.result, 2);
    if (step_.format == Format::unknown) return write(step_.result, 1);  // It fetches `lds_direct`.
    address();
    const unsigned count = operation_.widths ? step_.widths(wave_size_).result : operation_.shape.registers();
    const bool stores = operation_.has(kStores);
    if (is_named("_block")) return block();
    if (stores && !is_named("_lds")) {
      read(step_.format == Format::smem ? step_.result : step_.sources[1], is_named("cmpswap") ? 2 * count : count);
    }
    if (stores ? operation_.atomic && step_.returns : !step_.to_lds) write(step_.result, count);
  }

  // Of those that M0 chooses, the first unbroken run.
  void block() {
    const bool stores = operation_.has(kStores);
    Operand data = stores ? step_.sources[1] : step_.result;
    data.index += std::countr_zero(m0_) % 32;
    const unsigned count = std::countr_one(m0_ >> std::countr_zero(m0_) % 32);
    stores ? read(data, count) : write(data, count);
  }

  void address() {
    const bool is_scratch = is_named("scratch_"), has_descriptor = is_named("buffer_");
    read(step_.base, has_descriptor ? 4 : is_scratch ? 1 : 2, Role::address);
    if (step_.format != Format::flat) {
      read(step_.sources[0], unsigned{step_.has_index} + unsigned{step_.has_offset}, Role::address);
      read(step_.sources[2], 1, Role::address);
    } else if (!is_named("addtid")) {
      read(step_.sources[0], step_.base || is_scratch ? 1 : 2, Role::address);
    }
  }

  void lds() {
    if (is_named("gws")) return;
    const unsigned count = operation_.shape.registers();
    const bool counts_lanes = is_named("append consume");
    if (!counts_lanes && !is_named("addtid")) read(step_.sources[0], 1, Role::address);
    const bool has_data = operation_.has(kStores) && !counts_lanes && !is_named("src2");
    const bool has_two_addresses = operation_.has(kTwoAddresses) || is_named("write2 2addr wrxchg2");
    if (has_data) read(step_.sources[1], count);
    if (has_data && (has_two_addresses || is_named("cmpst mskor wrap"))) read(step_.sources[2], count);
    if (!operation_.has(kStores) || counts_lanes || is_named("_rtn"))
      write(step_.result, has_two_addresses ? 2 * count : count);
  }

  // Of the coordinates, only the first.
  void image() {
    read(step_.base, 4, Role::address);
    read(step_.sources[0], 1, Role::address);
    const unsigned colours = is_named("gather") ? 4 : std::popcount(step_.image.colours);
    const unsigned count = step_.image.has_half_data ? (colours + 1) / 2 : colours;
    if (operation_.has(kStores)) read(step_.result, count);
    if (!operation_.has(kStores) || (operation_.atomic && step_.returns)) write(step_.result, count);
  }

  const Instruction& step_;
  const Semantics& operation_;
  const unsigned wave_size_;
  const u32 m0_;
  Dataflow flow_;
};

}  // namespace

std::string Registers::name() const {
  if (!is_vector && first >= kVcc) {
    if (first == kScc || first == kM0) return first == kScc ? "scc" : "m0";
    if (first == kVcc || first == kExec) return first == kVcc ? "vcc" : "exec";
  }
  const bool is_accumulator = is_vector && first >= kFirstAccumulator;
  const unsigned number = is_accumulator ? first - kFirstAccumulator : first;
  const std::string file = is_accumulator ? "a" : is_vector ? "v" : "s";
  if (count == 1) return file + std::to_string(number);
  return file + "[" + std::to_string(number) + ":" + std::to_string(number + count - 1) + "]";
}

Dataflow dataflow_of(const Instruction& step, unsigned wave_size, u32 m0) {
  return step.can_run() ? FlowFinder(step, wave_size, m0).find() : Dataflow();
}

}  // namespace hsarr::isa
