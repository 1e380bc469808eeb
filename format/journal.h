#pragma once

// A ring of raw records inside the trace file, shared by a mapping. The program appends and `hsarr record` drains it
// into chunks. A record is in the file once it is appended, whichever of the two dies next.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "format/layout.h"

namespace hsarr {

// For memory that another core has used and this one will soon write. Otherwise the next lock waits for that store.
inline void claim_cache_line(const void* address) { asm volatile("prefetchw (%0)" : : "r"(address)); }

struct JournalRecord {
  layout::RecordKind kind{};
  Hash hash;  // Of a content.
  ByteView bytes;
  uint64_t next = 0;  // The position after it.
};

class Journal {
 public:
  // `memory` is the file's first page and the ring.
  explicit Journal(std::span<uint8_t> memory);

  uint64_t capacity() const { return ring_.size(); }
  uint64_t head() const { return __atomic_load_n(&control_->head, __ATOMIC_ACQUIRE); }
  uint64_t tail() const { return __atomic_load_n(&control_->tail, __ATOMIC_ACQUIRE); }
  uint64_t alive_time() const { return __atomic_load_n(&control_->alive_time, __ATOMIC_RELAXED); }
  int stopped() const { return static_cast<int>(__atomic_load_n(&control_->stopped, __ATOMIC_ACQUIRE)); }

  void set_tail(uint64_t position) { __atomic_store_n(&control_->tail, position, __ATOMIC_RELEASE); }
  void set_alive_time(uint64_t time) { __atomic_store_n(&control_->alive_time, time, __ATOMIC_RELAXED); }

  // The first to stop the journal has the say.
  void stop(int error, std::string_view cause = {});
  std::string stop_cause() const;  // Safe to print. Empty unless it has stopped.

  // For one writer at a time. False if there is no room yet; throws Error if there never will be.
  bool try_append_event(ByteView encoded) { return try_append(layout::RecordKind::event, {}, encoded); }
  bool try_append_content(Hash hash, ByteView bytes) {
    return try_append(layout::RecordKind::content, bytes_of(hash), bytes);
  }

  // The record at `position`, which is before the head; nothing if it is damaged.
  std::optional<JournalRecord> read(uint64_t position) const;

 private:
  bool try_append(layout::RecordKind kind, ByteView hash, ByteView bytes);

  layout::JournalControl* control_;
  std::span<uint8_t> ring_;
};

}  // namespace hsarr
