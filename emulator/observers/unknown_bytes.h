#pragma once

// Which bits of a memory hold a value that nothing wrote, or that was computed from one.

#include "base/range.h"
#include "emulator/isa/numbers.h"

namespace hsarr::isa {

// Of 32 bits. The default is a word that nothing has written or read.
struct Unknown {
  u32 bits = ~0U;
  u32 origin : 30 = 0;           // Who first read it; 0 if nobody has.
  bool is_computed : 1 = false;  // Else it has only been copied.
  bool is_padding : 1 = false;   // It was stored together with known bytes.
};
constexpr Unknown kKnown{0};

// Only pages that are partly unknown take memory: twice their size.
class UnknownBytes {
 public:
  void make_fresh(Range range) { assign(range, Unknown{}); }
  void make_known(Range range) { assign(range, kKnown); }
  void copy(Range to, u64 from);

  bool is_all_known(Range range);

  // Of up to four bytes, at any alignment.
  Unknown read(u64 address, unsigned size) {
    if (size != 4 || address % 4 != 0) return read_bytes(address, size);
    const Page& page = page_at(address);
    return page.stored ? page.stored->words[address % kPage / 4] : page.whole;
  }
  void write(u64 address, unsigned size, Unknown value);

  // The parts of `range` that may have unknown bytes that a kernel has read or stored, and those that are untouched.
  std::vector<Range> touched_within(Range range) const;
  std::vector<Range> fresh_within(Range range) const { return fresh_.within(range); }

 private:
  static constexpr u64 kPage = 4096;
  using Words = std::array<Unknown, kPage / 4>;
  struct Stored {
    Words words;
    unsigned unknown_words = 0;
  };
  struct Page {
    u64 address = 1;
    Stored* stored = nullptr;

    Unknown whole = kKnown;  // If nothing is stored.
  };

  Page& page_at(u64 address) {
    Page& page = recent_[address / kPage % recent_.size()];
    if (page.address != (address & -kPage)) page = look_up(address & -kPage);
    return page;
  }
  Page look_up(u64 address);
  Unknown read_bytes(u64 address, unsigned size);
  void write_in_word(u64 address, u32 mask, Unknown value);
  void assign(Range range, Unknown value);

  RangeSet fresh_;  // Whole pages that are not in `pages_`.
  std::map<u64, Stored> pages_;
  std::array<Page, 64> recent_;
};

}  // namespace hsarr::isa
