#include "emulator/observers/pointers.h"

namespace hsarr::isa {
namespace {

using Id = PointerTable::Id;
using Arithmetic = Dataflow::Arithmetic;

constexpr u64 kEveryLane = ~u64{0};
// Where Linux puts a program's heap and mappings. A number there is hardly anything but a pointer.
constexpr u64 kLowestPointer = u64{0x55} << 40, kHighestPointer = u64{1} << 47;

Tag only_in(Tag tag, u64 lanes) { return (tag.lanes & lanes) == 0 ? Tag{} : Tag{tag.lanes & lanes, tag.pointer}; }

// Of tags in different lanes, the second wins.
Tag either(Tag a, Tag b) {
  if (a.lanes == 0 || b.lanes == 0) return a.lanes == 0 ? b : a;
  if (a.pointer == PointerTable::kDifference) b.pointer = a.pointer;
  return a.pointer == b.pointer || b.pointer == PointerTable::kDifference ? Tag{a.lanes | b.lanes, b.pointer} : b;
}

Tag sum_of(Tag a, Tag b) {
  return (a.lanes & b.lanes) != 0 ? Tag{a.lanes | b.lanes, PointerTable::kDifference} : either(a, b);
}
Tag negated(Tag tag) { return {tag.lanes, PointerTable::kDifference}; }

void assign(Tag& kept, Tag tag, u64 lanes) { kept = either(only_in(kept, ~lanes), only_in(tag, lanes)); }

Tag result_tag(const Step& step, const WaveView& wave, std::array<Tag, 3> of) {
  const Instruction& in = step.in;
  const Tag all = sum_of(sum_of(of[0], of[1]), of[2]);
  if (step.flow.crosses_lanes && in.result.is_vector())
    return all.pointer == PointerTable::kDifference ? negated({kEveryLane}) : Tag{};
  switch (step.flow.arithmetic) {
    case Arithmetic::selection: {
      const u64 takes_second = is_vector_alu(in.format) ? wave.state.read_mask(in.flag_source)
                               : wave.state.scc         ? 0
                                                        : kEveryLane;
      return either(only_in(of[0], ~takes_second), only_in(of[1], takes_second));
    }
    case Arithmetic::subtraction:
      return sum_of(of[0], negated(of[1]));
    case Arithmetic::reversed_subtraction:
      return sum_of(of[1], negated(of[0]));
    case Arithmetic::addition:
    case Arithmetic::move:
      return all;
    case Arithmetic::other:
      break;
  }
  return all.pointer == PointerTable::kDifference ? all : Tag{};
}

}  // namespace

PointerTable::PointerTable(const Allocations& allocations, u64 correlation, u64 kernarg_address,
                           std::span<const u32> kernargs)
    : allocations_(allocations),
      correlation_(correlation),
      kernarg_address_(kernarg_address),
      arguments_(kernargs.size()) {
  for (size_t word = 0; word + 1 < kernargs.size(); word += 2) {
    const u64 value = kernargs[word] | u64{kernargs[word + 1]} << 32;
    const Allocation* buffer = allocations.at_submission(value, correlation);
    // An end pointer is just past its buffer.
    if (const Allocation* below = allocations.at_submission(value - 1, correlation);
        below && correlation < below->end && (!buffer || (correlation >= buffer->end && buffer->address != value))) {
      buffer = below;
    }
    if (!buffer && (value < kLowestPointer || value >= kHighestPointer)) continue;
    arguments_[word] = {value, buffer};
    argument_by_value_.emplace(value, word);
    arguments_lead_nowhere_ |= !allocations.may_be_upper_half(value >> 32);
  }
}

PointerTable::Position PointerTable::position_of(u64 value, const Allocation& buffer) const {
  const auto is_in_another = [&](u64 address) {
    const Allocation* other = buffer.holds({address, 1}) ? nullptr : allocations_.while_running(address, correlation_);
    return other && correlation_ < other->end;
  };
  if (is_in_another(value - 1)) return Position::at_end_of_previous;
  return is_in_another(value + kLargestBias) ? Position::just_before_next : Position::inside;
}

Id PointerTable::argument_with(u64 value) const {
  const auto found = argument_by_value_.find(value);
  return found == argument_by_value_.end() ? kNone : found->second;
}

Id PointerTable::identify(u64 value, u64 loaded_from) const {
  if (const u64 word = (loaded_from - kernarg_address_) / 4; word < arguments_.size()) {
    return value != 0 && arguments_[word].value == value ? word : kNone;
  }
  const Allocation* buffer =
      allocations_.may_be_upper_half(value >> 32) ? allocations_.while_running(value, correlation_) : nullptr;
  const Position position = buffer ? position_of(value, *buffer) : Position::inside;
  if (const Id argument = argument_with(value); argument != kNone && position == Position::inside) return argument;
  // An end pointer can be where a buffer once was.
  if (!buffer || (position != Position::inside && correlation_ >= buffer->end)) return kNone;
  return arguments_.size() + kPositions * allocations_.number_of(*buffer) + static_cast<Id>(position);
}

bool PointerTable::may_be_for(Id id, const Allocation& other) const {
  if (id < arguments_.size()) return false;
  const Allocation& own = *buffer(id);
  const auto position = static_cast<Position>((id - arguments_.size()) % kPositions);
  const bool is_next = other.address - (own.address + own.size) <= kLargestBias;
  if (position == Position::at_end_of_previous && other.address + other.size == own.address) return true;
  return is_next && (position == Position::just_before_next || own.size <= kLargestBias);
}

Pointer PointerTable::pointer(Id id) const {
  const u64 start = buffer(id) ? buffer(id)->address : 0;
  return id < arguments_.size() ? Pointer{arguments_[id].value, u64{4} * id, start}
                                : Pointer{start, std::nullopt, start};
}

const Allocation* PointerTable::buffer(Id id) const {
  return id < arguments_.size() ? arguments_[id].buffer : &allocations_[(id - arguments_.size()) / kPositions];
}

Tag PointerTracker::WaveTags::of(const Operand& operand) const {
  const unsigned upper = operand.index + is_64_bit(operand.type);
  return operand.is_vector() ? vectors[upper] : operand.kind == Operand::Kind::scalar ? scalars[upper] : Tag{};
}

PointerTracker::PointerTracker(const PointerTable& table, const Workgroup& group)
    : table_(table), waves_(group.waves()) {
  const Kernel& kernel = group.kernel();
  for (unsigned low = 0; kernel.preloaded.size != 0 && low + 1 < kernel.first_system_scalar; low += 2) {
    const u64 value = kernel.first_wave.get<u64>(low);
    const Id id = table.argument_with(value);
    if (id == PointerTable::kNone) continue;
    for (WaveTags& tags : waves_) tags.scalars[low + 1] = {kEveryLane, id};
  }
}

void PointerTracker::before(const Step& step) {
  if (step.flow.writes.empty() && step.flow.unit < Dataflow::Unit::call) return;
  step.gang.for_each_wave([&](const WaveView& wave) {
    WaveTags& tags = waves_[wave.number];
    if (step.flow.unit == Dataflow::Unit::call || step.flow.unit == Dataflow::Unit::function_return)
      tags.in_lanes.clear();
    if (step.flow.unit != Dataflow::Unit::memory) return compute(step, wave, tags);
    const Instruction& in = step.in;
    tags.address = in.base                                      ? tags.scalars[in.base.index + 1]
                   : in.format == Format::flat && in.sources[0] ? tags.vectors[in.sources[0].index + 1]
                                                                : Tag{};
    tags.from_stack = {};
    tags.source = 0;
  });
}

void PointerTracker::compute(const Step& step, const WaveView& wave, WaveTags& tags) {
  const Instruction& in = step.in;
  if (in.operation->has(kCrossesLanes) && (in.name == "v_readlane_b32" || in.name == "v_writelane_b32")) {
    return move_scalar_in_lane(step, wave, tags);
  }
  u64 tagged = 0;
  for (const Registers& read : step.flow.reads) tagged |= tags.of(read.is_vector, read.end() - 1).lanes;
  Tag result, low_result;
  if (step.flow.arithmetic == Arithmetic::move && in.name.find("_lsh") != in.name.npos) {
    std::tie(low_result, result) = shifted(in, wave, tags);
  } else if (tagged != 0 && step.flow.unit == Dataflow::Unit::arithmetic &&
             !in.operation->has(kMatrix | kRelativeSource | kRelativeResult)) {
    result = result_tag(step, wave, {tags.of(in.sources[0]), tags.of(in.sources[1]), tags.of(in.sources[2])});
  }
  for (const Registers& written : step.flow.writes) {
    const bool is_result = in.result && written.first == in.result.index && written.is_vector == in.result.is_vector();
    for (unsigned index = written.first; index < written.end(); ++index) {
      const Tag tag = is_result && index + 1 == written.end() ? result : is_result ? low_result : Tag{};
      if (written.is_vector) {
        if ((tag.lanes | tags.vectors[index].lanes) != 0) assign(tags.vectors[index], tag, wave.active);
      } else {
        tags.scalars[index] = field(tag.lanes, wave.state.first_active_lane()) ? Tag{kEveryLane, tag.pointer} : Tag{};
      }
    }
  }
}

// Unoptimised code takes a pointer's upper half out, and puts it back, by shifts of 32. Gives the low and the high tag.
std::pair<Tag, Tag> PointerTracker::shifted(const Instruction& in, const WaveView& wave, const WaveTags& tags) {
  const bool is_reversed = is_vector_alu(in.format);
  Operand value = in.sources[is_reversed ? 1 : 0];
  const Operand& distance = in.sources[is_reversed ? 0 : 1];
  const Tag upper = tags.of(value);
  if (upper.pointer == PointerTable::kDifference) return {upper, upper};
  if (!is_64_bit(value.type) || distance.is_vector() || wave.state.read<u32>(distance) != 32) return {};
  if (in.name.find("_lshr") != in.name.npos) return {upper, {}};
  value.type = Type::u32;
  return {{}, tags.of(value)};
}

void PointerTracker::move_scalar_in_lane(const Step& step, const WaveView& wave, WaveTags& tags) {
  const Instruction& in = step.in;
  const unsigned lane = wave.state.read<u32>(in.sources[1]) % wave.state.size;
  if (in.result.is_vector()) {
    tags.vectors[in.result.index] = {};
    tags.in_lanes[64 * in.result.index + lane] = tags.of(in.sources[0]);
  } else {
    const auto kept = tags.in_lanes.find(64 * in.sources[0].index + lane);
    const bool is_same = kept != tags.in_lanes.end() && tags.vectors[in.sources[0].index].lanes == 0;
    tags.scalars[in.result.index] = is_same ? kept->second : Tag{};
  }
}

void PointerTracker::access(const Step& step, const Access& access) {
  WaveTags& tags = waves_[access.wave.number];
  if (access.space == Space::global && access.lanes != 0)
    tags.source = access.addresses[std::countr_zero(access.lanes)];
  if (access.space != Space::private_memory) return;
  const AddressRange extent = access.extent();
  if (extent.size != access.size || extent.address % 4 != 0 || access.size % 4 != 0 || !access.first_register) {
    for (auto& [offset, tag] : tags.on_stack) {
      if (access.writes && offset + 3 - extent.address < extent.size + 3) tag = {};
    }
    return;
  }
  for (unsigned word = 0; word < access.size / 4; ++word) {
    const auto kept = tags.on_stack.find(extent.address + 4 * word);
    const unsigned index = *access.first_register + word;
    if (!access.writes) {
      if (kept != tags.on_stack.end()) tags.from_stack.at((index - step.in.result.index) % 4) = kept->second;
    } else if (kept != tags.on_stack.end() || tags.vectors[index].lanes != 0) {
      assign(tags.on_stack[extent.address + 4 * word], tags.vectors[index], access.lanes);
    }
  }
}

void PointerTracker::after(const Step& step) {
  if (step.flow.unit != Dataflow::Unit::memory) return;
  for (const Registers& loaded : step.flow.writes) {
    step.gang.for_each_wave([&](const WaveView& wave) { tag_loaded(loaded, wave, waves_[wave.number]); });
  }
}

// The first active lane speaks for all that point into the same buffer.
void PointerTracker::tag_loaded(const Registers& loaded, const WaveView& wave, WaveTags& tags) const {
  const u64 lanes = loaded.is_vector ? wave.active : kEveryLane;
  const auto word = [&](unsigned index, unsigned lane) {
    return loaded.is_vector ? wave.row(index)[lane] : wave.state.scalars[index];
  };
  for (unsigned i = 0; i < loaded.count; ++i) {
    const unsigned index = loaded.first + i, first = wave.state.first_active_lane();
    const auto value = [&](unsigned lane) { return word(index - 1, lane) | u64{word(index, lane)} << 32; };
    Tag tag = i < tags.from_stack.size() ? tags.from_stack[i] : Tag{};
    if (i != 0 && tag.lanes == 0 && table_.may_be_upper_half(word(index, first))) {
      tag.pointer = table_.identify(value(first), tags.source + 4 * (i - 1));
    }
    if (tag.lanes == 0 && tag.pointer != PointerTable::kNone) {
      for_each_lane(lanes, [&](unsigned lane) {
        const bool is_alike = value(lane) == value(first) || table_.identify(value(lane)) == tag.pointer;
        tag.lanes |= u64{is_alike} << lane;
      });
    }
    assign(tags.of(loaded.is_vector, index), tag, lanes);
  }
}

}  // namespace hsarr::isa
