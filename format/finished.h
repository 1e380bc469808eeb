#pragma once

#include "format/event.h"

namespace hsarr {

// An event must fit in the journal. So a `finished` event whose `only` list has this length goes on in the next one.
constexpr size_t kMostFinished = 8192;

inline bool is_continued(schema::Finished::Reader finished) { return finished.getOnly().size() == kMostFinished; }

}  // namespace hsarr
