#pragma once

// Building events, and small conveniences for reading them.

#include <capnp/message.h>

#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "base/range.h"
#include "format/trace.capnp.h"
#include "hsa/functions.h"

namespace hsarr {

using Event = schema::Event::Reader;

constexpr uint64_t kMaxEventSize = 4 * kMiB;

inline ByteView view(capnp::Data::Reader data) { return {data.begin(), data.size()}; }
inline std::string_view view(capnp::Text::Reader text) { return {text.begin(), text.size()}; }
inline capnp::Data::Reader as_data(ByteView bytes) { return {bytes.data(), bytes.size()}; }
inline Hash hash_of(schema::Blob::Reader blob) { return {blob.getHashLow(), blob.getHashHigh()}; }

// The hash of a blob's bytes, whether it holds them or names them.
inline Hash content_hash(schema::Blob::Reader blob) {
  return blob.hasBytes() ? hash_of(view(blob.getBytes())) : hash_of(blob);
}

// One event at a time, in storage that is used again.
class EventBuilder {
 public:
  EventBuilder();

  schema::Event::Builder start();
  schema::Event::Builder start(Event copy_of);

  // The event as one segment. Valid until the next start().
  ByteView encode();

 private:
  std::vector<uint64_t> scratch_;
  std::optional<capnp::MallocMessageBuilder> message_;
  Bytes flattened_;
};

// Reads what EventBuilder::encode wrote. The bytes must be aligned to 8 and outlive this.
class EventReader {
 public:
  explicit EventReader(ByteView encoded, uint64_t most_words_read = UINT64_MAX);

  Event event() { return message_.getRoot<schema::Event>(); }

 private:
  kj::ArrayPtr<const capnp::word> segment_;
  capnp::SegmentArrayMessageReader message_;
};

// Describes `bytes` in `blob`. Returns their hash if they also need to be stored under it.
std::optional<Hash> describe_blob(schema::Blob::Builder blob, ByteView bytes);

inline bool has_unknown_writer(schema::Write::Reader write) {
  return write.getWriter() != schema::Write::Writer::HOST && write.getWriter() != schema::Write::Writer::SNAPSHOT;
}

inline bool mask_has(ByteView mask, size_t byte) { return (mask[byte / 8] >> (byte % 8) & 1) != 0; }

// The function that an event calls, or null.
const Function* function_of(Event event);

// A call's arguments, with zeros for any that it lacks.
Arguments arguments_of(schema::Call::Reader call);

// What the parameter at `position` pointed to; empty if nothing was recorded.
ByteView data_of(schema::Call::Reader call, size_t position);

// The rows that one side of a copy covers, and the span from its first byte to its last. Of an indirect side, only the
// pointer is known to be covered.
std::vector<Range> rows_of(schema::Copy::Reader copy, schema::Copy::Side::Reader side);
Range span_of(schema::Copy::Reader copy, schema::Copy::Side::Reader side);

inline bool is_indirect(schema::Copy::Reader copy) {
  return copy.getDestination().getIndirect() || copy.getSource().getIndirect();
}

// What a signal holds after a change.
int64_t value_after(schema::SignalChange::Reader change, int64_t before);

}  // namespace hsarr
