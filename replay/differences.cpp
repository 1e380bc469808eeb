#include "replay/differences.h"

#include <fcntl.h>

namespace hsarr::replay {

Differences Differences::create(const std::filesystem::path& path) {
  return Differences(File::open(path, O_WRONLY | O_CREAT | O_TRUNC));
}

Differences Differences::open(const std::filesystem::path& path) {
  Differences differences(File::open(path, O_RDONLY | O_CREAT));
  Bytes bytes(sizeof(Header));
  for (uint64_t offset = 0; differences.file_.read_at(offset, bytes);) {
    const auto [event, size] = value_at<Header>(bytes);
    differences.places_[event] = Range::of(offset + sizeof(Header), size);
    offset += sizeof(Header) + size;
  }
  return differences;
}

void Differences::add(uint64_t event, ByteView actual) {
  const uint64_t end = file_.size();
  file_.write_at(end, bytes_of(Header{event, actual.size()}));
  file_.write_at(end + sizeof(Header), actual);
}

std::optional<Bytes> Differences::at(uint64_t event) const {
  const auto found = places_.find(event);
  if (found == places_.end()) return std::nullopt;
  Bytes bytes(found->second.size());
  file_.read_at(found->second.begin, bytes);
  return bytes;
}

}  // namespace hsarr::replay
