// The schema itself says which fields there are, so one that is added and not checked fails here.

#include "format/well_formed.h"

#include <capnp/dynamic.h>
#include <gtest/gtest.h>

#include "format/event.h"

namespace hsarr::test {
namespace {

using capnp::DynamicStruct;
using capnp::DynamicValue;

void fill_field(DynamicStruct::Builder parent, capnp::StructSchema::Field field);

void fill_struct(DynamicStruct::Builder value) {
  const auto fields = value.getSchema().getNonUnionFields();
  for (const auto field : fields) fill_field(value, field);
}

void fill_field(DynamicStruct::Builder parent, capnp::StructSchema::Field field) {
  const capnp::Type type = field.getType();
  if (type.isStruct()) return fill_struct(parent.init(field).as<DynamicStruct>());
  if (!type.isList() && !type.isText() && !type.isData()) return parent.clear(field);
  auto value = parent.init(field, 2);
  if (!type.isList()) return;
  auto list = value.as<capnp::DynamicList>();
  const capnp::Type item = type.asList().getElementType();
  if (item.isStruct()) fill_struct(list[1].as<DynamicStruct>());
  if (item.isText() || item.isData()) list.init(1, 2);
}

void read_whole(const DynamicValue::Reader& value) {
  if (value.getType() == DynamicValue::LIST) {
    for (const auto item : value.as<capnp::DynamicList>()) read_whole(item);
  } else if (value.getType() == DynamicValue::STRUCT) {
    const auto parent = value.as<DynamicStruct>();
    for (const auto field : parent.getSchema().getFields()) {
      if (parent.has(field)) read_whole(parent.get(field));
    }
  }
}

bool can_be_read_whole(ByteView encoded) {
  return kj::runCatchingExceptions([&] { read_whole(EventReader(encoded).event()); }) == nullptr;
}

TEST(WellFormed, APointerOfTheWrongTypeIsFoundInEveryField) {
  const Bytes slack(64);  // Room for what a changed pointer names, so that its bounds do not give it away.
  size_t refused = 0;
  const auto effects = capnp::Schema::from<schema::Event>().getUnionFields();
  for (const auto effect : effects) {
    SCOPED_TRACE(effect.getProto().getName().cStr());
    EventBuilder builder;
    auto event = capnp::toDynamic(builder.start());
    fill_struct(event);
    fill_field(event, effect);
    Bytes sound(builder.encode().begin(), builder.encode().end());
    append(sound, slack);
    ASSERT_TRUE(is_well_formed_event(sound));

    // A struct of one word, a list of one bit, and a capability.
    for (const uint64_t pointer : {uint64_t{1} << 32, uint64_t{0x9} << 32 | 1, uint64_t{3}}) {
      for (size_t at = 0; at < sound.size(); at += sizeof pointer) {
        Bytes changed = sound;
        std::ranges::copy(bytes_of(pointer), &changed[at]);
        if (can_be_read_whole(changed)) continue;
        EXPECT_FALSE(is_well_formed_event(changed)) << "byte " << at;
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 300);
}

// A plain call is read with no bounds checks, so no change to a pointer may pass for one.
TEST(WellFormed, APlainCallDiffersFromOursOnlyInItsValues) {
  EventBuilder builder;
  builder.start().initCall().initArguments(2).set(1, 7);
  std::vector<uint64_t> words;
  for_each_word(builder.encode(), sizeof(uint64_t), [&](uint64_t word, size_t) { words.push_back(word); });
  ASSERT_TRUE(is_plain_call(words));
  EXPECT_FALSE(is_plain_call(std::span(words).first(words.size() - 1)));

  size_t value_bits = 0;
  for (size_t bit = 0; bit < 64 * words.size(); ++bit) {
    std::vector<uint64_t> changed = words;
    changed[bit / 64] ^= uint64_t{1} << bit % 64;
    if (!is_plain_call(changed)) continue;
    ++value_bits;
    EXPECT_TRUE(is_well_formed_event({reinterpret_cast<const uint8_t*>(changed.data()), 8 * changed.size()})) << bit;
  }
  EXPECT_EQ(value_bits, 32 + 64 + 16 + 16 + 64 + 2 * 64);  // Thread, time, function, phase, result and arguments.
}

}  // namespace
}  // namespace hsarr::test
