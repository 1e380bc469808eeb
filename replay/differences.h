#pragma once

// The file that Request::differences_to names: what a replay computed for each check that failed.

#include <map>
#include <optional>

#include "format/file.h"
#include "format/range.h"

namespace hsarr::replay {

class Differences {
 public:
  static Differences create(const std::filesystem::path& path);
  static Differences open(const std::filesystem::path& path);

  void add(uint64_t event, ByteView actual);
  std::optional<Bytes> at(uint64_t event) const;
  size_t size() const { return places_.size(); }

 private:
  struct Header {
    uint64_t event = 0;
    uint64_t size = 0;
  };

  explicit Differences(File file) : file_(std::move(file)) {}

  File file_;
  std::map<uint64_t, Range> places_;  // Of the bytes in the file, by event, as it was when it was opened.
};

}  // namespace hsarr::replay
