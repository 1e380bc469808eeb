#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Paths are strings here, since they mostly end up on command lines.
namespace hsarr::test {

// A fresh folder that anyone may write to, removed with its contents at the end of the scope.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return std::filesystem::path(path_) / name; }

 private:
  std::string path_;
};

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);

// A file of the build tree, such as "bin/hsarr" or "tests/workloads/hip5/sgemm".
std::string built(std::string_view path);
// A file of the repository.
std::string source(std::string_view path);
// "name:line" of the line with `[mark]` in a file of the repository. Empty if there is none.
std::string marked_line(std::string_view path, const std::string& mark);
// The argument of --runtime for ROCr "6.1.0" or "6.3.3". Only suites named Full... may rely on them.
std::string runtime_directory(std::string_view version);

}  // namespace hsarr::test
