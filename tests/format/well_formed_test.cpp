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
  for (const auto field : value.getSchema().getNonUnionFields()) fill_field(value, field);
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
  for (const auto effect : capnp::Schema::from<schema::Event>().getUnionFields()) {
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

}  // namespace
}  // namespace hsarr::test
