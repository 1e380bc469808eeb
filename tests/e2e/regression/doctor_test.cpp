#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "emulator/settings.h"
#include "engine/self_test/kernel.h"
#include "engine/self_test/protocol.h"
#include "tests/e2e/regression/subject.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// With its report in a folder that goes away.
RunResult doctor(const Arguments& flags, const Arguments& environment = {}) {
  const TemporaryDirectory folder;
  return run_hsarr(Arguments{"doctor"} + flags, {.environment = environment + Arguments{"TMPDIR=" + folder.path()}});
}

void expect_healthy(const std::string& isa, const Arguments& flags) {
  const RunResult result = doctor(Arguments{"--device", "emulator", "--isa", isa} + flags);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, AllOf(HasSubstr(isa), HasSubstr("replay matches"), Not(HasSubstr("lack of a kernel"))));
}

TEST(Doctor, RecordsAndReplaysItsSelfTest) {
  expect_healthy("gfx90a", {"--gpus", "2", "--small-bar"});
  expect_healthy("gfx1030", {});
}

TEST(FullDoctor, HasAKernelForEachGpu) {
  for (const Target& gpu : kEmulatedTargets) {
    if (gpu.first_rocm <= "6.3") expect_healthy(std::string(gpu.name), {"--runtime", runtime_directory("6.3.3")});
  }
}

TEST(FullDoctor, NamesTheRocmThatAGpuNeeds) {
  const RunResult result = doctor({"--device", "emulator", "--isa", "gfx950", "--runtime", runtime_directory("6.3.3")});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("too old for gfx950, which needs ROCm 6.4 or later"));
}

TEST(Doctor, SaysWhyThereIsNoGpu) {
  if (std::filesystem::exists("/dev/kfd")) GTEST_SKIP() << "this machine has one";
  const RunResult on_gpu = doctor({"--device", "gpu"});
  EXPECT_EQ(on_gpu.status, 1);
  EXPECT_THAT(on_gpu.out, HasSubstr("/dev/kfd is missing"));
  EXPECT_EQ(doctor({"--json"}).json()["device"], "emulator");
}

TEST(Doctor, FailsOnARuntimeThatDoesNotStart) {
  const RunResult result = doctor(Arguments{"--device", "emulator"} + on_broken_runtime(), {"DEAD_GPU_FILE=/"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("FAILED: hsa_init failed"));
}

class FalseAssumption : public testing::TestWithParam<std::string> {};

TEST_P(FalseAssumption, IsTheOneThatDoctorNames) {
  const RunResult result =
      doctor({"--device", "emulator", "--json", "--runtime", built("tests/programs/regressions/false_assumptions.lib")},
             {"FALSE_ASSUMPTION=" + GetParam()});
  EXPECT_EQ(result.status, 1);
  const nlohmann::json report = result.json();
  std::vector<std::string> failed;
  for (const auto& check : report["checks"]) {
    if (!check["ok"] && std::ranges::count(self_test::kAssumptions, check["name"].get<std::string>()) != 0)
      failed.push_back(check["name"]);
  }
  EXPECT_THAT(failed, testing::ElementsAre(GetParam())) << result;
  EXPECT_THAT(result.out, HasSubstr("\"text\": \"on gfx90a, ")) << "its own check should say so";
}

INSTANTIATE_TEST_SUITE_P(, FalseAssumption,
                         testing::Values("placement", "protection", "barrier", "zeroed", "coherence"),
                         [](const auto& info) { return info.param; });

TEST(Doctor, TestsEachAssumptionOfTheManual) {
  const std::string page = read_file(source("docs/architecture.md"));
  const size_t start = page.find("\n|---", page.find("## What has not run on hardware"));
  const std::string table = page.substr(start, page.find("\n\n", start) - start);
  const std::regex row("\n\\| `?([^ `]*)");
  const std::vector<std::string> documented(std::sregex_token_iterator(table.begin(), table.end(), row, 1), {});
  EXPECT_THAT(documented, testing::ElementsAreArray(self_test::kAssumptions));
}

TEST(Doctor, WritesAReportWithTheLogOfEveryProcess) {
  const TemporaryDirectory folder;
  const RunResult result =
      run_hsarr({"doctor", "--device", "emulator", "--json"},
                {.environment = {"TMPDIR=" + folder.path(), "HSA_ENABLE_SDMA=1", "MY_TOKEN=secret"}});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(read_file(result.json()["report"]),
              AllOf(HasSubstr("Self-test passed"), HasSubstr("PRETTY_NAME"), HasSubstr("HSA_ENABLE_SDMA=1"),
                    HasSubstr(" hsarr["), HasSubstr(" hsarr-replayer["), Not(HasSubstr("secret"))));
  EXPECT_THAT(doctor({"-o", folder / "no/such/file"}).err, HasSubstr("name another file with -o"));
}

TEST(DebugLog, HoldsEveryProcessWhereverItMoves) {
  const TemporaryDirectory folder;
  const Arguments moving = Arguments{"env", "--chdir", "/"} + chain_of();
  EXPECT_EQ(run_hsarr(recording_of("t.hsarr", moving), {{"HSARR_LOG=log"}, folder.path()}).status, 0);
  EXPECT_THAT(read_file(folder / "log"),
              AllOf(HasSubstr("] hsarr: record"), HasSubstr("] capture: "), HasSubstr("] emulator: ")));

  const RunResult refused = run_hsarr({"api"}, {{"HSARR_LOG=no/such/folder"}, folder.path()});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("set HSARR_LOG to another file"));
}

TEST(Doctor, LeavesOutTheGpusThatAreHidden) {
  const std::string out = doctor({"--device", "emulator", "--gpus", "3"}, {"HIP_VISIBLE_DEVICES=2"}).out;
  EXPECT_THAT(out, HasSubstr("Self-test passed"));
  EXPECT_EQ(out.find("compute units"), out.rfind("compute units"));
}

// The emulator plays none of these, so LLVM stands in for the GPU.
TEST(Doctor, HasAKernelThatLlvmCanReadForOtherGpus) {
  const TemporaryDirectory folder;
  for (const std::string processor : {"gfx90c", "gfx1010", "gfx1033"}) {
    const Bytes code = self_test::code_object_for(processor);
    write_file(folder / "code", std::string(code.begin(), code.end()));
    EXPECT_THAT(run({"llvm-readelf-19", "-h", folder / "code"}).out, HasSubstr(processor));
    EXPECT_THAT(
        run({"llvm-objdump-19", "-d", folder / "code"}).out,
        testing::ContainsRegex("s_load.* s.2:3., s.0:1.*v_lshlrev_b32.*s_wait.*global_load.* v2, v1, s.2:3.*s_wait.*"
                               "v_xor_b32.* v2, v0, v2.*global_store.* v1, v2, s.2:3.*s_endpgm"));
  }
}

}  // namespace
}  // namespace hsarr::test
