// A replay answers a kernel as HIP did, and lays out VRAM as ROCr did.
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

Arguments host_service(const std::string& build, const std::string& name) {
  return {built("tests/programs/" + build + "/host_services"), name};
}

void expect_match(const std::string& build, const std::string& name, const Arguments& machine = {}) {
  const Arguments runtime = on_runtime(build == "hip6" ? "6.3.3" : "5.2.3");
  const Recording recording(host_service(build, name), runtime + machine);
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace, runtime)));
}

TEST(DevicePrintf, ReturnsWhatHipDid) { expect_match("hip5", "printf_values"); }
TEST(FullDevicePrintf, ReturnsWhatHipDid) { expect_match("hip6", "printf_values"); }

TEST(DevicePrintf, ReturnsThatInAnExportedProjectToo) {
  const Recording recording(host_service("hip5", "printf_values"));
  const RunResult result = run_hsarr(
      {"export", recording.trace, "--format", "cpp", "--device", "emulator", "-o", recording.folder / "project"});
  EXPECT_EQ(result.status, 0) << result;
}

TEST(DeviceMalloc, KeepsStaleContentsOffAKernelsWork) { expect_match("hip5", "malloc_reuse"); }
TEST(FullDeviceMalloc, KeepsStaleContentsOffAKernelsWork) { expect_match("hip6", "malloc_reuse"); }
TEST(DeviceMalloc, ServesWavesInAnyOrder) { expect_match("hip5", "malloc_by_many_waves"); }
TEST(DeviceMalloc, FailsWhereItFailed) { expect_match("hip5", "malloc_beyond_vram", {"--vram", "256"}); }

TEST(PeerAccess, IsInheritedFromASpareBlockEvenInATrimmedTrace) {
  const Recording recording(host_service("hip5", "peer_access_from_spare_block"), {"--gpus", "2"});
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace)));
  const std::string part = recording.folder / "part.hsarr";
  const RunResult trim = run_hsarr({"trim", recording.trace, "--dispatches", "1", "--device", "emulator", "-o", part});
  ASSERT_EQ(trim.status, 0) << trim;
  EXPECT_TRUE(matched(replay(part)));
}

TEST(FullPeerAccess, IsInheritedFromASpareBlock) {
  expect_match("hip6", "peer_access_from_spare_block", {"--gpus", "2"});
}

}  // namespace
}  // namespace hsarr::test
