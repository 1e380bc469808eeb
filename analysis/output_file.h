#pragma once

#include <string>

#include "format/file.h"

namespace hsarr::analysis {

// A file written piece by piece, which appears under its name only when it is whole.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path) : file_(path) {}

  void write(ByteView bytes) {
    append(pending_, bytes);
    if (pending_.size() >= kMiB) flush();
  }
  void write(std::string_view text) { write({reinterpret_cast<const uint8_t*>(text.data()), text.size()}); }

  void commit() {
    flush();
    file_.commit();
  }

 private:
  void flush() {
    file_.file().write_at(written_, pending_);
    written_ += pending_.size();
    pending_.clear();
  }

  PendingFile file_;
  Bytes pending_;
  uint64_t written_ = 0;
};

// The same, for contents that are at hand.
void write_whole(const std::filesystem::path& path, const auto& contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace hsarr::analysis
