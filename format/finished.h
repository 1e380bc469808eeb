#pragma once

#include "format/event.h"

namespace hsarr {

// An event must fit in the journal. So a `finished` event whose `only` list has this length goes on in the next one.
constexpr size_t kMostFinished = 8192;

inline bool is_continued(schema::Finished::Reader finished) { return finished.getOnly().size() == kMostFinished; }

// Reports these operations as finished, by calls of add(fill) for which fill(builder) makes an event.
template <typename Add>
void add_finished(std::span<const uint64_t> through, std::span<const uint64_t> only, Add add) {
  for (; only.size() >= kMostFinished; only = only.subspan(kMostFinished)) {
    add([&](schema::Event::Builder event) { event.initFinished().setOnly({only.data(), kMostFinished}); });
  }
  add([&](schema::Event::Builder event) {
    auto lists = event.initFinished();
    lists.setThrough({through.data(), through.size()});
    lists.setOnly({only.data(), only.size()});
  });
}

}  // namespace hsarr
