// The driver's files in /sys, as ROCm SMI and scripts read them.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "tests/emulator/machine.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

Names names_in(const std::string& folder) {
  Names names;
  DIR* stream = opendir(folder.c_str());
  while (const dirent* entry = readdir(stream)) names.insert(entry->d_name);
  closedir(stream);
  return names;
}

TEST(Sysfs, LinksEachCardToItsNode) {
  const Machine machine({.gpus = 2});
  EXPECT_EQ(names_in("/sys/class/drm"), (Names{"card0", "card1", "renderD128", "renderD129"}));
  EXPECT_EQ(names_in("/sys/class/drm/renderD129/device/drm/"), (Names{"card1", "renderD129"}));
  EXPECT_EQ(names_in("/sys/class/kfd/kfd/topology/nodes"), (Names{"0", "1", "2"}));
  EXPECT_EQ(fs::read_symlink("/sys/class/drm/card1/device").filename(), "0000:02:00.0");
  EXPECT_NE(read_file("/sys/class/kfd/kfd/topology/nodes/2/properties").find("location_id 512\n"), std::string::npos);
  EXPECT_EQ(read_file("/sys/class/drm/card1/../card1/device/vendor"), "0x1002\n");
}

TEST(Sysfs, TellsFilesFoldersAndLinksApart) {
  EXPECT_TRUE(fs::is_regular_file("/sys/class/drm/card0/device/vendor"));
  EXPECT_TRUE(fs::is_directory("/sys/class/drm/card0"));
  EXPECT_TRUE(fs::is_symlink("/sys/class/drm/card0"));
  EXPECT_TRUE(fs::is_character_file("/dev/kfd"));
  EXPECT_EQ(access("/dev/dri/renderD128", R_OK | W_OK), 0);
  EXPECT_FALSE(fs::exists("/dev/dri/renderD129"));
  EXPECT_FALSE(fs::exists("/sys/class/drm/card1"));
}

TEST(Sysfs, FailsAsTheRealOneDoes) {
  const auto error_of_open = [](const char* path, int flags) { return open(path, flags) < 0 ? errno : 0; };
  EXPECT_EQ(error_of_open("/sys/class/drm/card0/device/vendor", O_WRONLY), EACCES);
  EXPECT_EQ(error_of_open("/sys/class/drm/card0/device/vendor/more", O_RDONLY), ENOTDIR);
  EXPECT_EQ(error_of_open("/sys/class/kfd/../../../../../nothing", O_RDONLY), ENOENT);
  EXPECT_EQ(opendir("/sys/module/amdgpu/initstate"), nullptr);
}

TEST(Sysfs, AnswersProgramsThatWereBuiltForAnOldGlibc) {
  const auto mode_of = [](const char* function, const char* path) {
    struct stat status{};
    reinterpret_cast<int (*)(int, const char*, struct stat*)>(dlsym(RTLD_DEFAULT, function))(1, path, &status);
    return status.st_mode;
  };
  EXPECT_TRUE(S_ISDIR(mode_of("__xstat", "/sys/class/drm/card0")));
  EXPECT_TRUE(S_ISLNK(mode_of("__lxstat64", "/sys/class/drm/card0")));
  EXPECT_TRUE(S_ISCHR(mode_of("__xstat64", "/dev/zero")));
}

}  // namespace
}  // namespace hsarr::test
