#pragma once

#include <string>

#include "base/file.h"

namespace hsarr::analysis {

// A file written piece by piece, which appears under its name only when it is whole.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path) : file_(path) {}

  void write(ByteView bytes);
  void write(std::string_view text) { write({reinterpret_cast<const uint8_t*>(text.data()), text.size()}); }

  void commit();

 private:
  void flush();

  PendingFile file_;
  Bytes pending_;
  uint64_t written_ = 0;
};

// An output that its command reads back or rewrites, for which a stream would not do.
class StagedFile {
 public:
  explicit StagedFile(const std::filesystem::path& output);  // It may be empty, for none. Throws Error.
  StagedFile(const StagedFile&) = delete;
  ~StagedFile();

  bool is_stream() const { return !stream_.empty(); }
  // The regular file behind the output, or for a stream a temporary one.
  const std::filesystem::path& path() const { return path_; }
  // Sends the temporary file, if there is one, to the stream, and deletes it.
  void deliver();
  // Spares the temporary file, and any beside it.
  void keep() { kept_ = true; }

 private:
  std::filesystem::path stream_;  // Empty for a regular file.
  std::filesystem::path path_;
  bool kept_ = false;
};

// Writes an OutputFile whose contents are at hand.
void write_whole(const std::filesystem::path& path, const auto& contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

// Throws Error if the two are one file, which the message calls `input_name`.
void require_distinct(const std::filesystem::path& output, const std::filesystem::path& input,
                      std::string_view input_name = "trace");

// So that a bad path shows before a long job: throws Error if `output` cannot be written.
void require_writable(const std::filesystem::path& output);

// Creates it and its parents, and returns it. Throws Error.
std::filesystem::path made_folder(const std::filesystem::path& path);

}  // namespace hsarr::analysis
