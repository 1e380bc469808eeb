#include "tests/support/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace hsarr::test {

namespace fs = std::filesystem;

TemporaryDirectory::TemporaryDirectory() : path_(fs::temp_directory_path() / "hsarr-test-XXXXXX") {
  if (!mkdtemp(path_.data())) throw std::system_error(errno, std::generic_category(), path_);
  fs::permissions(path_, fs::perms::all);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  return (std::ostringstream() << file.rdbuf()).str();
}

void write_file(const std::string& path, std::string_view contents) {
  if (!(std::ofstream(path, std::ios::binary) << contents << std::flush)) {
    throw std::system_error(errno, std::generic_category(), path);
  }
}

std::string built(std::string_view path) { return fs::path(HSARR_BUILD_DIR) / path; }

std::string source(std::string_view path) { return fs::path(HSARR_SOURCE_DIR) / path; }

std::string marked_line(std::string_view path, const std::string& mark) {
  const std::string text = read_file(source(path));
  const size_t place = text.find("[" + mark + "]", text.find("\n\n"));
  if (place == text.npos) return "";
  const auto number = std::ranges::count(std::string_view(text).substr(0, place), '\n') + 1;
  return std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(number);
}

std::string runtime_directory(std::string_view version) {
  return HSARR_CACHE_DIR "/rocm-" + std::string(version) + "/lib";
}

}  // namespace hsarr::test
