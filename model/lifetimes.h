#pragma once

// Which events begin, set up and end which of the program's objects. A `stop` ends them all.

#include <optional>

#include "format/event.h"

namespace hsarr {

// `process` and `runtime` stand for what belongs to nothing smaller, such as notes, settings and the vmem calls.
enum class ObjectKind { process, runtime, image, buffer, executable, queue, signal };

struct LifeEvent {
  enum class Stage { begins, is_set_up, ends };

  Stage stage;
  ObjectKind kind;
  uint64_t handle = 0;  // For a buffer its address, or when it is set up, any address in it.
};

std::optional<LifeEvent> life_event_of(Event event);

}  // namespace hsarr
