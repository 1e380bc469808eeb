#pragma once

// Puts dispatches on tape as they run. A tape is true only if nothing else changes the memory that a dispatch uses
// while it takes a turn, so the host must act only when the dispatch has come to rest.

#include "emulator/playback/tape.h"

namespace hsarr::isa {

// What the tapes of a process share. One thread at a time may use it.
class TapeDeck {
 public:
  explicit TapeDeck(std::function<void(TapePart)> send) : send_(std::move(send)) {}

  // Counts the times that memory may have changed.
  void note_change() { ++changes_; }
  uint64_t changes() const { return changes_; }

  void glimpse(uint64_t correlation, uint64_t turn, const Mapping& sheet);
  void finish(Course course);

 private:
  struct Sent {
    uint64_t size = 0;
    std::array<Hash, kSheetSize / kPageSize> pages{};
  };

  const std::function<void(TapePart)> send_;
  std::map<uint64_t, Sent> sent_;  // By address.
  TapePart pending_;
  uint64_t pending_bytes_ = 0, changes_ = 0;
};

// The memory of one dispatch. It hands out a sheet at a time, and so learns which are touched.
class Taping final : public AddressSpace {
 public:
  // Adds itself to the launch, which it must outlive.
  Taping(TapeDeck& deck, uint64_t correlation, Launch& launch, const AddressSpace& memory);

  std::optional<Mapping> find(uint64_t address) const override;

  // Around each stretch of turns. The host may act once the dispatch is at rest.
  void resume();
  void pause(bool is_at_rest);

  void finish();  // Only the first call counts.

 private:
  class TurnWatcher;

  void end_turn(uint64_t workgroup);

  TapeDeck& deck_;
  const AddressSpace& memory_;
  Course course_;
  mutable std::map<uint64_t, uint64_t> touched_;  // The size of each sheet, by address.
  std::vector<AddressRange> stores_in_turn_;
  uint64_t changes_seen_;
  bool has_stored_ = false, is_finished_ = false;
};

// Of the bytes in those ranges that are mapped.
uint64_t fingerprint_of(const std::vector<AddressRange>& ranges, const AddressSpace& memory);

}  // namespace hsarr::isa
