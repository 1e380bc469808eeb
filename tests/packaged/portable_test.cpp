// What scripts/package makes, on this machine and on an old one that has no ROCm.

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <regex>
#include <set>

#include "tests/e2e/recording.h"
#include "tests/support/debian.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string succeeding(const Arguments& command) {
  const RunResult result = run(command);
  EXPECT_EQ(result.status, 0) << result;
  return result.out;
}

std::set<std::string> first_groups(const std::string& text, const std::regex& pattern) {
  return {std::sregex_token_iterator(text.begin(), text.end(), pattern, 1), {}};
}

class FullPortable : public testing::Test {
 protected:
  FullPortable() { succeeding({"tar", "-xf", tarball, "-C", folder.path()}); }

  std::string of_binaries(const std::string& readelf_flag) const {
    return succeeding({"sh", "-c", R"(find "$0"/bin "$0"/lib -type f ! -name '*.cmake' -exec readelf -W "$1" {} +)",
                       root, readelf_flag});
  }

  RunResult replay_here(const Recording& recording, const Arguments& flags = {}) const {
    EXPECT_TRUE(passed(recording.result));
    return run(Arguments{program, "replay", recording.trace, "--json"} + flags);
  }

  const std::string cache = fs::path(runtime_directory("6.3.3")).parent_path().parent_path();
  const std::string tarball = source("build/" HSARR_TARBALL ".tar.gz");
  const TemporaryDirectory folder;
  const std::string root = folder / HSARR_TARBALL;
  const std::string program = root + "/bin/hsarr";
};

TEST_F(FullPortable, NeedsNoGlibcAbove2_28) {
  const std::set<std::string> versions = first_groups(of_binaries("--version-info"), std::regex("Name: GLIBC_(\\S+)"));
  ASSERT_THAT(versions, testing::Contains("2.17"));
  for (const std::string& version : versions) EXPECT_LE(strverscmp(version.c_str(), "2.28"), 0) << version;
}

TEST_F(FullPortable, CarriesEveryLibraryButGlibc) {
  std::set<std::string> available{"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6",
                                  "libpthread.so.0",      "librt.so.1"};
  for (const auto& entry : fs::recursive_directory_iterator(root + "/lib")) available.insert(entry.path().filename());
  const auto needed = first_groups(of_binaries("--dynamic"), std::regex(R"(Shared library: \[(.*)\])"));
  EXPECT_THAT(needed, AllOf(testing::Contains("libelf.so.1"), testing::IsSubsetOf(available)));
}

TEST_F(FullPortable, HasOneFolderWithLicencesAndNoPathOfTheBuilder) {
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  EXPECT_THAT(read_file(root + "/share/doc/hsarr/licences/rocr-runtime/LICENSE.txt"),
              HasSubstr("Advanced Micro Devices"));
  EXPECT_EQ(run({"grep", "-rlF", "-e", cache, "-e", source("build"), root}).out, "");
}

TEST_F(FullPortable, ServesAnOrdinaryUserOfABareDebian11) {
  const Recording recording(workload("sgemm", "hip6"), Arguments{"--isa", "gfx942"} + on_runtime("6.3.3"));
  ASSERT_TRUE(passed(recording.result));
  const TemporaryDirectory home;
  succeeding({"install", "-m", "644", tarball, recording.trace, home.path()});
  const Arguments user =
      geteuid() == 0 ? Arguments{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"} : Arguments{};
  const auto there = [&](const Arguments& command) {
    return run_in_debian("11", user + command, {.directory = home.path()});
  };
  ASSERT_EQ(there({"tar", "xf", HSARR_TARBALL ".tar.gz"}).status, 0);

  const RunResult doctor = there({HSARR_TARBALL "/bin/hsarr", "doctor", "-o", "report.txt"});
  EXPECT_EQ(doctor.status, 0) << doctor;
  EXPECT_THAT(read_file(home / "report.txt"), HasSubstr("glibc 2.31"));
  const RunResult replayed = there({HSARR_TARBALL "/bin/hsarr", "replay", "trace.hsarr", "--json"});
  ASSERT_TRUE(matched(replayed));
  EXPECT_EQ(replayed.json()["digest"], replay(recording.trace, on_runtime("6.3.3")).json()["digest"]);
}

// The system that the compiler targets holds that glibc, and no other library.
TEST_F(FullPortable, PassesDoctorWithNothingButGlibc2_28) {
  const std::string glibc = cache + "/portable/x86_64-conda-linux-gnu/sysroot/lib64";
  const std::string system = folder / "lib64";
  succeeding(
      {"sh", "-c",
       R"(mkdir "$1" && cd "$0" && cp -L ld-linux-x86-64.so.2 libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 librt.so.1 "$1")",
       glibc, system});
  const RunResult result =
      run({"bwrap",          "--ro-bind", system,     "/lib64",      "--ro-bind", root,
           "/hsarr",         "--proc",    "/proc",    "--dev",       "/dev",      "--ro-bind",
           "/sys",           "/sys",      "--bind",   folder.path(), "/tmp",      "/hsarr/bin/hsarr",
           "doctor",         "--device",  "emulator", "--isa",       "gfx942",    "-o",
           "/tmp/report.txt"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(read_file(folder / "report.txt"), HasSubstr("glibc 2.28"));
}

TEST_F(FullPortable, RecordsAndReplaysUnderTheMachinesRuntimeIfThatWillDo) {
  const std::string trace = folder / "t.hsarr";
  ASSERT_TRUE(passed(run(Arguments{program, "record", "--device", "emulator", "-o", trace, "--"} + workload("sgemm"))));
  EXPECT_THAT(succeeding({program, "info", trace, "--json"}),
              AllOf(HasSubstr("libhsa-runtime64"), Not(HasSubstr(root))));
  const RunResult result = run({program, "replay", trace, "--json"});
  ASSERT_TRUE(matched(result));
  EXPECT_THAT(result.json()["runtime"].get<std::string>(), Not(StartsWith(root)));
}

// Debian 12's ROCr lacks the GPU, the function and the version of the code object.
TEST_F(FullPortable, ReplaysUnderItsOwnRuntimeIfTheMachinesIsTooOld) {
  const auto expect_bundled = [&](const Arguments& command, const Arguments& flags) {
    const Recording recording(command, flags + on_runtime("6.3.3"));
    const std::string again = folder / "again.hsarr";
    const RunResult result = replay_here(recording, {"-o", again});
    ASSERT_TRUE(matched(result));
    EXPECT_THAT(result.json()["runtime"].get<std::string>(), StartsWith(root));
    EXPECT_THAT(result.out, HasSubstr("came with hsarr"));
    EXPECT_TRUE(matched(run({program, "replay", again, "--json"})));
  };
  expect_bundled(scenario("dispatch"), {"--isa", "gfx942"});
  expect_bundled(scenario("vmem"), {});
  expect_bundled(workload("sgemm", "v6"), {});
  EXPECT_THAT(succeeding({program, "doctor", "--isa", "gfx942", "-o", folder / "report"}),
              HasSubstr("came with hsarr"));
}

TEST_F(FullPortable, KeepsToTheRuntimeThatIsNamed) {
  const RunResult result = replay_here(Recording(workload("sgemm", "v6"), on_runtime("6.3.3")), on_runtime("6.1.0"));
  EXPECT_EQ(result.status, 5) << result;
}

TEST_F(FullPortable, DoesNotCoverUpForANewerRuntime) {
  const fs::path own = root + "/lib/hsarr/rocr/libhsa-runtime64.so.1", older = own.string() + ".4.0";
  fs::rename(fs::canonical(own), older);
  fs::remove(own);
  fs::create_symlink(older, own);
  const RunResult result = replay_here(Recording(scenario("vmem"), on_runtime("6.3.3")));
  EXPECT_EQ(result.status, 5) << result;
}

TEST_F(FullPortable, ServesFindPackage) {
  succeeding({"cmake", "-G", "Ninja", "-S", source("samples/find_package"), "-B", folder / "sample",
              "-DCMAKE_PREFIX_PATH=" + root});
  succeeding({"cmake", "--build", folder / "sample"});
  EXPECT_THAT(succeeding({folder / "sample/list_and_replay", Recording(scenario("dispatch")).trace}),
              HasSubstr("\nmatch"));
}

TEST_F(FullPortable, TheDebHoldsTheSame) {
  const std::string deb = source("build/" HSARR_DEB);
  EXPECT_EQ(succeeding({"dpkg-deb", "--field", deb, "Depends"}), "libc6 (>= 2.28)\n");
  succeeding({"dpkg-deb", "--extract", deb, folder / "deb"});
  succeeding({"diff", "-r", "--no-dereference", folder / "deb/usr", root});
}

}  // namespace
}  // namespace hsarr::test
