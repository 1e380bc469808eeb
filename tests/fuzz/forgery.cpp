#include "tests/fuzz/forgery.h"

#include <capnp/dynamic.h>

#include <map>

#include "format/event.h"
#include "format/well_formed.h"
#include "tests/fuzz/flat_trace.h"

namespace hsarr::fuzz {
namespace {

using capnp::DynamicValue;

// The part of an event that holds one number.
using Slot = std::span<uint8_t>;

template <typename Pointer>
Slot slot_at(Pointer first, size_t size) {
  return {const_cast<uint8_t*>(reinterpret_cast<const uint8_t*>(first)), size};
}

void add_words(kj::ArrayPtr<const kj::byte> bytes, std::vector<Slot>& slots) {
  constexpr size_t kMostBytes = 64;  // Bulk data must not crowd out the fields.
  for (size_t at = 0; at + 4 <= std::min(bytes.size(), kMostBytes); at += 4) {
    slots.push_back(slot_at(&bytes[at], at % 8 == 0 && at + 8 <= bytes.size() ? 8 : 4));
  }
}

size_t size_of(capnp::Type type) {
  if (type.isUInt64() || type.isInt64()) return 8;
  if (type.isUInt32()) return 4;
  return type.isUInt16() || type.isEnum() ? 2 : 0;
}

void add_slots(const DynamicValue::Reader& value, std::vector<Slot>& slots);

void add_fields(capnp::DynamicStruct::Reader parent, std::vector<Slot>& slots) {
  const auto data = capnp::AnyStruct::Reader(parent).getDataSection();
  for (const auto field : parent.getSchema().getFields()) {
    if (!parent.has(field)) continue;
    const size_t size = size_of(field.getType()), offset = field.getProto().getSlot().getOffset() * size;
    if (size == 0) add_slots(parent.get(field), slots);
    if (size != 0 && offset + size <= data.size()) slots.push_back(slot_at(&data[offset], size));
  }
}

void add_slots(const DynamicValue::Reader& value, std::vector<Slot>& slots) {
  if (value.getType() == DynamicValue::STRUCT) add_fields(value.as<capnp::DynamicStruct>(), slots);
  if (value.getType() == DynamicValue::DATA) add_words(value.as<capnp::Data>(), slots);
  if (value.getType() != DynamicValue::LIST) return;
  const auto list = value.as<capnp::DynamicList>();
  const capnp::AnyList::Reader raw(list);
  if (raw.getElementSize() == capnp::ElementSize::EIGHT_BYTES) return add_words(raw.getRawBytes(), slots);
  for (const auto item : list) add_slots(item, slots);
}

std::vector<Slot> slots_in(Bytes& event) {
  std::vector<Slot> slots;
  if (!is_well_formed_event(event)) return slots;
  EventReader reader(event);
  const capnp::DynamicStruct::Reader root = capnp::toDynamic(reader.event());
  add_slots(root, slots);
  // The effect counts for more than the call, since most readers look only at that.
  KJ_IF_MAYBE (effect, root.which()) {
    for (int i = 0; i < 3; ++i) add_slots(root.get(*effect), slots);
  }
  return slots;
}

class Forger {
 public:
  Forger(ByteView flat, std::mt19937_64& random) : random_(random), events_(split_events(flat)) {}

  Bytes run() {
    for (size_t count = 1 + below(4); count > 0 && !events_.empty(); --count) {
      below(4) == 0 ? rearrange() : change_field();
    }
    return join_events(events_);
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  // Each kind of effect has the same chance however often it occurs. So has each function, in one choice of three.
  size_t choose_event() {
    constexpr size_t kEffect = 12, kFunction = 48;  // Where our builder puts them.
    const size_t kind_at = below(3) == 0 ? kFunction : kEffect;
    std::map<uint16_t, std::vector<size_t>> by_kind;
    for (size_t i = 0; i < events_.size(); ++i) by_kind[value_at<uint16_t>(events_[i], kind_at)].push_back(i);
    const std::vector<size_t>& alike = std::next(by_kind.begin(), below(by_kind.size()))->second;
    return alike[below(alike.size())];
  }

  void rearrange() {
    const auto chosen = events_.begin() + choose_event();
    Bytes event = *chosen;
    if (below(3) != 0) events_.erase(chosen);
    if (below(3) != 0) events_.insert(events_.begin() + below(events_.size() + 1), std::move(event));
  }

  void change_field() {
    const size_t chosen = choose_event();
    const std::vector<Slot> slots = slots_in(events_[chosen]);
    if (slots.empty()) return;
    const size_t position = below(slots.size());
    const auto old = value_at<uint64_t>(slots[position]);
    const uint64_t bit = uint64_t{1} << below(8 * slots[position].size());
    const uint64_t step = (uint64_t{1} << below(23)) * (below(2) == 0 ? 1 : UINT64_MAX);
    const std::array<uint64_t, 9> choices{0,
                                          below(8),
                                          ~uint64_t{0},
                                          old ^ bit,
                                          old + step,
                                          old + step,
                                          any_field(),
                                          like(chosen, position),
                                          like(chosen, position) + step};
    std::ranges::copy(bytes_of(choices[below(choices.size())]).first(slots[position].size()), slots[position].begin());
  }

  uint64_t any_field() {
    const std::vector<Slot> slots = slots_in(events_[choose_event()]);
    return slots.empty() ? 0 : value_at<uint64_t>(slots[below(slots.size())]);
  }

  // The same field of another event that is as long, and so probably of the same kind.
  uint64_t like(size_t event, size_t position) {
    size_t other = below(events_.size());
    while (events_[other].size() != events_[event].size()) other = (other + 1) % events_.size();
    const std::vector<Slot> slots = slots_in(events_[other]);
    return position < slots.size() ? value_at<uint64_t>(slots[position]) : 0;
  }

  std::mt19937_64& random_;
  std::vector<Bytes> events_;
};

}  // namespace

Bytes forge(ByteView flat, std::mt19937_64& random) { return Forger(flat, random).run(); }

}  // namespace hsarr::fuzz
