#pragma once

// The latest accesses to each word of a memory.

#include <memory>
#include <unordered_map>

#include "emulator/observers/wave_order.h"

namespace hsarr::isa {

class Touches {
 public:
  // A word keeps its latest write and read, and one more of each that the latest does not make obsolete.
  enum Slot : u8 { kWrite, kOlderWrite, kRead, kOlderRead, kSlots };
  static constexpr u64 kPage = 1024;

  // Each slot takes memory only in the pages that use it: three times their size.
  class Page {
   public:
    Touch* find(Slot slot, u64 address) const { return slots_[slot] ? &(*slots_[slot])[address % kPage / 4] : nullptr; }
    Touch& at(Slot slot, u64 address) {
      if (!slots_[slot]) slots_[slot] = std::make_unique<Words>();
      return (*slots_[slot])[address % kPage / 4];
    }

   private:
    using Words = std::array<Touch, kPage / 4>;
    std::array<std::unique_ptr<Words>, kSlots> slots_;
  };

  Page& page_at(u64 address) {
    const u64 number = address / kPage;
    auto& [known, page] = recent_[number % recent_.size()];
    if (!page || known != number) {
      known = number;
      page = &pages_[number];
    }
    return *page;
  }

 private:
  std::unordered_map<u64, Page> pages_;
  std::array<std::pair<u64, Page*>, 128> recent_{};
};

}  // namespace hsarr::isa
