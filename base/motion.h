#pragma once

// How to ask a device whether its work can go on by itself. Whoever starts the asker and the device gives each one end
// of a connection, and neither knows more of the other than these messages.

#include <array>
#include <cstdint>
#include <optional>

#include "base/connection.h"

namespace hsarr {

enum class Motion : uint8_t {
  unknown,  // There is nobody to ask.
  working,
  idle,     // The device has no work, or waits for the runtime.
  stuck,    // It will repeat itself for ever, unless someone else changes memory.
  polling,  // It looks again and again at memory that stays the same, but it may be counting, and give up.
};

// Work that is found polling is held still, so that it cannot give up merely because the asker is slow. After an
// answer, so is work that is stuck: the asker can then make several stores before any is seen.
struct Order {
  enum class Kind : uint8_t {
    go_on,       // Lets held work see what has changed.
    report,      // The same, and answer once all work has come to rest.
    insist,      // The same, but polling work runs for a while even if nothing has changed.
    run_freely,  // Hold nothing, until the next order.
    describe,    // Say in the device's own report where unfinished work stands, and answer at once.
  };
  Kind kind = Kind::go_on;
  uint64_t number = 0;
};

// An answer, or a sign of life from a device that is working.
struct Sighting {
  struct Span {
    uint64_t address = 0;
    uint64_t size = 0;
  };

  uint64_t order = 0;  // The number of the one that it answers, or 0.
  Motion motion = Motion::working;
  bool stores = false;     // Polling work also changed memory.
  bool has_moved = false;  // Some work has, since the last answer.
  double seconds = 0;      // Of the device's own processor time, since the last sighting.
  std::optional<uint64_t> faulted_page;
  uint32_t polled_count = 0;  // 0 if they are not known, or too many.
  std::array<Span, 128> polled{};
};

using AskerEnd = Connection<Order, Sighting>;
using DeviceEnd = Connection<Sighting, Order>;

}  // namespace hsarr
