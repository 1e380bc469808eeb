#include "engine/replay/spool.h"

#include <unistd.h>

#include <utility>

namespace hsarr::engine {

Range Spool::add(ByteView bytes) {
  file_.write_at(size_, bytes);
  return Range::of(std::exchange(size_, size_ + bytes.size()), bytes.size());
}

Range Spool::add_zeros(uint64_t size) {
  if (ftruncate(file_.descriptor(), size_ + size) != 0) throw_errno("cannot extend a temporary file");
  return Range::of(std::exchange(size_, size_ + size), size);
}

Bytes Spool::read(Range place) const {
  Bytes bytes(place.size());
  file_.read_at(place.begin, bytes);
  return bytes;
}

std::optional<Bytes> Differences::at(uint64_t event) const {
  const auto found = places_.find(event);
  return found == places_.end() ? std::nullopt : std::optional(spool_.read(found->second));
}

}  // namespace hsarr::engine
