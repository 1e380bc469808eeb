#pragma once

// A tape holds all that decides what one dispatch does: its launch, the order of its workgroups' turns, and the memory
// that it touched. With it the dispatch can be run again, any number of times, with no driver and no runtime.

#include <map>
#include <utility>

#include "base/bytes.h"
#include "base/range.h"
#include "emulator/isa/launch.h"

namespace hsarr::isa {

// Memory goes on tape in sheets: the parts of a mapping between multiples of this.
inline constexpr uint64_t kSheetSize = 64 * kKiB;

// A sheet as a dispatch found it before one of its turns: on first touching it, or after others may have changed it.
struct Glimpse {
  struct Page {
    uint32_t number = 0;
    Bytes bytes;  // Empty for zeros.
  };
  friend HSARR_FIELDS(Page, number, bytes);

  uint64_t correlation = 0;
  uint64_t turn = 0;
  uint64_t address = 0, size = 0;  // Its size is 0 if it has been unmapped.
  bool writable = true;
  Grain grain = Grain::coarse;
  std::vector<Page> changes;  // Since any dispatch's last glimpse at this address; or from zeros, if the size is new.
};
HSARR_FIELDS(Glimpse, correlation, turn, address, size, writable, grain, changes);

// What a dispatch did, as far as it got.
struct Course {
  struct Store {
    uint64_t turn = 0;
    AddressRange hull;  // Of some of that turn's stores to global memory.
  };
  friend HSARR_FIELDS(Store, turn, hull);

  uint64_t correlation = 0;
  Launch launch;
  WaveSync wave_sync{};
  std::vector<uint64_t> turns;  // The index of each one's workgroup.
  std::vector<Store> stores;
  std::vector<AddressRange> written;    // Exactly, in order.
  uint64_t fingerprint = 0;             // Of those bytes at its end.
  std::optional<uint64_t> first_pause;  // Before this turn it stood still, while others could change memory.

  void serialize(auto& archive) {
    archive(correlation, launch.gpu, launch.kernel_object, launch.kernarg_address, launch.grid, launch.workgroup,
            launch.group_segment_size, launch.private_segment_size, launch.packet_address, launch.queue_address,
            launch.dispatch_id, launch.doorbell_id, launch.chaos, wave_sync, turns, stores, written, fingerprint,
            first_pause);
  }
};

// What the emulator sends. A dispatch's glimpses come before its course.
struct TapePart {
  std::vector<Glimpse> glimpses;
  std::optional<Course> course;
};
HSARR_FIELDS(TapePart, glimpses, course);

// Pages are shared among all sheets that have them.
struct Sheet {
  using Page = std::array<uint8_t, kPageSize>;

  Range range;
  bool writable = true;
  Grain grain = Grain::coarse;
  std::array<std::shared_ptr<const Page>, kSheetSize / kPageSize> pages;  // Null for zeros.
};

struct Tape {
  Course course;
  std::map<uint64_t, std::shared_ptr<const Sheet>> sheets;        // By address, as first seen.
  std::multimap<uint64_t, std::shared_ptr<const Sheet>> updates;  // By the turn before which they were seen.
  uint64_t new_bytes = 0;                                         // That it shares with no earlier tape.
};

// Takes all parts of one process, in order.
class TapeAssembler {
 public:
  std::shared_ptr<const Tape> add(TapePart part);  // Null unless this completes one.

 private:
  void add(const Glimpse& glimpse);

  std::map<uint64_t, std::shared_ptr<const Sheet>> latest_;  // By address.
  std::map<uint64_t, Tape> unfinished_;                      // By correlation.
};

}  // namespace hsarr::isa
