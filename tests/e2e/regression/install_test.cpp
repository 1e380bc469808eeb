// What `cmake --install` and CPack deliver, used from another place by an ordinary user.

#include <gmock/gmock.h>

#include "tests/e2e/regression/subject.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string output_of(const Arguments& command, const RunOptions& options = {}) {
  const RunResult result = run(command, options);
  EXPECT_EQ(result.status, 0) << result;
  return result.out;
}

class Installation : public testing::Test {
 protected:
  void install() {
    output_of({"cmake", "--install", built(""), "--prefix", folder / "first"});
    std::filesystem::rename(folder / "first", prefix);
  }

  void expect_to_work(const std::string& root) {
    const RunOptions user{.directory = folder.path(), .ordinary_user = true};
    const std::string hsarr = root + "/bin/hsarr";
    std::filesystem::copy(built("tests/programs/ten_kernels"), folder / "program");
    output_of(Arguments{hsarr} + recording_of("ten.hsarr", {"./program"}), user);
    EXPECT_THAT(output_of({hsarr, "replay", "ten.hsarr", "--device", "emulator"}, user), HasSubstr("match"));
    output_of({hsarr, "doctor", "--device", "emulator", "-o", "report.txt"}, user);
    EXPECT_THAT(output_of({"sh", "-c", R"(readelf -d "$0"/bin/* "$0"/lib/*.so "$0"/lib/hsarr/*)", root}),
                Not(HasSubstr(built(""))));
    std::filesystem::remove(folder / "program");
  }

  const TemporaryDirectory folder;
  const std::string prefix = folder / "moved é";
};

TEST_F(Installation, WorksAfterAMove) {
  install();
  expect_to_work(prefix);
}

TEST_F(Installation, ServesFindPackage) {
  install();
  output_of({"cmake", "-G", "Ninja", "-S", source("samples/find_package"), "-B", folder / "sample",
             "-DCMAKE_PREFIX_PATH=" + prefix});
  output_of({"cmake", "--build", folder / "sample"});
  const Arguments sample = {folder / "sample/list_and_replay",
                            record_passing(folder / "t.hsarr", chain_of(planted::kShortDownload))};
  std::filesystem::remove(prefix + "/bin/hsarr");  // The library is the engine, and does not run the program.
  EXPECT_THAT(output_of(sample + Arguments{"--device", "emulator"}),
              AllOf(HasSubstr("1 mix_indirect, 1152 work-items"), HasSubstr("\nmatch")));
  EXPECT_THAT(run(sample + Arguments{"--device", "emulator"} + on_broken_runtime()).out, HasSubstr("\ndiverged"));
  EXPECT_THAT(run(sample + Arguments{"--nonsense"}).err, HasSubstr("--nonsense"));
  EXPECT_THAT(run({sample[0], sample[0]}).err, HasSubstr("is not an hsarr trace"));
}

TEST_F(Installation, HasAManPageAndCompletion) {
  install();
  const RunResult page =
      run({"man", "--warnings", "-l", prefix + "/share/man/man1/hsarr.1.gz"}, {.environment = {"LC_ALL=C"}});
  EXPECT_EQ(page.err, "");
  EXPECT_THAT(page.out, AllOf(HasSubstr("hsarr doctor"), HasSubstr("--shard I/N"), HasSubstr("--device gpu|emulator")));

  const auto complete = [&](const Arguments& words) {
    const std::string script = R"(source "$0"; COMP_WORDS=(hsarr "$@") COMP_CWORD=$#
        _hsarr hsarr "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[*]}")";
    return output_of(Arguments{"bash", "-c", script, prefix + "/share/bash-completion/completions/hsarr"} + words);
  };
  EXPECT_EQ(complete({"doc"}), "doctor");
  EXPECT_EQ(complete({"test", "--ju"}), "--junit");
  EXPECT_EQ(complete({"replay", "--device", ""}), "gpu emulator");
  EXPECT_EQ(complete({"record", "--", "ls", "--d"}), "");
}

using FullInstallation = Installation;

TEST_F(FullInstallation, WorksFromBothPackages) {
  output_of({"cpack", "--config", built("CPackConfig.cmake"), "-B", folder.path()});
  const RunOptions here{.directory = folder.path()};
  EXPECT_THAT(output_of({"sh", "-c", "dpkg-deb --field hsarr_*.deb Depends"}, here), HasSubstr("libelf"));
  output_of({"sh", "-c",
             "dpkg-deb --extract hsarr_*.deb deb && mkdir tar && tar -xf hsarr-*.tar.gz -C tar --strip-components=1"},
            here);
  expect_to_work(folder / "deb/usr");
  expect_to_work(folder / "tar");
}

}  // namespace
}  // namespace hsarr::test
