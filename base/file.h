#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <utility>

#include "base/bytes.h"

namespace hsarr {

// Throws an Error that reads "<what>: <errno's text>".
[[noreturn]] void throw_errno(std::string_view what);

// Owns a file descriptor.
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  static File open(const std::filesystem::path& path, int flags);

  int descriptor() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  uint64_t size() const;
  bool read_at(uint64_t offset, std::span<uint8_t> into) const;  // False if the file ends first.
  void write_at(uint64_t offset, ByteView bytes) const;

 private:
  int descriptor_ = -1;
};

Bytes read_file(const std::filesystem::path& path);
File nameless_file_in(const std::filesystem::path& folder);  // An empty one, which goes when it is closed.

// One message on a socket, with an open file. No file is received if the message has another size, or came without one.
void send_with_file(int socket, ByteView message, const File& file);
File receive_with_file(int socket, std::span<uint8_t> message);

// A private (0600) file that is written beside its target, and is deleted unless it is committed.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& target);
  PendingFile(const PendingFile&) = delete;
  ~PendingFile();

  const File& file() const { return file_; }
  const std::filesystem::path& path() const { return path_; }
  void commit();  // Renames it over the target. It stays open.

 private:
  std::filesystem::path target_;
  std::filesystem::path path_;
  File file_;
};

// Owns a memory mapping.
class MappedMemory {
 public:
  MappedMemory() = default;
  explicit MappedMemory(uint64_t size);                            // Zeros, which cost nothing until written.
  MappedMemory(const File& file, uint64_t offset, uint64_t size);  // Shared and writable.
  MappedMemory(MappedMemory&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedMemory& operator=(MappedMemory other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedMemory();

  uint8_t* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  void move_to(uint64_t address);  // Replaces whatever is mapped there.

 private:
  MappedMemory(int flags, int descriptor, uint64_t offset, uint64_t size);

  std::span<uint8_t> bytes_;
};

}  // namespace hsarr
