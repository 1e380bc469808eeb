#pragma once

#include <map>
#include <string>
#include <string_view>

namespace hsarr::emulator {

// The folders of /sys that belong to the driver, in memory. They hide the real ones.
class Sysfs {
 public:
  struct Entry {
    enum class Kind { folder, file, link };
    Kind kind = Kind::folder;
    std::string text;  // A file's contents, or a link's target.
    std::map<std::string, Entry*, std::less<>> children;
  };

  Sysfs() = default;
  Sysfs(Sysfs&&) = default;

  // Whether a path starts in one of those folders. It is safe in a signal handler.
  static bool covers(const char* path);

  // These make the folders on the way.
  void add_folder(const std::string& path) { add(path); }
  void add_file(const std::string& path, std::string text);
  void add_link(const std::string& path, std::string target);

  // Links on the way are always followed. Throws Refusal if there is nothing there.
  const Entry& find(std::string_view path, bool follows_last_link = true) const;

 private:
  Entry& add(const std::string& path);
  std::string resolve(std::string folder, std::string_view path, bool follows_last_link) const;

  std::map<std::string, Entry> entries_{{"", {}}};  // By path, with no link in it. The root's is empty.
};

}  // namespace hsarr::emulator
