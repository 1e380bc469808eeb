#include "format/event.h"

#include "hsarr/error.h"

namespace hsarr {
namespace {

constexpr uint64_t kInlineBlobSize = 256;
constexpr uint64_t kMaxCopyRows = uint64_t{1} << 24;

kj::ArrayPtr<capnp::word> as_words(void* data, size_t bytes) {
  return {static_cast<capnp::word*>(data), bytes / sizeof(capnp::word)};
}

}  // namespace

EventBuilder::EventBuilder() : scratch_(16 * kKiB / sizeof(uint64_t)) {}

schema::Event::Builder EventBuilder::start() {
  message_.emplace(as_words(scratch_.data(), scratch_.size() * sizeof(uint64_t)));
  return message_->initRoot<schema::Event>();
}

schema::Event::Builder EventBuilder::start(Event copy_of) {
  message_.emplace(as_words(scratch_.data(), scratch_.size() * sizeof(uint64_t)));
  message_->setRoot(copy_of);
  return message_->getRoot<schema::Event>();
}

ByteView EventBuilder::encode() {
  const auto segments = message_->getSegmentsForOutput();
  if (segments.size() == 1) return view(segments[0].asBytes());

  const Event event = message_->getRoot<schema::Event>();
  flattened_.assign((event.totalSize().wordCount + 1) * sizeof(capnp::word), 0);
  if (flattened_.size() > kMaxEventSize) throw Error("an event is larger than the limit of 4 MiB");
  capnp::FlatMessageBuilder(as_words(flattened_.data(), flattened_.size())).setRoot(event);
  return flattened_;
}

EventReader::EventReader(ByteView encoded, uint64_t most_words_read)
    : segment_(reinterpret_cast<const capnp::word*>(encoded.data()), encoded.size() / sizeof(capnp::word)),
      message_({&segment_, 1}, {.traversalLimitInWords = most_words_read}) {}

std::optional<Hash> describe_blob(schema::Blob::Builder blob, ByteView bytes) {
  blob.setSize(bytes.size());
  if (bytes.size() <= kInlineBlobSize) {
    blob.setBytes(as_data(bytes));
    return std::nullopt;
  }
  const Hash hash = hash_of(bytes);
  blob.setHashLow(hash.low);
  blob.setHashHigh(hash.high);
  return hash == Hash{} ? std::nullopt : std::optional(hash);
}

const Function* function_of(Event event) {
  return event.hasCall() ? find_function(event.getCall().getFunction()) : nullptr;
}

Arguments arguments_of(schema::Call::Reader call) {
  Arguments arguments{};
  const auto recorded = call.getArguments();
  for (size_t i = 0; i < std::min<size_t>(recorded.size(), arguments.size()); ++i) arguments[i] = recorded[i];
  return arguments;
}

ByteView data_of(schema::Call::Reader call, size_t position) {
  return position < call.getData().size() ? view(call.getData()[position]) : ByteView{};
}

std::vector<Range> rows_of(schema::Copy::Reader copy, schema::Copy::Side::Reader side) {
  if (uint64_t{copy.getRows()} * copy.getSlices() > kMaxCopyRows) throw Error("a copy has more than 2^24 rows");
  if (side.getIndirect()) return {span_of(copy, side)};
  std::vector<Range> rows;
  for (uint64_t slice = 0; copy.getRows() != 0 && slice < copy.getSlices(); ++slice) {
    for (uint64_t row = 0; row < copy.getRows(); ++row) {
      const uint64_t offset = slice * side.getSlicePitch() + row * side.getRowPitch();
      rows.push_back(Range::of(side.getAddress() + offset, copy.getSize()));
    }
  }
  return rows;
}

Range span_of(schema::Copy::Reader copy, schema::Copy::Side::Reader side) {
  if (copy.getRows() == 0 || copy.getSlices() == 0) return Range::of(side.getAddress(), 0);
  if (side.getIndirect()) return Range::of(side.getAddress(), copy.getSize() == 0 ? 0 : sizeof(uint64_t));
  const __uint128_t size = __uint128_t{side.getSlicePitch()} * (copy.getSlices() - 1) +
                           __uint128_t{side.getRowPitch()} * (copy.getRows() - 1) + copy.getSize();
  return Range::of(side.getAddress(), static_cast<uint64_t>(std::min<__uint128_t>(size, UINT64_MAX)));
}

int64_t value_after(schema::SignalChange::Reader change, int64_t before) {
  using How = schema::SignalChange::How;
  const int64_t value = change.getValue();
  const auto wrapping = static_cast<uint64_t>(before);
  switch (change.getHow()) {
    case How::STORE:
      return value;
    case How::ADD:
      return static_cast<int64_t>(wrapping + value);
    case How::SUBTRACT:
      return static_cast<int64_t>(wrapping - value);
    case How::BIT_AND:
      return before & value;
    case How::BIT_OR:
      return before | value;
    case How::BIT_XOR:
      return before ^ value;
    case How::COMPARE_AND_SWAP:
      return before == change.getExpected() ? value : before;
  }
  return before;
}

}  // namespace hsarr
