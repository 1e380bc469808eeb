#include "emulator/driver/sysfs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "emulator/driver/kfd.h"

namespace hsarr::emulator {
namespace {

constexpr std::array<std::string_view, 5> kDriverFolders{"/sys/class/drm", "/sys/class/kfd",
                                                         "/sys/devices/virtual/amdgpu", "/sys/devices/virtual/kfd",
                                                         "/sys/module/amdgpu"};

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace

bool Sysfs::covers(const char* path) {
  const std::string_view text = path ? path : "";
  return std::ranges::any_of(kDriverFolders, [&](std::string_view folder) {
    return text.starts_with(folder) && (text.size() == folder.size() || text[folder.size()] == '/');
  });
}

Sysfs::Entry& Sysfs::add(const std::string& path) {
  const auto [place, is_new] = entries_.try_emplace(path);
  if (is_new) add(parent_of(path)).children[path.substr(path.rfind('/') + 1)] = &place->second;
  return place->second;
}

void Sysfs::add_file(const std::string& path, std::string text) { add(path) = {Entry::Kind::file, std::move(text)}; }

void Sysfs::add_link(const std::string& path, std::string target) {
  add(path) = {Entry::Kind::link, std::move(target)};
}

std::string Sysfs::resolve(std::string folder, std::string_view path, bool follows_last_link) const {
  for (size_t start = 0, end = 0; start <= path.size(); start = end + 1) {
    refuse_unless(entries_.at(folder).kind == Entry::Kind::folder, ENOTDIR);
    end = std::min(path.find('/', start), path.size());
    const std::string name(path.substr(start, end - start));
    if (name.empty() || name == ".") continue;
    const std::string next = name == ".." ? parent_of(folder) : fmt::format("{}/{}", folder, name);
    const auto found = entries_.find(next);
    refuse_unless(found != entries_.end(), ENOENT);
    const bool follows = found->second.kind == Entry::Kind::link && (end < path.size() || follows_last_link);
    folder = follows ? resolve(folder, found->second.text, true) : next;
  }
  return folder;
}

const Sysfs::Entry& Sysfs::find(std::string_view path, bool follows_last_link) const {
  return entries_.at(resolve("", path, follows_last_link));
}

}  // namespace hsarr::emulator
