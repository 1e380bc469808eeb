#include "format/journal.h"

#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr {
namespace {

using layout::RecordHeader;
using layout::RecordKind;

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kClaimAhead = 2 * kKiB;

uint64_t record_span(uint64_t size) { return sizeof(RecordHeader) + align_up(size, sizeof(RecordHeader)); }

// The position takes part, so that a record left from an earlier lap does not pass for a new one.
uint64_t record_checksum(ByteView covered, uint64_t position) { return checksum_of(covered) ^ position; }

}  // namespace

Journal::Journal(std::span<uint8_t> memory)
    : control_(&reinterpret_cast<layout::JournalPage*>(memory.data())->control), ring_(memory.subspan(kPageSize)) {}

void Journal::stop(int error, std::string_view cause) {
  if (stopped() != 0) return;
  cause.copy(control_->cause.data(), control_->cause.size());
  __atomic_store_n(&control_->stopped, error, __ATOMIC_RELEASE);
}

std::string Journal::stop_cause() const {
  if (stopped() == 0) return "";
  const std::string cause(control_->cause.data(), strnlen(control_->cause.data(), control_->cause.size()));
  return cause.empty() ? std::strerror(stopped()) : printable(cause);
}

bool Journal::try_append(RecordKind kind, ByteView hash, ByteView bytes) {
  const uint64_t size = hash.size() + bytes.size();
  if (record_span(size) > capacity() / 3) throw Error("an event is too large for the journal");

  uint64_t position = head();
  const uint64_t last = capacity() - 1;  // A writer's ring is a power of two.
  const uint64_t before_wrap = capacity() - (position & last);
  const uint64_t padding = record_span(size) > before_wrap ? before_wrap : 0;
  if (position + padding + record_span(size) - tail() > capacity()) return false;

  const auto put = [&](const RecordHeader& header) { return copy_bytes(bytes_of(header), &ring_[position & last]); };
  if (padding != 0) {
    put({RecordKind::padding, static_cast<uint32_t>(padding - sizeof(RecordHeader)), record_checksum({}, position)});
    position += padding;
  }
  uint8_t* body = put({kind, static_cast<uint32_t>(size), record_checksum(hash.empty() ? bytes : hash, position)});
  copy_bytes(bytes, copy_bytes(hash, body));
  // The reader's core has these lines from the last lap.
  for (uint64_t offset = 0; offset < std::min(record_span(size), kClaimAhead); offset += kCacheLine) {
    claim_cache_line(&ring_[(position + kClaimAhead + offset) & last]);
  }
  __atomic_store_n(&control_->head, position + record_span(size), __ATOMIC_RELEASE);
  return true;
}

std::optional<JournalRecord> Journal::read(uint64_t position) const {
  const ByteView rest = ring_.subspan(position % capacity());
  const auto header = value_at<RecordHeader>(rest);
  if (position % sizeof header != 0 || record_span(header.size) > rest.size()) return std::nullopt;

  JournalRecord record{header.kind, {}, rest.subspan(sizeof header, header.size), position + record_span(header.size)};
  ByteView covered = header.kind == RecordKind::event ? record.bytes : ByteView{};
  if (header.kind == RecordKind::content) {
    if (header.size < sizeof(Hash) || header.size > sizeof(Hash) + kBlockSize) return std::nullopt;
    covered = record.bytes.first(sizeof(Hash));
    record.hash = value_at<Hash>(covered);
    record.bytes = record.bytes.subspan(sizeof(Hash));
  }
  if (header.checksum != record_checksum(covered, position)) return std::nullopt;
  return record;
}

}  // namespace hsarr
